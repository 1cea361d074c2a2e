"""Fit the relevance and utility judges to the critic, on documents that it wasn't trained on."""

import json
from hashlib import sha256
from pathlib import Path

import numpy as np
from rich.progress import track
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from benchmarks.grading import holds, is_right_in_documents, read_rows
from recipes.arguments import folders
from recipes.documents import SETS
from recipes.searches import answering, searches
from selfrag_graph import Policy, Request
from selfrag_graph.backends.local import critic, extractive, utility
from selfrag_graph.models.critic import FILE

FITTED = Path(critic.__file__).parent / "fitted"
# In the critic's log-odds: the second passage is drafted from when it is this close to the best.
CLOSE = 1.0
# The share of the answering passages that the grader admits. The second chance finds some others.
RECALL = 0.9
# The log-odds of being right from which a draft is given. They were chosen for about 15% wrong on
# everyday documents. Facts need more, since a near miss that copies the words is hard to tell.
LEAST = {"copied fact": 0.9, "fact": 0.0, "other": -0.5}


def observe(rows, saved):
    """Each question's drafts, with their signals and whether they are right. Resumes."""
    seen = read_rows(saved) if saved.exists() else []
    for row in track(rows[len(seen) :], "Drafting"):
        seen.append({"set": row["set"], "answerable": bool(row["answers"])} | look(row))
        with saved.open("a", encoding="utf-8") as out:
            print(json.dumps(seen[-1]), file=out)
    return seen


def look(row):
    question, drafts = row["question"], []
    odds = [(critic.read(question, p).answers, p) for p in row["found"][: Policy().top_k]]
    odds.sort(key=lambda each: -each[0])
    for answers, passage in odds[:2]:
        request = Request(question=question, passages=[passage])
        if answers > odds[0][0] - CLOSE and (text := extractive.write(request).text):
            signals = utility.signals(request.model_copy(update={"draft": text}))
            drafts.append({"text": text, "right": is_good(row, passage, text), "signals": signals})
    graded = [(answers, answering(row, passage) != []) for answers, passage in odds]
    return {"question": question, "drafts": drafts, "graded": graded}


def is_good(row, passage, text):
    if row["set"] == "natural":
        return bool(row["answers"]) and passage.id in row["gold"]
    if row["set"] == "short":
        return holds(text, row["answers"])
    return is_right_in_documents(text, {passage.id}, row)


def relevance_bias(seen):
    odds = [odds for each in seen for odds, answers in each["graded"] if answers]
    return round(logit(Policy().min_relevance) - np.quantile(odds, 1 - RECALL), 4)


def weight_of(name, kind):
    """People's own questions count double. So that SQuAD doesn't set the terms for facts that are
    asked in other words, the labelled sets count triple there."""
    if name in SETS:
        return 3 if kind == "fact" else 1
    return 1 if name == "short" else 2


def blend(seen, kind):
    """A logistic regression, shifted so that the default policy's threshold falls on `LEAST`."""
    drafts = [
        draft | {"weight": weight_of(each["set"], kind)}
        for each in seen
        for draft in each["drafts"]
        if utility.kind_of(each["question"], draft["signals"]) == kind
    ]
    scaler, model = StandardScaler(), LogisticRegression(C=0.3)
    # Few tuning questions about tables are traps, so a weight for tables would only excuse them.
    names = [name for name in drafts[0]["signals"] if name != "table"]
    signals = scaler.fit_transform([[draft["signals"][name] for name in names] for draft in drafts])
    model.fit(signals, *([draft[key] for draft in drafts] for key in ("right", "weight")))
    weights = model.coef_[0] / scaler.scale_
    bias = model.intercept_[0] - weights @ scaler.mean_
    bias += logit((Policy().min_utility + 1) / 2) - LEAST[kind]
    weights = dict(zip(names, weights.round(4).tolist(), strict=True))
    return {"bias": round(bias, 4), "weights": weights}


def main():
    args = folders(__doc__)
    seen = observe(searches(args.data, args.sets, args.work, "fit"), args.work / "observed.jsonl")
    fitted = {
        "critic": sha256((FITTED / FILE).read_bytes()).hexdigest(),
        "relevance bias": relevance_bias(seen),
        **{kind: blend(seen, kind) for kind in LEAST},
    }
    (FITTED / "answering.json").write_text(json.dumps(fitted, indent=2) + "\n")


if __name__ == "__main__":
    main()
