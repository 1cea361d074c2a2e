"""Find the lowest safe confidence threshold, by Learn-then-Test (Angelopoulos et al., 2021).

Thresholds are tested in an order that is fixed before any certifying label is seen, and testing
stops at the first failure. So the chance of any false certificate is that of a single test.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

CERTAINTY = 0.95

_THRESHOLDS = 30
_MOST_ANSWERS = 1_000_000


class Outcome(NamedTuple):
    confidence: float
    wrong: bool
    repeat: bool = False
    """Whether its question was asked before. It may be popular, or merely copied, so a threshold
    must pass both with repeats and without."""
    floor: float = 0.0
    """The threshold that was in force. Answers under it were withheld, so it tests no lower one."""


def tallies(outcomes: Sequence[Outcome], threshold: float) -> list[tuple[int, int]]:
    """Count the answers given at a threshold, and the wrong ones: without repeats, and with."""
    kept = [outcome for outcome in outcomes if outcome.floor <= threshold <= outcome.confidence]
    distinct = [outcome for outcome in kept if not outcome.repeat]
    return [(len(each), sum(outcome.wrong for outcome in each)) for each in (distinct, kept)]


@dataclass(frozen=True)
class Trial:
    expected: Sequence[float]
    """The confidences on the fitting questions. They decide which thresholds are tested."""
    scale: float
    """How many certifying questions there are for each fitting one."""
    outcomes: Sequence[Outcome]
    """Those of the certifying questions."""

    def threshold(self, max_error: float) -> float | None:
        """Test thresholds downward from the likeliest to pass. Return the last that does."""
        thresholds, passed = self._thresholds(), None
        # Don't start at a threshold that keeps so few answers that one error would fail it.
        least = 2 * self._min_answers(max_error) / self.scale
        ample = [t for t in thresholds if sum(c >= t for c in self.expected) >= least] or [0.0]
        start = min(ample, key=lambda t: self._predicted_statistic(t, max_error))
        for threshold in thresholds[thresholds.index(start) :]:
            given, wrong = np.transpose(tallies(self.outcomes, threshold))
            if not self._passes(given, wrong, max_error).all():
                break
            passed = threshold
        return passed

    def growth(self, max_error: float) -> float | None:
        """Estimate how many times more questions it takes to pass, at the same error rate."""
        sizes = np.unique(np.geomspace(1, _MOST_ANSWERS, 400).astype(int))
        factors = []
        with_repeats = (tallies(self.outcomes, threshold)[1] for threshold in self._thresholds())
        for given, wrong in filter(lambda tally: tally[0], with_repeats):
            # Half an error is added: no errors in a small sample doesn't mean a rate of zero.
            errors = np.round(sizes * (wrong + 0.5 * (given > 1 / max_error)) / given)
            enough = sizes[self._passes(sizes, errors, max_error)]
            factors += [size / given for size in enough[enough > given][:1]]
        fewest, distinct = self._min_answers(max_error), sum(not o.repeat for o in self.outcomes)
        too_few = [fewest / distinct] if 0 < distinct < fewest else []
        return float(min(factors or too_few)) if factors or too_few else None

    def _passes(self, given: Any, wrong: Any, max_error: float) -> Any:
        """The exact binomial test, on arrays of counts."""
        from scipy.special import bdtr  # `binom.cdf`, without the slow import of `scipy.stats`

        return bdtr(wrong, given, max_error) <= 1 - CERTAINTY

    def _min_answers(self, max_error: float) -> float:
        """Find how many answers it takes to pass if none is wrong: 29 for 10%, at 95% certainty."""
        return float(np.log(1 - CERTAINTY) / np.log(1 - max_error))

    def _thresholds(self) -> list[float]:
        steps = np.linspace(0, 1, _THRESHOLDS, endpoint=False)[1:]
        levels = np.quantile(self.expected or [0.0], steps, method="lower")
        return sorted({0.0, *map(float, levels)}, reverse=True)

    def _predicted_statistic(self, threshold: float, max_error: float) -> float:
        """Predict the test statistic, up to a factor. The lower it is, the likelier a pass."""
        kept = [confidence for confidence in self.expected if confidence >= threshold]
        excess = sum(1 - confidence - max_error for confidence in kept)
        return excess / len(kept) ** 0.5 if kept else 0.0
