"""Fit the local gate on train and tune files, and write it into the package."""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
from rich.progress import track
from sklearn.linear_model import LogisticRegression

from benchmarks.grading import read_rows
from recipes.documents import QUESTIONS, SETS
from selfrag_graph.backends import local
from selfrag_graph.backends.local import gate
from selfrag_graph.text.words import terms

FITTED = Path(local.__file__).parent / "fitted"
FACTUAL = ("open_qa", "closed_qa", "general_qa", "summarization", "information_extraction")

# A document question taken for small talk gets an unchecked reply: the worse mistake.
WEIGHT_OF_RETRIEVAL = 4


def fit_gate(data):
    rows = read_rows(data / "gate/train.jsonl")
    facts = [
        row["instruction"]
        for row in read_rows(data / "train/instructions.jsonl")
        if row["category"] in FACTUAL and len(row["instruction"]) < 200
    ]
    examples = [(row["question"], not row["retrieve"]) for row in rows]
    examples += [(question, False) for question in random.Random(0).sample(facts, 2500)]
    # People's own questions are often terse or chatty, as small talk is.
    files = [QUESTIONS / f"{name}.jsonl" for name, about in SETS.items() if about["use"] == "train"]
    files += [data / "helpdesk/tune.jsonl", data / "manual/tune.jsonl"]
    examples += [(row["question"], False) for file in files for row in read_rows(file)]
    examples = [(question, chat) for question, chat in examples if not gate.is_creative(question)]

    # An example's own words must not make it look familiar.
    counts = Counter(term for question, chat in examples if chat for term in terms(question))
    vocabulary, repeated = set(counts), {term for term, count in counts.items() if count > 1}
    features = [gate.features(q, repeated if chat else vocabulary) for q, chat in track(examples)]
    model = LogisticRegression(C=10, class_weight={False: WEIGHT_OF_RETRIEVAL}, max_iter=1000)
    model.fit(features, [chat for _, chat in examples])
    save("gate", model.intercept_[0], weights=model.coef_[0], vocabulary=sorted(vocabulary))


def save(name, bias, vocabulary=None, **weights):
    fields = {key: np.round(value, 4).tolist() for key, value in {"bias": bias, **weights}.items()}
    fields |= {"vocabulary": vocabulary} if vocabulary else {}
    (FITTED / f"{name}.json").write_text(json.dumps(fields) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    args = parser.parse_args()
    fit_gate(args.data)


if __name__ == "__main__":
    main()
