"""How often the gold passage is in the top 5, for each language."""

import argparse
from pathlib import Path
from statistics import fmean

from benchmarks.grading import read_rows
from selfrag_graph import Corpus


def by_keywords(corpus, question):
    with corpus._store.reading() as catalog:
        return [
            each.hit() for each in catalog.found(dict.fromkeys(catalog.matching(question, 5, None)))
        ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folders", type=Path, nargs="+", help="each has corpus.jsonl and test.jsonl"
    )
    parser.add_argument("--embedder", default="multilingual")
    args = parser.parse_args()
    for folder in args.folders:
        corpus = Corpus(embedder=args.embedder)
        corpus.add(folder / "corpus.jsonl")
        rows = read_rows(folder / "test.jsonl")
        for name, search in [("search", Corpus.search), ("keywords alone", by_keywords)]:
            found = (
                any(hit.id in r["gold"] for hit in search(corpus, r["question"])) for r in rows
            )
            print(f"{folder.name}, {name}: {fmean(found):.2f} of {len(rows)}", flush=True)


if __name__ == "__main__":
    main()
