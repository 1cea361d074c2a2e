"""Fit the local judges' weights on train and tune files, and write them into the package."""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

import numpy as np
from rich.progress import track
from sklearn.linear_model import LogisticRegression

from benchmarks.grading import is_right, read_rows
from selfrag_graph import Corpus, Passage, Policy, Request, Verdict
from selfrag_graph.backends import local
from selfrag_graph.backends.local import extractive, gate, support, utility
from selfrag_graph.backends.local.ranker import Ranker
from selfrag_graph.backends.local.reader import Reader
from selfrag_graph.text.words import terms

FITTED = Path(local.__file__).parent / "fitted"
FACTUAL = ("open_qa", "closed_qa", "general_qa", "summarization", "information_extraction")
WAYS = {
    "fact": ("rank", "phrase", "answerable", "detail"),
    "topic": ("rank", "similarity", "answerable", "in heading", "detail"),
}

# A document question taken for small talk gets an unchecked reply: the worse mistake.
WEIGHT_OF_RETRIEVAL = 4
# Real search queries are few in the tune files, so their way of answering is given better odds.
TOPIC_BIAS = 1.25
# The share of short/tune that may be answered wrongly at the default threshold.
WRONG_ALLOWED = 0.072
# Of the three best passages: the rank above which each is drafted from, and its most lag.
DRAFTED = [(-4, 1), (-1.5, 4), (-1.5, 2)]


def fit_gate(data):
    rows = read_rows(data / "gate/train.jsonl")
    facts = [
        row["instruction"]
        for row in read_rows(data / "train/instructions.jsonl")
        if row["category"] in FACTUAL and len(row["instruction"]) < 200
    ]
    examples = [(row["question"], not row["retrieve"]) for row in rows]
    examples += [(question, False) for question in random.Random(0).sample(facts, 2500)]
    examples = [(question, chat) for question, chat in examples if not gate.is_creative(question)]

    # An example's own words must not make it look familiar.
    counts = Counter(term for question, chat in examples if chat for term in terms(question))
    vocabulary, repeated = set(counts), {term for term, count in counts.items() if count > 1}
    features = [gate.features(q, repeated if chat else vocabulary) for q, chat in track(examples)]
    model = LogisticRegression(C=10, class_weight={False: WEIGHT_OF_RETRIEVAL}, max_iter=1000)
    model.fit(features, [chat for _, chat in examples])
    save("gate", model.intercept_[0], weights=model.coef_[0], vocabulary=sorted(vocabulary))


def observe(data, cache):
    """Each tune question's passages, with their drafts' signals. Resumes from `cache`."""
    seen = read_rows(cache) if cache.exists() else []
    done = {row["question"] for row in seen}
    for name in ("natural", "short"):
        questions = [q for q in read_rows(data / name / "tune.jsonl") if q["question"] not in done]
        corpus = Corpus(cache.parent / f"{name}-store")
        corpus.add(data / name / "corpus.jsonl")
        for row in track(questions, name):
            found = map(Passage.model_validate, corpus.search(row["question"], k=Policy().top_k))
            seen.append({**row, "set": name, "found": look(row["question"], found)})
            with cache.open("a", encoding="utf-8") as out:
                print(json.dumps(seen[-1]), file=out)
    return seen


def look(question, passages):
    ranker, reader = Ranker(), Reader()
    passages = sorted(passages, key=lambda passage: -ranker.rank(question, passage))
    found = [{"id": passage.id, "rank": ranker.rank(question, passage)} for passage in passages]
    for passage, seen, (lowest, lag) in zip(passages, found, DRAFTED, strict=False):
        if seen["rank"] > max(lowest, found[0]["rank"] - lag):
            request = Request(question=question, passages=[passage])
            draft = extractive.write(ranker, reader, request).text
            drafted = request.model_copy(update={"draft": draft})
            signals, *shown = utility.signals(ranker, reader, drafted)
            seen |= {"draft": draft, **signals, "answerable": utility.answerable(question, *shown)}
    return found


