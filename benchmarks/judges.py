"""How well each judge tells right from wrong, as the area under its ROC curve."""

import argparse
from collections import defaultdict
from pathlib import Path

from rich.progress import track
from sklearn.metrics import roc_auc_score

from benchmarks.grading import normalise, read_rows
from selfrag_graph import Corpus, Passage, Request
from selfrag_graph.backends import backend_from
from selfrag_graph.core import scoring


def gate_scores(backend, data):
    for row in track(read_rows(data / "gate/test.jsonl"), "gate"):
        verdict = backend.judge("gate").invoke(Request(question=row["question"]))
        yield "retrieval", row["retrieve"], scoring.need_of_evidence(verdict)


def passage_scores(backend, folder, split):
    """The gold passage against the best-ranked other. Its answer against another question's."""
    corpus = Corpus()
    corpus.add(folder / "corpus.jsonl")
    passages = {row["id"]: Passage(**row) for row in read_rows(folder / "corpus.jsonl")}
    answers = defaultdict(list)
    for row in [*read_rows(folder / "test.jsonl"), *read_rows(folder / "tune.jsonl")]:
        for id in row["gold"]:
            answers[id] += row["answers"][:1]

    rows = [row for row in read_rows(folder / f"{split}.jsonl") if row["answers"]]
    for row in track(rows, "relevance and support"):
        question, gold = row["question"], passages[row["gold"][0]]
        other = next(h.id for h in corpus.search(question, k=10) if h.id not in row["gold"])
        for passage in (gold, passages[other]):
            verdict = backend.judge("relevance").invoke(
                Request(question=question, passages=[passage])
            )
            yield "relevance", passage is gold, scoring.relevance(verdict)
        words = {word for answer in row["answers"] for word in normalise(answer)}
        for wrong in [a for a in answers[gold.id] if not words & set(normalise(a))][:1]:
            for draft in (row["answers"][0], wrong):
                request = Request(question=question, passages=[gold], draft=draft)
                yield (
                    "support",
                    draft != wrong,
                    scoring.support(backend.judge("support").invoke(request)),
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default="reflection")
    parser.add_argument("--base-url")
    args = parser.parse_args()
    backend = backend_from(args.model, base_url=args.base_url)
    found = defaultdict(list)
    for judge, right, score in [
        *gate_scores(backend, args.data),
        *passage_scores(backend, args.data / "short", args.split),
    ]:
        found[judge].append((right, score))
    for judge, pairs in found.items():
        print(
            f"{judge}: AUROC {roc_auc_score(*zip(*pairs, strict=True)):.3f} on {len(pairs)} cases"
        )


if __name__ == "__main__":
    main()
