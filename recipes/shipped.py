"""Train the shipped reflection model, and write it into the package. A second run resumes."""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.grading import read_rows
from recipes.logit_bias import bias_toward_irrelevant
from selfrag_graph.backends.reflection.source import SHIPPED
from selfrag_graph.text.sentences import split_sentences

PARAGRAPHS = 2600
QUESTIONS_EACH = 2
SERVICE_QUESTIONS = 450
SMALL_TALK_REPLIES = 110
CREATIVE_REPLIES = 60
ANNOTATED = 70
# On short/tune, this cut wrong answers by a third, and right ones by a twentieth.
LOGIT_BIAS = 2.2
TRAINER = ["learning_rate=6e-4", "gradient_accumulation_steps=1", "adam_beta2=0.99"]

# The gate's data has no replies to small talk. These are ours, by what the message is about.
REPLIES = {
    r"thank|appreciat|grateful|good job": "You're welcome!",
    r"bye|later|see you|farewell": "Goodbye!",
    r"how (are|have|is|'s)|what's up|doing": "I'm fine, thank you. What would you like to know?",
    r"^(hi|hello|hey|good (morning|evening))\b": "Hello! What would you like to know?",
    r"joke|funny|laugh|pun\b": "I'm not much good at jokes, but I can answer questions.",
    r"\byour?\b": "I'm an AI assistant that answers questions from your documents.",
}

NOTES = """\
| source | used for | licence |
|---|---|---|
| SQuAD 1.1, training split (Rajpurkar et al.) | passages, questions and answers | CC BY-SA 4.0 |
| Dolly 15k (Databricks) | creative replies, and answers of several sentences | CC BY-SA 3.0 |
| CLINC150 (Larson et al.) | small talk and service questions, for the gate | CC BY 3.0 |

The base model is under Apache-2.0. The adapter is offered under CC BY-SA 4.0, as its data is.

Labels follow by rule from those sets' own answers and categories. The exception is Dolly's answers,
which are model-labelled by the local critics. The replies to small talk are model-written.

After training, the logit of `[Irrelevant]` was raised by about 2.2, since far fewer of the passages
that a search finds are relevant than in the training data. That figure was chosen on tuning
questions from SQuAD 2.0. The agreement below is from before this step.

**This model is tiny**: a fiftieth of the paper's, trained for under two hours on two CPU cores.
It answers in short phrases, in English, from one passage, and is often wrong. It shows the method
at work on a laptop, and the `local` default answers better. `python -m recipes.shipped DATA`
trains it again.
"""


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


def squad(data):
    """Paragraphs with short sentences, which teach more for each token, and their questions."""

    def words_a_sentence(row):
        return len(row["text"].split()) / len(split_sentences(row["text"]))

    rows = [row for row in read_rows(data / "train/passages.jsonl") if len(row["text"]) < 1100]
    rows = sorted(rows, key=words_a_sentence)[:PARAGRAPHS]
    documents = [{"id": str(i), "title": r["title"], "text": r["text"]} for i, r in enumerate(rows)]
    questions = [
        {**question, "gold": [str(i)]}
        for i, row in enumerate(rows)
        for question in random.sample(row["questions"], min(QUESTIONS_EACH, len(row["questions"])))
    ]
    return documents, questions


def gate(data):
    rows = read_rows(data / "gate/train.jsonl")
    random.shuffle(rows)
    # SQuAD's questions label the gate already, and they all have a capital and a question mark.
    service = [row for row in rows if row["retrieve"] and row["question"].islower()]
    talk = [row for row in rows if not row["retrieve"]]
    for row in talk[:SMALL_TALK_REPLIES]:
        fitting = [reply for about, reply in REPLIES.items() if re.search(about, row["question"])]
        row["answers"] = fitting[:1] if row["question"].islower() else []
    chosen = [*service[:SERVICE_QUESTIONS], *talk]
    # People type either way, so neither capitals nor punctuation may give the label away.
    for row in chosen[::2]:
        text = row["question"].rstrip("?!.")
        asks = re.match(r"(?:wh|how|do|are|is|can|could|would)", text)
        row["question"] = (
            text[:1].upper() + text[1:] + ("?" if asks else random.choice(".! ").strip())
        )
    return chosen


def dolly(data):
    rows = read_rows(data / "train/instructions.jsonl")
    random.shuffle(rows)
    creative = [
        {"question": row["instruction"], "retrieve": False}
        | ({"answers": [row["response"]]} if len(row["response"]) < 400 else {})
        for row in rows
        if row["category"] == "creative_writing"
        and re.match(r"(?:Please )?(?:Write|Compose|Create|Tell me a)", row["instruction"])
        and len(row["instruction"]) < 200
    ]
    creative.sort(key=lambda row: "answers" not in row)
    sourced = [
        row
        for row in rows
        if row["category"] in ("closed_qa", "summarization")
        and 0 < len(row["context"]) < 600
        and len(row["instruction"]) < 120
        and len(row["response"]) < 300
        and len(split_sentences(row["response"])) > 1
    ][:ANNOTATED]
    contexts = [{"text": row.pop("context")} for row in sourced]
    return creative[: 2 * CREATIVE_REPLIES], contexts, sourced


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--work", type=Path, default=Path(".cache/shipped"), help="for resuming")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    random.seed(0)
    documents, questions = squad(args.data)
    creative, contexts, sourced = dolly(args.data)
    for name, rows in [
        ("squad", documents),
        ("questions", [*questions, *gate(args.data), *creative]),
        ("contexts", contexts),
        ("instructions", sourced),
    ]:
        write_rows(args.work / f"{name}.jsonl", rows)
    (args.work / "notes.md").write_text(NOTES, encoding="utf-8")

    def selfrag(command, launcher="", **environment):
        words = [sys.executable, *f"{launcher} -m selfrag_graph {command}".split()]
        subprocess.run(words, cwd=args.work, env=os.environ | environment, check=True)

    selfrag("index squad.jsonl --store store")
    selfrag("train label --store store --questions questions.jsonl --out labels.jsonl")
    selfrag("train annotate instructions.jsonl --docs contexts.jsonl --out annotated.jsonl")
    # Two processes of one thread each use two cores better than one process of two.
    selfrag(
        "train generator labels.jsonl annotated.jsonl --row-tokens 400 --notes notes.md --out model"
        + "".join(f" --set {setting}" for setting in TRAINER),
        launcher="-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1",
        OMP_NUM_THREADS="1",
    )
    shutil.copytree(args.work / "model", SHIPPED, dirs_exist_ok=True)
    graded = [
        row for row in read_rows(args.work / "labels.jsonl") if row.get("role") == "relevance"
    ]
    bias_toward_irrelevant(SHIPPED, graded[:: len(graded) // 60], LOGIT_BIAS)


if __name__ == "__main__":
    main()
