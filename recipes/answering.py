"""Fit the utility judge's scale to the critic, on documents that it wasn't trained on."""

import json
import random
from hashlib import sha256
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from benchmarks.documents import cited_in, input_of, retriever_for
from benchmarks.grading import is_right, is_right_in_documents
from recipes.arguments import folders
from recipes.documents import SETS
from recipes.searches import rows_in
from selfrag_graph import Policy, build_graph
from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.models import fitted, shipped

PUBLIC = ("manual", "helpdesk", "tables", "short")
QUESTIONS_A_SET = 80
MOST_WRONG = 0.11
"""The share of all the questions that may get a wrong answer at the default policy's threshold."""


def drafts(args):
    """For each question, the judge's log-odds for its best draft, and whether that is right."""
    files = [
        args.sets / n / "questions.jsonl" for n, about in SETS.items() if about["use"] == "fit"
    ]
    for file in [*files, *(args.data / name / "tune.jsonl" for name in PUBLIC)]:
        name, rows = file.parent.name, rows_in(file, file.parent.name, "fit")
        count = max(round(QUESTIONS_A_SET * args.share), 3)
        rows = random.Random(0).sample(rows, len(rows))[:count]
        search = retriever_for(rows, file.parent, args.work)
        graph = build_graph(search, policy=Policy(min_utility=-1))
        for row in track(rows, name):
            result = graph.invoke(input_of(row))
            if result["status"] != "supported":
                yield -np.inf, False
            elif name == "short":
                yield logit(result["confidence"]), is_right(result["answer"], row["answers"])
            else:
                right = is_right_in_documents(result["answer"], cited_in(result), row)
                yield logit(result["confidence"]), right


def scale(odds, right):
    """A logistic regression's slope, and the bias that keeps wrong answers to `MOST_WRONG`."""
    seen = np.isfinite(odds)
    slope = LogisticRegression().fit(odds[seen, None], right[seen]).coef_[0, 0]
    wrong = np.sort(odds[seen & ~right])[::-1]
    least = wrong[min(int(MOST_WRONG * len(odds)), len(wrong) - 1)]
    return slope, logit((Policy().min_utility + 1) / 2) - slope * least


def fit(args):
    numbers = fitted("answering")  # the judges read this very dict
    numbers["utility"] = {"slope": 0.5, "bias": 0.0}
    slope, bias = scale(*map(np.array, zip(*drafts(args), strict=True)))
    numbers["utility"] = {"slope": round(0.5 * slope, 4), "bias": round(bias, 4)}
    numbers["critic"] = sha256(Path(shipped(critic.ADAPTER)).read_bytes()).hexdigest()
    Path(shipped("answering.json")).write_text(json.dumps(numbers, indent=2) + "\n")


if __name__ == "__main__":
    fit(folders(__doc__))
