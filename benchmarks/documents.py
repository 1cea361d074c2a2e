"""Right, wrong and declined on real documents: Self-RAG, plain RAG, and each node switched off."""

import argparse
from pathlib import Path

from rich.progress import track

from benchmarks import sets
from benchmarks.grading import is_right_in_documents, read_rows
from selfrag_graph import Corpus, Policy, Verdict, build_graph, build_plain_graph
from selfrag_graph.backends import backend_from
from selfrag_graph.evaluation.journal import Journal


def passing(label):
    return lambda request: Verdict.by_rule(label, "switched off")


GRAPHS = {
    "selfrag": (build_graph, {}),
    "plain": (build_plain_graph, {}),
    "plain-may-decline": (build_plain_graph, {"policy": Policy(plain_may_decline=True)}),
    "no-gate": (build_graph, {"policy": Policy(gate="always")}),
    "no-grade": (build_graph, {"relevance": passing("relevant")}),
    "no-support": (build_graph, {"support": passing("full")}),
    "no-utility": (build_graph, {"utility": passing("5")}),
    "no-rewrite": (build_graph, {"policy": Policy(max_rewrites=0, second_chance=False)}),
}


def corpus_of(folder, work):
    """A set's documents, indexed once."""
    corpus = Corpus(work / f"{folder.name}-store")
    corpus.add([path for path in (folder / "docs", folder / "corpus.jsonl") if path.exists()])
    return corpus


def retriever_for(rows, folder, work):
    """Rows that bring their own passages need no search."""
    return (lambda *_: []) if "passages" in rows[0] else corpus_of(folder, work).as_retriever()


def input_of(row):
    return {key: row[key] for key in ("question", "history", "passages") if key in row}


def figures(rows, results):
    given = [(row, r) for row, r in zip(rows, results, strict=True) if r["status"] != "abstained"]
    right = sum(is_right(row, result) for row, result in given)
    answerable = sum(map(has_answer, rows))
    baited = sum(not has_answer(row) for row, _ in given)
    declined = f"{1 - baited / (len(rows) - answerable):.1%}" if answerable < len(rows) else "none"
    wrong = (len(given) - right) / len(rows)
    return f"{right / answerable:.1%} right, {wrong:.1%} wrong, {declined} declined"


def has_answer(row):
    return bool(row.get("answers") or row.get("holds"))


def is_right(row, result):
    if "holds" in row:
        return sets.is_right(result["answer"], row)
    return is_right_in_documents(result["answer"], cited_in(result), row)


def cited_in(result):
    return {citation["id"] for each in result["sentences"] for citation in each["citations"]}


def measure(file, backend, names, work):
    rows = [row for row in read_rows(file) if row.get("kind") != "hard"]
    retriever = retriever_for(rows, file.parent, work)
    graphs = {name: GRAPHS[name][0](retriever, backend, **GRAPHS[name][1]) for name in names}
    journal = Journal(work / f"{file.parent.name}-results.jsonl")

    def answer(name, row):
        return journal.once([name, input_of(row)], lambda: graphs[name].invoke(input_of(row)))

    results = [{name: answer(name, row) for name in names} for row in track(rows, file.parent.name)]
    for name in names:
        print(f"{file.parent.name}, {name}: {figures(rows, [each[name] for each in results])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="questions, beside their documents")
    parser.add_argument("--model", default="local")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS)[:3])
    parser.add_argument("--work", type=Path, required=True, help="a second run resumes from it")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for file in args.files:
        measure(file, backend_from(args.model), args.graphs, args.work)


if __name__ == "__main__":
    main()
