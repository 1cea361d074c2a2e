"""`calibrate`: fit a policy's weights on some questions, and certify its threshold on the rest.

Marks on answers that were already shown set only the threshold.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from random import Random
from typing import Any

import numpy as np
from langchain_core.runnables import Runnable

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.jobs import Progress
from selfrag_graph.base.passage import plain_json
from selfrag_graph.core import scoring
from selfrag_graph.core.certificate import Certificate
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Json
from selfrag_graph.core.trace import has_stated_labels
from selfrag_graph.errors import InputError
from selfrag_graph.evaluation.cases import Case, Runner
from selfrag_graph.evaluation.certifying import CERTAINTY, Outcome, Trial, tallies
from selfrag_graph.evaluation.documents import Documents
from selfrag_graph.evaluation.grading import MAX_WORDS, Grader, GraderLike
from selfrag_graph.evaluation.journal import Journal
from selfrag_graph.evaluation.marks import marks_in, setup_of
from selfrag_graph.evaluation.questions import Questions, read_questions
from selfrag_graph.evaluation.sample import Sample
from selfrag_graph.evaluation.systems import is_graph
from selfrag_graph.graphs.compiled import about, policy_of

logger = logging.getLogger(__name__)

_MODEL_WRITTEN = "model-written questions, not real users'"
_FITTING = 0.3
_SCORES = ("relevance", "support", "utility")
# The fit is regularised toward the starting weights, so a score that never varies keeps its own.
_L2, _LEAST_WEIGHT = 0.05, 0.05


class UncertifiedError(InputError):
    """The labelled questions or marks don't support the target."""

    def __init__(
        self,
        max_error: float,
        best: float | None,
        needed: int | None,
        had: int,
        *,
        marks: bool = False,
        left_out: Sequence[str] = (),
    ) -> None:
        self.best = best
        """The lowest error that the data does certify, if any."""
        self.needed = needed
        """About how many questions or marks the target needs in all."""
        unit, wanted = ("marks", "marks") if marks else ("questions", "labelled questions")
        shortfall = (
            f"{had:,} {unit} don't certify an error of {100 * max_error:g}%. "
            + (f"The best that they certify is {best:.0%}. " if best else "Nor any other. ")
            + (
                f"The target needs about {needed:,} {wanted}, or more."
                if needed
                else "No threshold was seen to do that well, so more labels may not help."
            )
        )
        super().__init__(" ".join([*left_out, shortfall] if had or not left_out else left_out))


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
    """Find a policy under which, with 95% confidence, at most `max_error` of answers are wrong.

    `questions` may be a labels file of marks. Then nothing is asked or graded, and only
    `min_confidence` is set. Direct replies aren't covered. The other arguments are `evaluate`'s.

    Raises:
        UncertifiedError: The questions don't support `max_error`.
    """
    if not 0 < max_error < 1:
        raise InputError(f"max_error is a share between 0 and 1, such as 0.1, not {max_error}")
    if not is_graph(graph):
        raise InputError("a system that gives only text has no confidence to calibrate")
    if about(graph).get("setup", {}).get("graph") == "plain_rag":
        raise InputError("plain RAG has no confidence to calibrate: use the short or long graph")
    documents = Documents(graph, filter)
    source = questions if isinstance(questions, str | PathLike) else list(questions)
    if marks := marks_in(source):
        if grader is not None:
            raise InputError("marks already say what is right: leave out the grader")
        # Marks need no documents, so an empty corpus only stands in for them.
        held = documents.fingerprint and documents.fingerprint.characters
        sample = Sample(marks, setup_of(graph, policy, filter), documents if held else None)
        return _from_marks(sample, policy_of(graph, policy), max_error)
    asked, journal = read_questions(source), Journal(results)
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

    outcomes, seen = [], set()
    for case in tested:
        asked_as = repr((case.question.input(frozen.top_k), case.question.filter))
        confidence, wrong = case.result.confidence or 0.0, case.outcome == "wrong"
        outcomes.append(Outcome(confidence, wrong, repeat=asked_as in seen))
        seen.add(asked_as)
    expected = [max(scoring.confidence(frozen, *_scores(d)) for d in each) for each in fitting]
    trial = Trial(expected, (1 - _FITTING) / _FITTING, outcomes)
    if (threshold := trial.threshold(max_error)) is None:
        growth = trial.growth(max_error)
        needed = None if growth is None else int(float(f"{growth * len(asked) * 1.05:.2g}"))
        raise UncertifiedError(max_error, _best(trial.threshold), needed, len(asked))
    return _certified(
        frozen.replace(min_confidence=threshold),
        tested[0].result.trace[0].get("setup", {}) | {"filter": filter},
        tallies(outcomes, threshold)[0],
        max_error=max_error,
        questions=len(asked) - cut,
        stated_labels=any(has_stated_labels(case.result.trace) for case in tested),
        documents=documents.fingerprint,
        covers=_MODEL_WRITTEN if any(question.model_written for question in asked) else None,
    )


def _from_marks(sample: Sample, policy: Policy, max_error: float) -> Policy:
    """Change nothing but the threshold, so that the marked answers stay the graph's answers."""
    marks, left_out = sample.counted, sample.left_out()
    if (threshold := sample.threshold(max_error)) is None:
        best, more = _best(sample.threshold), sample.trial.more_needed(max_error)
        needed = more and len(marks) + more
        raise UncertifiedError(max_error, best, needed, len(marks), marks=True, left_out=left_out)
    for problem in left_out:
        logger.warning("%s", problem)
    return _certified(
        policy.replace(min_confidence=threshold),
        sample.setup,
        tallies(sample.trial.outcomes, threshold)[1],
        max_error=max_error,
        questions=sum(m.order <= marks[-1].order and not m.picked for m in sample.same_setup),
        stated_labels=any(mark.stated_labels for mark in marks),
        documents=sample.fingerprint,
        covers=_MODEL_WRITTEN if any(mark.model_written for mark in marks) else None,
    )


def _certified(policy: Policy, setup: Json, tally: tuple[int, int], **proof: Any) -> Policy:
    """Add the certificate. One that was made with no filter covers the documents as a whole."""
    covered = plain_json({k: v for k, v in setup.items() if v or k != "filter"} | policy.settings)
    given, wrong = tally
    made = Certificate(certainty=CERTAINTY, answers=given, wrong=wrong, setup=covered, **proof)
    return policy.replace(certificate=made)


def _best(threshold_for: Callable[[float], float | None]) -> float | None:
    """Find the lowest error, in whole percent, for which a threshold is certified."""
    return next((e / 100 for e in range(1, 100) if threshold_for(e / 100) is not None), None)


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
    from scipy.optimize import minimize

    inputs = np.array([[*row, 1.0] for row in rows]).reshape(-1, len(prior))
    signs = np.array([1 if draft["right"] else -1 for draft in drafts])

    def loss(weights: Any) -> float:
        misfit = np.logaddexp(0, -signs * (inputs @ weights)).sum()
        return float(misfit + _L2 * np.square(weights - prior).sum())

    bounds = [(_LEAST_WEIGHT, None)] * (len(prior) - 1) + [(None, None)]
    return list(minimize(loss, prior, bounds=bounds).x.tolist())
