"""A capable model's recorded replies: the stock graph, one wired by hand, and plain RAG.

Prompts that have no recorded reply are written to `wanted.jsonl` in the work folder. Have a model
reply to each, add rows of `key` and `reply` to the recordings, and run this again.
"""

import argparse
from functools import cache, partial
from pathlib import Path
from random import Random
from statistics import fmean

from langchain_core.runnables import RunnableLambda
from sklearn.metrics import roc_auc_score

from benchmarks.documents import cited_in
from benchmarks.grading import is_right, is_right_in_documents, read_rows
from benchmarks.replay import Replay, conclude, retriever_of, run
from examples import by_hand
from selfrag_graph import Policy, build_graph, build_plain_graph
from selfrag_graph.backends import ChatBackend

# For each set, how many questions with an answer are drawn, and how many without.
DRAWS = {
    "test": {
        "cloud": (24, 0),
        "helpdesk": (14, 10),
        "tables": (14, 10),
        "multihop": (24, 0),
        "short": (14, 10),
    },
    "tune": {"manual": (14, 0), "helpdesk": (22, 10), "tables": (10, 6), "short": (14, 14)},
}
GRAPHS = {
    "two calls": build_graph,
    "wired by hand": lambda retriever, model: by_hand.build(retriever, ChatBackend(model)),
    "plain, may decline": partial(build_plain_graph, policy=Policy(plain_may_decline=True)),
    "separate calls": partial(build_graph, policy=Policy(calls="separate")),
}
NO_SEARCH = RunnableLambda(lambda query: [])  # for tables: each row brings its own


def drawn(data, split):
    for name, counts in DRAWS[split].items():
        rows = read_rows(data / name / f"{split}.jsonl")
        for answerable, count in zip((True, False), counts, strict=True):
            pool = [row for row in rows if bool(row["answers"]) == answerable]
            yield from (row | {"set": name} for row in Random(0).sample(pool, count))


def graded(row, result):
    if result["status"] == "abstained":
        return "declined"
    if row["set"] in ("short", "multihop"):
        right = is_right(result["answer"], row["answers"])
    else:
        right = is_right_in_documents(result["answer"], cited_in(result), row)
    return "right" if right else "wrong"


def measured(row, name, retriever, model):
    case, silent = row | run(GRAPHS[name](retriever, model), model, row), Replay(replies={})
    plain = run(build_plain_graph(retriever, silent), silent, row)
    outcome = case["result"] and graded(row, case["result"])
    return case | {"outcome": outcome, "plain text": plain["text"]}


def report(name, cases):
    def right_and_wrong(some):
        right, wrong = (sum(c["outcome"] == each for c in some) for each in ("right", "wrong"))
        answerable = sum(bool(case["answers"]) for case in some)
        return (
            f"{right} right ({right / answerable:.1%} of the answerable), "
            f"{wrong} wrong ({wrong / len(some):.1%} of all)"
        )

    calls = [case["result"]["usage"]["calls"] for case in cases]
    print(f"{name}: {right_and_wrong(cases)}, {fmean(calls):.2f} calls, {text_ratio(cases)}")
    for each in dict.fromkeys(case["set"] for case in cases):
        print(f"  {each}: {right_and_wrong([case for case in cases if case['set'] == each])}")
    if first := [case for case in cases if on_first_try(case["result"])]:
        counts = [case["result"]["usage"]["calls"] - ("history" in case) for case in first]
        print(
            f"  {len(first)} answers on the first try: {min(counts)} to {max(counts)} calls, "
            f"mean {fmean(counts):.2f}, apart from rewording a follow-up; {text_ratio(first)}"
        )
    if unanswered := [case["result"]["usage"]["calls"] for case in cases if not case["answers"]]:
        print(f"  {len(unanswered)} questions with no answer: {fmean(unanswered):.2f} calls")
    given = [
        case for case in cases if case["result"]["confidence"] and case["outcome"] != "declined"
    ]
    if len({case["outcome"] for case in given}) == 2:
        sure = [case["result"]["confidence"] for case in given]
        auroc = roc_auc_score([case["outcome"] == "right" for case in given], sure)
        print(f"  confidence: AUROC {auroc:.2f}, {len(set(sure))} distinct values")


def on_first_try(result):
    path = [entry["node"] for entry in result["trace"]]
    return result["status"] == "supported" and path.count("retrieve") == path.count("select") == 1


def text_ratio(cases):
    ratio = sum(case["text"] for case in cases) / sum(case["plain text"] for case in cases)
    return f"{ratio:.2f} times plain RAG's prompt text"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--split", choices=DRAWS, default="test")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS)[:3])
    parser.add_argument("--replies", type=Path, default=Path(__file__).with_name("replies.jsonl"))
    parser.add_argument("--work", type=Path, required=True, help="for the stores and the results")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    model, rows = Replay.load(args.replies), list(drawn(args.data, args.split))

    @cache
    def retriever(name):
        return NO_SEARCH if name == "tables" else retriever_of(args.data / name, args.work)

    cases = {
        name: [measured(row, name, retriever(row["set"]), model) for row in rows]
        for name in args.graphs
    }
    conclude(cases, model, args.work, report)


if __name__ == "__main__":
    main()
