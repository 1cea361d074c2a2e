"""How well the support check tells fully supported claims from the rest, beside word overlap."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from langchain_core.messages import AIMessage, ToolMessage
from rich.progress import track
from sklearn.metrics import roc_auc_score, roc_curve

from benchmarks.grading import read_rows
from selfrag_graph import Passage
from selfrag_graph.backends import backend_from
from selfrag_graph.evaluation.journal import Journal
from selfrag_graph.graphs.checking import Checker
from selfrag_graph.graphs.tool_results import with_tool_results
from selfrag_graph.text.words import coverage


def evidence_in(row):
    """A row's passages, or else its tool's call and result."""
    if "evidence" in row:
        return row["evidence"]
    call = {"id": "1", "name": row["tool"], "args": row["arguments"]}
    about = {"name": row["tool"], "status": "error" if row["failed"] else "success"}
    messages = [
        AIMessage("", tool_calls=[call]),
        ToolMessage(row["result"], tool_call_id="1", **about),
    ]
    return with_tool_results(messages, row["claim"])


def judged(checker, row):
    claims = checker.invoke((row["claim"], evidence_in(row), row.get("question", "")))
    return {
        "passed": all(claim.support == "full" for claim in claims),
        "score": min(claim.verdict.p("full") for claim in claims),
    }


def accuracy(rows):
    sides = [
        [row["passed"] == full for row in rows if row["full"] == full] for full in (True, False)
    ]
    kept, caught = map(np.mean, sides)
    margin = 1.96 * np.sqrt(sum(np.var(side) / len(side) for side in sides)) / 2
    return (
        f"{len(rows)} claims, balanced accuracy {(kept + caught) / 2:.3f} ± {margin:.3f} (95%), "
        f"passes {kept:.3f} of the supported, fails {caught:.3f} of the rest"
    )


def by_overlap(rows):
    """The share of a claim's words in its evidence, with the best threshold for these very rows."""
    texts = (" ".join(Passage.model_validate(p).text for p in evidence_in(row)) for row in rows)
    shares = [coverage(row["claim"], text) for row, text in zip(rows, texts, strict=True)]
    false_passes, true_passes, _ = roc_curve([row["full"] for row in rows], shares)
    return max(true_passes + 1 - false_passes) / 2


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="rows of claim, evidence and label")
    parser.add_argument("--judge", default="critics")
    parser.add_argument("--out", type=Path, required=True, help="results; a second run resumes")
    args = parser.parse_args()
    backend, journal = backend_from(args.judge), Journal(args.out)
    checker, identity = Checker(backend, None), backend.judge("support").identity
    for file in args.files:
        rows = [
            row
            | {"full": row["label"] == "full"}
            | journal.once([identity, row], partial(judged, checker, row))
            for row in track(read_rows(file), file.stem)
        ]
        auroc = roc_auc_score([row["full"] for row in rows], [row["score"] for row in rows])
        print(f"{file.stem}: {accuracy(rows)}, AUROC {auroc:.3f}")
        print(f"  word overlap alone: {by_overlap(rows):.3f}", flush=True)
        for kind in sorted({row["kind"] for row in rows if "kind" in row}):
            print(f"  {kind}: {accuracy([row for row in rows if row['kind'] == kind])}")


if __name__ == "__main__":
    main()
