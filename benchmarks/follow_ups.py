"""Follow-ups beside the same questions asked in full. They are model-written and model-labelled."""

import argparse
from collections import Counter
from pathlib import Path

from rich.progress import track

from benchmarks.documents import corpus_of
from benchmarks.grading import read_rows
from benchmarks.sets import is_right
from selfrag_graph import build_graph

FILE = Path(__file__).with_suffix(".jsonl")


def outcomes(graph, row):
    full = graph.invoke({"question": row["full"]})["answer"]
    history = [{"role": "user", "content": row["first"]}]
    answer = graph.invoke({"question": row["follow_up"], "history": history})["answer"]
    repeats = is_right(answer, {"holds": row["first_holds"]}) and not is_right(answer, row)
    return {
        "right in full": is_right(full, row),
        "right as a follow-up": is_right(answer, row),
        "given the previous answer": repeats,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=Path, default=Path(".cache/sets"))
    parser.add_argument("--work", type=Path, required=True, help="for the stores")
    args = parser.parse_args()
    rows, counts = read_rows(FILE), Counter({"right in full": 0})
    corpora = {name: corpus_of(args.sets / name, args.work) for name in {r["set"] for r in rows}}
    for row in track(rows):
        counts.update(outcomes(build_graph(corpora[row["set"]].as_retriever()), row))
    print(f"of {len(rows)}: {dict(counts)}")


if __name__ == "__main__":
    main()
