"""The paper's scores, as pure functions of verdicts. An unreadable verdict scores lowest."""

import math
from typing import Literal

from selfrag_graph.base.passage import Grade
from selfrag_graph.core.policy import Policy
from selfrag_graph.roles import Verdict

Support = Literal["full", "partial", "none"]

SUPPORTS = ("none", "partial", "full")
"""From worst to best."""

_RATINGS = {"1": -1.0, "2": -0.5, "3": 0.0, "4": 0.5, "5": 1.0}


def need_of_evidence(verdict: Verdict) -> float:
    """The probability that a question is neither small talk nor a creative request."""
    return 1 - verdict.p("no") - verdict.p("creative")


def relevance(verdict: Verdict) -> float:
    return verdict.p("relevant") + 0.5 * verdict.p("partial")


def support(verdict: Verdict) -> float:
    return verdict.p("full") + 0.5 * verdict.p("partial")


def utility(verdict: Verdict) -> float:
    """From -1 to 1."""
    if not verdict.probabilities:
        return -1.0
    return sum(weight * verdict.p(rating) for rating, weight in _RATINGS.items())


def total(
    policy: Policy, relevance: float, support: float, utility: float, logprob: float | None = None
) -> float:
    """The weighted score that ranks drafts."""
    return (
        policy.relevance_weight * relevance
        + policy.support_weight * support
        + policy.utility_weight * utility
        + (0.0 if logprob is None else policy.fluency_weight * math.exp(logprob))
    )


def confidence(policy: Policy, relevance: float, support: float, utility: float) -> float:
    """Support times utility, from 0 to 1. Under a calibrated policy, the chance of being right."""
    if policy.confidence_bias is None:
        return round(min(1.0, max(0.0, support * (utility + 1) / 2)), 4)
    logit = policy.confidence_bias + total(policy, relevance, support, utility)
    return round((1 + math.tanh(logit / 2)) / 2, 4)


def step_of(
    verdict: Verdict, policy: Policy, *, holding: bool
) -> Literal["retrieve", "continue", "no"]:
    """What the gate has decided. `holding`: whether there is evidence to continue with."""
    need = need_of_evidence(verdict)
    if need <= policy.retrieval_threshold and verdict.probabilities:
        return "no"
    return "continue" if holding and verdict.p("continue") > need / 2 else "retrieve"


def grade_of(verdict: Verdict, policy: Policy) -> Grade | None:
    """None for an unreadable verdict."""
    if not verdict.probabilities:
        return None
    if relevance(verdict) < policy.min_relevance:
        return "irrelevant"
    return "relevant" if verdict.p("relevant") >= 0.5 else "partial"


def is_useful(verdict: Verdict, policy: Policy) -> bool:
    return bool(verdict.probabilities) and utility(verdict) >= policy.min_utility


def support_of(verdict: Verdict, policy: Policy) -> Support:
    if verdict.p("full") >= policy.min_support:
        return "full"
    return "partial" if verdict.p("full") + verdict.p("partial") >= 0.5 else "none"
