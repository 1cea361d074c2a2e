"""How fast a folder is indexed, beside another version and beside fastembed on the same chunks.

Each contender runs in a process of its own, and is timed once its model is loaded. Every tenth
file is also indexed alone, to show growth. fastembed gets the chunks of those files.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

MODEL = "Xenova/all-MiniLM-L6-v2"


@contextmanager
def timed(figures):
    wall, processor = time.perf_counter(), time.process_time()
    yield
    figures["seconds"] = time.perf_counter() - wall
    figures["processor seconds"] = time.process_time() - processor
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    figures["peak GB"] = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)


def index(args, figures):
    from selfrag_graph import Corpus
    from selfrag_graph.corpus.corpus import chunks_in

    Corpus().add(args.work / "warm.md")
    files = sorted(file for file in args.folder.rglob("*") if file.is_file())
    corpus = Corpus(args.work / args.run)
    with timed(figures):
        corpus.add(files[::10] if args.run == "tenth" else args.folder)
    texts = [chunk.page_content for chunk in chunks_in(corpus)]
    (args.work / f"{args.run}.json").write_text(json.dumps(texts))
    figures["characters"] = sum(map(len, texts))
    if args.run != "tenth":
        rows = map(json.loads, args.questions.read_text().splitlines())
        found = [
            any(hit.id.endswith(tuple(row["gold"])) for hit in corpus.search(row["question"]))
            for row in rows
            if row.get("gold")
        ]
        figures["recall at 5"] = sum(found) / len(found)


def embed(args, figures):
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), 384)
    model = TextEmbedding(MODEL)
    texts = json.loads((args.work / "tenth.json").read_text())
    with timed(figures):
        list(model.embed(texts))
    figures["characters"] = sum(map(len, texts))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("questions", type=Path, help="rows with a question and its gold files")
    parser.add_argument("--baseline", required=True, help="the src folder of another version")
    parser.add_argument("--fastembed", help="a Python that has fastembed")
    parser.add_argument("--run", help=argparse.SUPPRESS)
    parser.add_argument("--work", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.run:
        (embed if args.run == "fastembed" else index)(args, figures := {})
        print(f"{args.run}:", ", ".join(f"{value:.4g} {name}" for name, value in figures.items()))
        return
    with TemporaryDirectory() as work:
        Path(work, "warm.md").write_text("This loads the model.")
        for name, python, environment in [
            ("baseline", sys.executable, {"PYTHONPATH": args.baseline}),
            ("selfrag", sys.executable, {}),
            ("tenth", sys.executable, {}),
            ("fastembed", args.fastembed, {}),
        ]:
            if python:
                command = [python, "-P", __file__, *sys.argv[1:], "--run", name, "--work", work]
                subprocess.run(command, env=os.environ | environment, check=True)


if __name__ == "__main__":
    main()
