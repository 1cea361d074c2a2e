"""Right, wrong and declined: Self-RAG beside plain RAG, with and without an offer to decline."""

import argparse
import json
from pathlib import Path
from statistics import fmean

from rich.progress import track

from benchmarks.grading import holds, is_right, read_rows, word_f1
from selfrag_graph import Corpus, Passage, Policy, build_graph, build_long_graph, build_plain_graph
from selfrag_graph.backends import backend_from

GRAPHS = {
    "selfrag": (build_graph, Policy()),
    "plain": (build_plain_graph, Policy()),
    "plain-may-decline": (build_plain_graph, Policy(plain_may_decline=True)),
    "plain-top-passage": (build_plain_graph, Policy(top_k=1)),
    "long": (build_long_graph, Policy()),
}


def collect(corpus, questions, out, backend, names):
    """Each question's row with each graph's answer. Resumes from `out`."""
    graphs = {
        name: build(corpus.as_retriever(), backend, policy=policy)
        for name, (build, policy) in GRAPHS.items()
        if name in names
    }
    rows = read_rows(out) if out.exists() else []
    for row in track(read_rows(questions)[len(rows) :]):
        results = {name: g.invoke({"question": row["question"]}) for name, g in graphs.items()}
        rows.append({**row, "results": results})
        with out.open("a", encoding="utf-8") as lines:
            print(json.dumps(rows[-1]), file=lines)
    return rows


def figures(rows, name):
    given = [
        (row["results"][name]["answer"], row["answers"])
        for row in rows
        if row["results"][name]["status"] != "abstained"
    ]
    answerable = sum(bool(row["answers"]) for row in rows)
    right = sum(is_right(answer, golds) for answer, golds in given)
    overlaps = [word_f1(answer, golds) for answer, golds in given if golds]
    return {
        "right, of answerable": right / answerable,
        "wrong, of all": (len(given) - right) / len(rows),
        "right, at any length": sum(holds(answer, golds) for answer, golds in given) / answerable,
        "wrong, at any length": sum(not holds(a, golds) for a, golds in given) / len(rows),
        "answered, of answerable": len(overlaps) / answerable,
        "word F1 of those": fmean(overlaps or [0]),
        "declined, of the rest": 1 - (len(given) - len(overlaps)) / max(len(rows) - answerable, 1),
        "writer saw the answer, of those not yes or no": fmean(
            holds(seen_by_writer(row["results"][name]), row["answers"])
            for row in rows
            if set(row["answers"]) - {"yes", "no"}
        ),
    }


def seen_by_writer(result):
    keys = {key for entry in result["trace"] for offer in entry.get("offered", []) for key in offer}
    passages = map(Passage.model_validate, result["passages"])
    return " ".join(f"{p.title or ''} {p.text}" for p in passages if p.key in keys)


def exact_quotes(rows, folder):
    texts = {str(row["id"]): row["text"] for row in read_rows(folder / "corpus.jsonl")}
    sentences = [s for row in rows for r in row["results"].values() for s in r["sentences"]]
    citations = [citation for sentence in sentences for citation in sentence["citations"]]
    exact = sum(c["quote"] == texts[c["id"]][c["start"] : c["end"]] for c in citations)
    return f"{exact} of {len(citations)} quotes equal text[start:end]"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus.jsonl and the questions")
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", default="local")
    parser.add_argument("--base-url")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS)[:3])
    parser.add_argument("--out", type=Path, required=True, help="results; a second run resumes")
    args = parser.parse_args()
    backend = backend_from(args.model, base_url=args.base_url)
    corpus = Corpus(embedder="multilingual" if args.model == "multilingual" else None)
    corpus.add(args.folder / "corpus.jsonl")
    rows = collect(corpus, args.folder / f"{args.split}.jsonl", args.out, backend, args.graphs)
    for name in rows[0]["results"]:
        print(
            name,
            *(f"{what}: {value:.3f}" for what, value in figures(rows, name).items()),
            sep="\n  ",
        )
    print(exact_quotes(rows, args.folder))


if __name__ == "__main__":
    main()
