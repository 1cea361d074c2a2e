"""Stage 2 with `--light`: fit a logistic regression on the local critics' verdicts and features."""

import json
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from selfrag_graph.backends.local.backend import Critics
from selfrag_graph.backends.local.trained import FILE, VERSION, features
from selfrag_graph.base.jobs import Progress
from selfrag_graph.errors import InputError
from selfrag_graph.roles import JudgeName
from selfrag_graph.training.examples import Example

logger = logging.getLogger(__name__)

_MIN_EXAMPLES = 10
_FOLDS = 5


def train_light(examples: Sequence[Example], out: Path, progress: Progress) -> dict[str, Any]:
    """Fit each role that has enough examples. Returns their agreement under cross-validation."""
    if out.exists() and (out.is_file() or any(path.name != FILE for path in out.iterdir())):
        raise InputError(f"{out} holds something else than light critics: choose another --out")
    by_role: dict[JudgeName, list[Example]] = defaultdict(list)
    for example in examples:
        by_role[example.role].append(example)
    usable = {
        role: own
        for role, own in by_role.items()
        if len(own) >= _MIN_EXAMPLES and len({example.label for example in own}) > 1
    }
    if not usable:
        raise InputError(f"no role has {_MIN_EXAMPLES} examples with two labels: label more")

    stock, done, judges, report = Critics(), 0, {}, {}
    for role, own in usable.items():
        vectors, stock_labels = [], []
        for example in own:
            verdict = stock.judge(role).invoke(example.request)
            vectors.append(features(role, example.request, verdict))
            stock_labels.append(max(verdict.probabilities, key=verdict.p))
            progress(done := done + 1, sum(map(len, usable.values())))
        inputs, labels = np.array(vectors), np.array([example.label for example in own])
        judges[role] = _fit(inputs, labels)
        agreement = _cross_validate(inputs, labels, [example.question for example in own])
        untrained = round(float(np.mean(labels == stock_labels)), 4)
        report[role] = {
            "agreement": agreement,
            "untrained": untrained,
            "commonest": round(max(Counter(labels).values()) / len(own), 4),
            "examples": len(own),
        }
        if agreement is not None and agreement < untrained:
            logger.warning("the stock %s critic agrees with these labels more: add examples", role)
    out.mkdir(parents=True, exist_ok=True)
    draft = out / f".{FILE}"
    draft.write_text(json.dumps({"version": VERSION, "held_out": report, "judges": judges}) + "\n")
    draft.replace(out / FILE)
    return {"held_out": report, "left_untrained": sorted(by_role.keys() - usable.keys())}


def _fit(inputs: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    """Fit a row of weights for each label. A row's last number is its bias."""
    if len(set(labels)) == 1:
        return {labels[0]: [0.0] * (inputs.shape[1] + 1)}
    model = LogisticRegression(max_iter=1000).fit(inputs, labels)
    weights = np.column_stack([model.coef_, model.intercept_])
    if len(weights) == 1:  # with two labels, only the second has weights
        weights = np.vstack([np.zeros_like(weights), weights])
    return dict(zip(model.classes_.tolist(), weights.round(5).tolist(), strict=True))


def _cross_validate(inputs: np.ndarray, labels: np.ndarray, questions: list[str]) -> float | None:
    """Measure accuracy over folds. A question's examples share a fold, so that none leaks."""
    folds, right = min(_FOLDS, len(set(questions))), 0
    if folds < 2:
        return None
    for train, test in GroupKFold(folds).split(inputs, groups=questions):
        fitted = _fit(inputs[train], labels[train])
        weights = np.array([*fitted.values()])
        scores = inputs[test] @ weights[:, :-1].T + weights[:, -1]
        right += int(np.sum(np.array([*fitted])[scores.argmax(1)] == labels[test]))
    return round(right / len(labels), 4)
