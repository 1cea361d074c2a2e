"""Certify a threshold from answers that are marked one by one, whenever the marking stops.

A binomial test is valid only for a number of answers that was fixed in advance: a person who stops
at its first pass gets false certificates too often. So each threshold has a likelihood ratio
instead. If its true error is over the target, the chance that the ratio *ever* reaches 1/a is at
most a (Ville's inequality). The thresholds share the 5% that a certificate may be false.

The threshold 0 is fixed in advance, so it is tested on every mark, at half of the 5%. The others
are fixed once the first marks are in, so they are tested on the later ones, at the other half.
Neither half passes to the other: a share that the first marks decided can't be spent on them.
"""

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
        more, estimates = np.unique(np.geomspace(1, _MOST_ANSWERS, 600).astype(int)), []
        for threshold, share, counts in self._tests():
            kept = [outcome.confidence >= threshold for outcome in self.outcomes]
            added = more * (np.mean(kept) if kept else 1.0)
            enough = np.full(len(more), True)
            for given, wrong in counts:
                # One error in the first few answers doesn't mean that the rate is that high.
                rate = wrong / max(given, 2 / max_error)
                enough &= _passes(given + added, wrong + rate * added, max_error, share)
            estimates += more[enough][:1].tolist()
        return min(estimates, default=None)

    def _tests(self) -> list[_Test]:
        """From the highest threshold down. The last withholds nothing, and has half of the 5%."""
        tests = [_Test(0.0, 0.5, tallies(self.outcomes, 0.0))]
        if len(self.outcomes) <= _PLACING:
            return tests
        placing = sorted(outcome.confidence for outcome in self.outcomes[:_PLACING])
        levels = dict.fromkeys(placing[at] for at in _QUARTILES)
        later = self.outcomes[_PLACING:]
        return [_Test(t, 0.5 / len(levels), tallies(later, t)) for t in levels] + tests


def _passes(given: Any, wrong: Any, max_error: float, share: float) -> Any:
    """Whether the mean likelihood ratio over the bets is high enough. Counts may be arrays."""
    from scipy.special import xlogy

    given, wrong = np.asarray(given)[..., None], np.asarray(wrong)[..., None]
    gain = np.log((1 - _BETS * max_error) / (1 - max_error))
    log_ratio = np.logaddexp.reduce(xlogy(wrong, _BETS) + (given - wrong) * gain, axis=-1)
    return log_ratio - np.log(len(_BETS)) >= -np.log(share * (1 - CERTAINTY))
