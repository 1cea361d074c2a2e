"""Compute a graph's metrics from its graded answers."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import groupby
from statistics import fmean
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from selfrag_graph.core.result import Usage
from selfrag_graph.evaluation.blame import DECISIONS, decisions, step_at_fault, telling
from selfrag_graph.evaluation.cases import Case

Prices = Mapping[str, tuple[float, float]]
"""By role, or `*` for any other: what a million tokens cost going in, and coming out."""

_BINS = 10


class Share(BaseModel):
    """`count` out of `of`, with Wilson's 95% interval."""

    count: int
    of: int
    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def among(cls, outcomes: Iterable[bool]) -> Self:
        count, of = sum(listed := list(outcomes)), len(listed)
        if not of:
            return cls(count=0, of=0)
        from scipy.special import ndtri  # `scipy.stats` has it all, but is slow to import

        z, share = float(ndtri(0.975)), count / of
        centre = (2 * of * share + z**2) / (2 * (of + z**2))
        margin = z / (2 * (of + z**2)) * math.sqrt(4 * of * share * (1 - share) + z**2)
        low, high = centre - margin if count else 0, centre + margin if count < of else 1
        return cls(count=count, of=of, value=count / of, low=low, high=high)

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})" if self.of else "–"


class Point(BaseModel):
    """A point on the risk-coverage curve: what `min_confidence=threshold` would give."""

    threshold: float
    coverage: float
    risk: float


class Bin(BaseModel):
    confidence: float
    right: Share


class Figures(BaseModel):
    """One graph's metrics. Calls, tokens and cost are means per question."""

    right: Share
    """The share of the answerable questions that were answered rightly."""
    wrong: Share
    """The share of all questions that were answered wrongly."""
    abstained: Share
    risk: Share
    """The share of the answers given that were wrong."""
    recall: Share
    """The share of the answerable questions for which a search found the answer."""
    nodes: dict[str, Share]
    faults: dict[str, int]
    """For each step, the wrong and lost answers that are its fault."""
    calls: float
    input_tokens: float
    output_tokens: float
    cost: float | None
    median_seconds: float
    p95_seconds: float
    curve: list[Point]
    reliability: list[Bin]
    reasons: dict[str, int] = Field(default_factory=dict)
    """How many abstentions gave each reason."""
    traced: bool = True
    """False for a system that gives only text, whose calls and tokens aren't known."""

    @classmethod
    def of(cls, cases: list[Case], prices: Prices | None, labelled: bool = True) -> Self:
        used = [case.result.usage for case in cases]
        reasons = Counter(str(case.result.reason) for case in cases if case.result.reason)
        traced, graded = bool(cases[0].result.trace), cases if labelled else []
        made = defaultdict(list)
        for name, right in (decision for case in graded for decision in decisions(case)):
            made[name].append(right)
        scored = sorted(
            (case.result.confidence, case.outcome == "right")
            for case in graded
            if case.outcome != "abstained" and case.result.confidence is not None
        )
        median, p95 = np.percentile([usage.seconds for usage in used], [50, 95])
        return cls(
            right=Share.among(c.outcome == "right" for c in graded if c.question.answerable),
            wrong=Share.among(c.outcome == "wrong" for c in graded),
            abstained=Share.among(c.outcome == "abstained" for c in cases),
            risk=Share.among(c.outcome == "wrong" for c in graded if c.outcome != "abstained"),
            recall=Share.among(bool(found) for found in map(telling, graded) if found is not None),
            nodes={name: Share.among(made[name]) for name in DECISIONS if name in made},
            faults=dict(Counter(filter(None, map(step_at_fault, graded))).most_common()),
            calls=fmean(usage.calls for usage in used),
            input_tokens=fmean(usage.input_tokens for usage in used),
            output_tokens=fmean(usage.output_tokens for usage in used),
            cost=fmean(_cost(usage, prices) for usage in used) if prices and traced else None,
            median_seconds=median,
            p95_seconds=p95,
            curve=_curve(scored, len(cases)),
            reliability=_bins(scored),
            reasons=dict(reasons.most_common()),
            traced=traced,
        )

    def node_rows(self) -> list[list[str]]:
        return [[DECISIONS[name], str(s), f"{s.count} of {s.of}"] for name, s in self.nodes.items()]

    def rows(self) -> dict[str, str]:
        """Format each metric for a table, keyed by its row's label."""
        labelled, abstained = self.wrong.of > 0, self.abstained
        answered = Share.among(at >= abstained.count for at in range(abstained.of))
        rows = {
            "answered, of all": None if labelled else answered,
            "right, of the answerable": self.right if labelled else None,
            "wrong, of all": self.wrong if labelled else None,
            "abstained, of all": abstained,
            "wrong, of the answers given": self.risk if labelled else None,
            "answer retrieved": self.recall if labelled else None,
            "calls a question": f"{self.calls:.1f}" if self.traced else "–",
            "tokens in, out": (
                f"{self.input_tokens:.0f}, {self.output_tokens:.0f}" if self.traced else "–"
            ),
            "cost of 1,000 questions": None if self.cost is None else f"{self.cost * 1e3:.2f}",
            "seconds: median, 95th": f"{self.median_seconds:.2f}, {self.p95_seconds:.2f}",
        }
        return {label: str(value) for label, value in rows.items() if value is not None}


def _cost(usage: Usage, prices: Prices) -> float:
    fallback = prices.get("*", (0, 0))
    paid = [(cost, prices.get(role, fallback)) for role, cost in usage.by_role.items()]
    return sum(c.input_tokens * p[0] + c.output_tokens * p[1] for c, p in paid) / 1e6


def _curve(scored: list[tuple[float, bool]], questions: int) -> list[Point]:
    points, given, wrong = [], 0, 0
    for threshold, tied in groupby(reversed(scored), lambda pair: pair[0]):
        rights = [right for _, right in tied]
        given, wrong = given + len(rights), wrong + rights.count(False)
        points.append(Point(threshold=threshold, coverage=given / questions, risk=wrong / given))
    return points


def _bins(scored: list[tuple[float, bool]]) -> list[Bin]:
    binned = [[*pairs] for _, pairs in groupby(scored, lambda p: min(int(p[0] * _BINS), _BINS - 1))]
    return [
        Bin(confidence=fmean(c for c, _ in pairs), right=Share.among(r for _, r in pairs))
        for pairs in binned
    ]
