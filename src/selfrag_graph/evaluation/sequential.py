"""Certify a threshold from answers that are marked one by one, whenever the marking stops.

A binomial test is valid only for a number of answers that was fixed in advance: a person who stops
at its first pass gets false certificates too often. So each threshold has a likelihood ratio
instead. If its true error is over the target, the chance that the ratio *ever* reaches 1/a is at
most a (Ville's inequality). The thresholds share the 5% that a certificate may be false.

The threshold 0 is fixed in advance, so it is tested on every mark, at half of the 5%. The others
are fixed once the first marks are in, so they are tested on the later ones, at the other half.
Neither half passes to the other: a share that the first marks decided can't be spent on them.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from selfrag_graph.evaluation.certifying import CERTAINTY, Outcome, tallies

# The first answers' confidences place the thresholds, so those answers can't also test them.
_PLACING = 15
_QUARTILES = (11, 7, 3)
# The error rates that the ratio bets on, as shares of the target.
_BETS = np.array([0.0, 0.25, 0.5, 0.75])
_MOST_ANSWERS = 100_000


class _Test(NamedTuple):
    threshold: float
    share: float
    """Its part of the chance of a false certificate."""
    tallies: list[tuple[int, int]]
    """The answers given and the wrong ones among them: without repeats, and with."""


@dataclass(frozen=True)
class SequentialTrial:
    outcomes: Sequence[Outcome]
    """In the order asked, with none left out."""

    def threshold(self, max_error: float) -> float | None:
        """Find the lowest threshold that passes. A quartile that does hands its share down."""
        *quartiles, zero = self._tests()
        if all(_passes(*tally, max_error, zero.share) for tally in zero.tallies):
            return zero.threshold
        lowest, inherited = None, 0.0
        for test in quartiles:
            share = test.share + inherited
            if all(_passes(*tally, max_error, share) for tally in test.tallies):
                lowest, inherited = test.threshold, share
            else:
                inherited = 0.0
        return lowest

    def more_needed(self, max_error: float) -> int | None:
        """Estimate how many more answers it takes to pass. None if no threshold is on course."""
        if self.threshold(max_error) is not None:
            return 0
        floor = max((outcome.floor for outcome in self.outcomes), default=0)
        estimates = [self._needed(t, max_error) for t in self._tests() if t.threshold >= floor]
        return min((more for more in estimates if more < _MOST_ANSWERS), default=None)

    def _needed(self, test: _Test, max_error: float) -> int:
        """Forecast one test, in such a way that no right answer raises the forecast."""
        placing = [outcome.confidence >= test.threshold for outcome in self.outcomes[:_PLACING]]
        kept = np.mean(placing or [True])

        def passes_after(more: int, given: int, wrong: int) -> Any:
            # A few errors early on don't mean that the rate is that high.
            rate = max(wrong - 1, 0) / (given + 2 / max_error)
            return _passes(given + kept * more, wrong + rate * kept * more, max_error, test.share)

        def enough(more: int) -> bool:
            return all(passes_after(more, *tally) for tally in test.tallies)

        return bisect_left(range(_MOST_ANSWERS), True, key=enough)

    def _tests(self) -> list[_Test]:
        """From the highest threshold down. The last withholds nothing, and has half of the 5%."""
        tests = [_Test(0.0, 0.5, tallies(self.outcomes, 0.0))]
        if len(self.outcomes) <= _PLACING:
            return tests
        levels = quartiles_of([outcome.confidence for outcome in self.outcomes])
        later = self.outcomes[_PLACING:]
        return [_Test(t, 0.5 / len(levels), tallies(later, t)) for t in levels] + tests


def quartiles_of(confidences: Sequence[float]) -> list[float]:
    """The thresholds that the first answers place, from the highest down."""
    placing = sorted(confidences[:_PLACING])
    return [*dict.fromkeys(placing[at] for at in _QUARTILES)] if len(placing) == _PLACING else []


def _passes(given: Any, wrong: Any, max_error: float, share: float) -> Any:
    """Whether the mean likelihood ratio over the bets is high enough. Counts may be arrays."""
    from scipy.special import xlogy

    given, wrong = np.asarray(given)[..., None], np.asarray(wrong)[..., None]
    gain = np.log((1 - _BETS * max_error) / (1 - max_error))
    log_ratio = np.logaddexp.reduce(xlogy(wrong, _BETS) + (given - wrong) * gain, axis=-1)
    return log_ratio - np.log(len(_BETS)) >= -np.log(share * (1 - CERTAINTY))
