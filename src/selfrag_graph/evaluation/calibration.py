"""`calibrate`: fit a policy's weights on some questions, and certify its threshold on the rest."""

from collections import defaultdict
from collections.abc import Mapping
from os import PathLike
from random import Random
from typing import Any

import numpy as np
from langchain_core.runnables import Runnable
from scipy.optimize import minimize

from selfrag_graph.base.filters import Filter
from selfrag_graph.core import scoring
from selfrag_graph.core.policy import Certificate, Policy
from selfrag_graph.core.state import Json
from selfrag_graph.core.trace import has_stated_labels
from selfrag_graph.errors import InputError
from selfrag_graph.evaluation.cases import Case, Progress, Runner
from selfrag_graph.evaluation.certifying import Trial
from selfrag_graph.evaluation.grading import MAX_WORDS, Grader, GraderLike
from selfrag_graph.evaluation.journal import Journal
from selfrag_graph.evaluation.questions import Questions, read_questions
from selfrag_graph.graphs.compiled import about, policy_of

_CERTAINTY = 0.95
_FITTING = 0.3
_SCORES = ("relevance", "support", "utility")
# The fit is regularised toward the starting weights, so a score that never varies keeps its own.
_L2, _LEAST_WEIGHT = 0.05, 0.05


class UncertifiedError(InputError):
    """The labelled questions don't support the target."""

    def __init__(self, max_error: float, best: float | None, needed: int | None, had: int) -> None:
        self.best, self.needed = best, needed
        """The lowest error that they do certify, and about how many questions the target needs."""
        super().__init__(
            f"{had:,} questions don't certify an error of {100 * max_error:g}%. "
            + (f"The best that they certify is {best:.0%}. " if best else "Nor any other. ")
            + (
                f"The target needs about {needed:,} labelled questions, or more."
                if needed
                else "No threshold was seen to do that well, so more labels may not help."
            )
        )


def calibrate(
    graph: Runnable[Any, Any],
    questions: Questions,
    *,
    max_error: float,
    policy: Policy | Mapping[str, Any] | None = None,
    filter: Filter | None = None,
    grader: GraderLike | None = None,
    max_words: int = MAX_WORDS,
    results: str | PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Policy:
    """A policy under which, with 95% confidence, at most `max_error` of the answers are wrong.

    Direct replies aren't covered. The other arguments are those of `evaluate`.

    Raises:
        UncertifiedError: The questions don't support `max_error`.
    """
    if not 0 < max_error < 1:
        raise InputError(f"max_error is a share between 0 and 1, such as 0.1, not {max_error}")
    if about(graph).get("setup", {}).get("graph") == "plain_rag":
        raise InputError("plain RAG has no confidence to calibrate: use the short or long graph")
    asked, journal = read_questions(questions), Journal(results)
    Random(0).shuffle(asked)
    grading = Grader(grader, max_words, journal)
    grading.admit(asked)
    runner = Runner(grading, journal, filter, jobs, progress, total=len(asked))

    start = policy_of(graph, policy).replace(
        min_confidence=0, confidence_bias=None, certificate=None
    )
    cut = round(_FITTING * len(asked))
    fitting = _passed(runner.run(graph, start, asked[:cut]))
    frozen = _fitted(start, fitting)
    # The weights choose among drafts, so the certifying answers are made with the new ones.
    certifying = runner.run(graph, frozen, asked[cut:])
    tested = [case for case in certifying if case.result.status in ("supported", "partial")]

    outcomes = defaultdict(list)
    for case in tested:
        outcome = case.result.confidence or 0.0, case.outcome == "wrong"
        outcomes[repr(case.question.input(frozen.top_k))].append(outcome)
    answers = [first for first, *_ in outcomes.values()]
    repeats = [outcome for _, *later in outcomes.values() for outcome in later]
    expected = [max(scoring.confidence(frozen, *_scores(d)) for d in each) for each in fitting]
    trial = Trial(expected, (1 - _FITTING) / _FITTING, answers, _CERTAINTY, repeats)
    if (threshold := trial.threshold(max_error)) is None:
        growth = trial.growth(max_error)
        needed = None if growth is None else int(float(f"{growth * len(asked) * 1.05:.2g}"))
        raise UncertifiedError(max_error, trial.best(), needed, len(asked))

    certified = frozen.replace(min_confidence=threshold)
    given, wrong = trial.tally(threshold)
    certificate = Certificate(
        max_error=max_error,
        certainty=_CERTAINTY,
        questions=len(asked) - cut,
        answers=given,
        wrong=wrong,
        stated_labels=any(has_stated_labels(case.result.trace) for case in tested),
        setup=tested[0].result.trace[0].get("setup", {}) | certified.settings,
    )
    return certified.replace(certificate=certificate)


def _passed(cases: list[Case]) -> list[list[Json]]:
    """For each case that has any, the drafts that could have been its answer."""
    passed = [
        [d for d in case.drafts if d["useful"] and (d["backed"] or case.result.status == "partial")]
        for case in cases
    ]
    return [drafts for drafts in passed if drafts]


def _scores(draft: Json) -> list[float]:
    return [draft[name] for name in _SCORES]


def _fitted(policy: Policy, passed: list[list[Json]]) -> Policy:
    """Fit weights that rank right drafts first, so that the best one's score is its log-odds."""
    drafts = [draft for each in passed for draft in each]
    start = [getattr(policy, f"{name}_weight") for name in _SCORES]
    *weights, bias = _logistic([_scores(d) for d in drafts], drafts, [*start, 0.0])
    # Drafts that lose are wrong more often, and would make the answers seem less sure.
    winners = [max(each, key=lambda d: float(np.dot(weights, _scores(d)))) for each in passed]
    scale, bias = _logistic([[np.dot(weights, _scores(d))] for d in winners], winners, [1.0, bias])
    named = {
        f"{name}_weight": round(scale * w, 4) for name, w in zip(_SCORES, weights, strict=True)
    }
    return policy.replace(**named, confidence_bias=round(bias, 4))


def _logistic(rows: list[list[float]], drafts: list[Json], prior: list[float]) -> list[float]:
    """Positive weights, and then a bias, that predict which drafts are right."""
    inputs = np.array([[*row, 1.0] for row in rows]).reshape(-1, len(prior))
    signs = np.array([1 if draft["right"] else -1 for draft in drafts])

    def loss(weights: Any) -> float:
        misfit = np.logaddexp(0, -signs * (inputs @ weights)).sum()
        return float(misfit + _L2 * np.square(weights - prior).sum())

    bounds = [(_LEAST_WEIGHT, None)] * (len(prior) - 1) + [(None, None)]
    return list(minimize(loss, prior, bounds=bounds).x.tolist())
