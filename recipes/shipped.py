"""Train the shipped reflection model, and write it into the package. A second run resumes."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

from safetensors.torch import load_file, save_file

from recipes import examples, reflection_rows
from recipes.arguments import folders
from recipes.documents import write_rows
from recipes.searches import searches
from selfrag_graph.backends.reflection.source import SHIPPED

# Training goes on from the adapter of this commit, which learned from SQuAD, and has its recipe.
FIRST_STAGE = "ecf61c8"
WEIGHTS = "adapter_model.safetensors"
# The shipped weights lie this far toward the trained ones. Going the whole way, the model often
# quotes a passage's first sentence for a plain fact that it used to find.
SHARE_TRAINED = 0.65
# How many questions are drawn from each source. They take about an hour on two cores.
EVERYDAY, SQUAD = 1850, 150
TRAINER = ["learning_rate=5e-4", "gradient_accumulation_steps=1", "adam_beta2=0.99", "bf16=true"]


def training_rows(data, sets, work):
    everyday = [*examples.from_searches(searches(data, sets, work))]
    squad = [*examples.from_squad(data)]
    for group in [*random.sample(everyday, EVERYDAY), *squad[:SQUAD]]:
        yield from reflection_rows.from_critic_examples(group)
    yield from reflection_rows.phrases(data)
    yield from reflection_rows.small_talk(data)
    yield from reflection_rows.creative(data)


def ship(trained):
    before, after = load_file(SHIPPED / WEIGHTS), load_file(trained / WEIGHTS)
    mixed = {n: before[n].float().lerp(after[n].float(), SHARE_TRAINED).half() for n in after}
    shutil.copytree(trained, SHIPPED, dirs_exist_ok=True)
    save_file(mixed, SHIPPED / WEIGHTS, metadata={"format": "pt"})


def main():
    args = folders(__doc__)
    folder = args.work / "reflection"
    folder.mkdir(parents=True, exist_ok=True)
    random.seed(0)
    if not (folder / "rows.jsonl").exists():
        write_rows(folder / "rows.jsonl", training_rows(args.data, args.sets, args.work))
    shutil.copy(Path(__file__).with_name("shipped_notes.md"), folder / "notes.md")
    subprocess.run(["git", "restore", f"--source={FIRST_STAGE}", SHIPPED], check=True)
    # Two processes of one thread each use two cores better than one process of two.
    command = (
        "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 -m selfrag_graph "
        "train generator rows.jsonl --base reflection --row-tokens 500 --notes notes.md --out model"
        + "".join(f" --set {setting}" for setting in TRAINER)
    )
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, *command.split()], cwd=folder, env=environment, check=True)
    ship(folder / "model")


if __name__ == "__main__":
    main()
