"""Export each set as a folder with `docs/` and `questions.jsonl`, and check its labels."""

import argparse
import shutil
from pathlib import Path

from benchmarks.clones import files_of
from benchmarks.grading import read_rows
from benchmarks.sets import FOLDER, SETS, holds
from selfrag_graph.corpus.readers import read_file


def export(name, clones, folder):
    """Write a set, and return each file's text as the package reads it."""
    texts = {}
    for file, data in zip(SETS[name]["files"], files_of(SETS[name], clones), strict=True):
        path = folder / "docs" / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        texts[file] = "\n".join(each.text for each in read_file(data, path, file, str(path)))
    shutil.copy(FOLDER / f"{name}.jsonl", folder / "questions.jsonl")
    return texts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--use", choices=["test", "tune"], default="test")
    parser.add_argument("--clones", type=Path, default=Path(".cache/clones"))
    parser.add_argument("--out", type=Path, default=Path(".cache/benchmark-sets"))
    args = parser.parse_args()
    for name in (name for name, about in SETS.items() if about["use"] == args.use):
        texts = export(name, args.clones, args.out / name)
        rows = read_rows(FOLDER / f"{name}.jsonl")
        for row in rows:
            if row["gold"] and not holds("\n".join(texts[file] for file in row["gold"]), row):
                raise SystemExit(f"{name}: the gold files lack the answer to {row['question']!r}")
        words = sum(len(text.split()) for text in texts.values())
        print(f"{name}: {len(texts)} files, {words:,} words, {len(rows)} questions")


if __name__ == "__main__":
    main()