def fit_relevance(rows):
    pairs = [
        (p["rank"], p["id"] in row["gold"]) for row in rows if row["answers"] for p in row["found"]
    ]
    model = LogisticRegression(class_weight="balanced")
    model.fit([[rank] for rank, _ in pairs], [gold for _, gold in pairs])
    save("relevance", model.intercept_[0], rank=model.coef_[0, 0])


def is_good(row, found):
    if row["set"] == "natural":
        return bool(row["answers"]) and found["id"] in row["gold"]
    return is_right(found["draft"], row["answers"])


def fit_utility(rows):
    drafts = [(row, found) for row in rows for found in row["found"] if "draft" in found]
    good = np.array([is_good(row, found) for row, found in drafts])
    natural = np.array([row["set"] == "natural" for row, _ in drafts])
    weights = {}
    for way, among in [("fact", ~natural), ("topic", natural | ~good)]:
        signals = np.array([[found[name] for name in WAYS[way]] for _, found in drafts])
        scale = signals.std(axis=0)
        model = LogisticRegression(max_iter=1000).fit(signals[among] / scale, good[among])
        weights[way] = dict(zip(WAYS[way], model.coef_[0] / scale, strict=True))
        weights[way]["bias"] = model.intercept_[0] + TOPIC_BIAS * (way == "topic")

    best = {}
    for row, found in drafts:
        if row["set"] == "short":
            entry = (utility.blend(weights, found), is_good(row, found))
            best[row["question"]] = max(entry, best.get(row["question"], entry))
    wrong = sorted((score for score, right in best.values() if not right), reverse=True)
    cut = wrong[int(WRONG_ALLOWED * sum(row["set"] == "short" for row in rows))]
    passing = (Policy().min_utility + 1) / 2
    for way in weights.values():
        way["bias"] += np.log(passing / (1 - passing)) - cut
    cheap = [[found["phrase"], found["rank"], 1] for _, found in drafts]
    guess = np.linalg.lstsq(cheap, [found["answerable"] for _, found in drafts])[0]
    ways = {name: {k: round(v, 4) for k, v in way.items()} for name, way in weights.items()}
    guess = dict(zip(["phrase", "rank", "bias"], guess.round(4).tolist(), strict=True))
    (FITTED / "utility.json").write_text(json.dumps({"ways": ways, "guess": guess}) + "\n")


def fit_support(data):
    """On the claims that the blend would decide: no rule does, and the evidence is scattered."""
    reader, examples = Reader(), []
    for row in track(read_rows(data / "support/tune.jsonl"), "support"):
        request = Request(question="", draft=row["claim"], passages=row["evidence"])
        found = support.findings(reader, request)
        if not isinstance(found, Verdict) and found.scattered:
            examples.append((found.signals, row["label"] == "full"))
    labels = [row["label"] == "full" for row in read_rows(data / "support/tune.jsonl")]
    weights = {full: len(labels) / (2 * labels.count(full)) for full in (True, False)}
    model = LogisticRegression(C=10, class_weight=weights, max_iter=1000)
    model.fit([[*signals.values()] for signals, _ in examples], [full for _, full in examples])
    save("support", model.intercept_[0], **dict(zip(examples[0][0], model.coef_[0], strict=True)))


def save(name, bias, vocabulary=None, **weights):
    fields = {key: np.round(value, 4).tolist() for key, value in {"bias": bias, **weights}.items()}
    fields |= {"vocabulary": vocabulary} if vocabulary else {}
    (FITTED / f"{name}.json").write_text(json.dumps(fields) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--work", type=Path, default=Path(".cache/fit"), help="for resuming")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    rows = observe(args.data, args.work / "observed.jsonl")
    fit_relevance(rows)
    fit_utility(rows)
    fit_gate(args.data)
    fit_support(args.data)


if __name__ == "__main__":
    main()
