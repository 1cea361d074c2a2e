"""Choose the marks that may certify, and say how far they are from doing so."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from selfrag_graph.core.certificate import changes
from selfrag_graph.core.fingerprint import TOLERATED
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Json
from selfrag_graph.evaluation.certifying import Outcome
from selfrag_graph.evaluation.documents import Documents
from selfrag_graph.evaluation.mark_rows import Mark
from selfrag_graph.evaluation.sequential import SequentialTrial, quartiles_of


class Sample:
    """The marks of one configuration, in the order asked, up to the first answer that has none.

    Whoever skips an answer has seen it, so the marks after it are a picked sample.

    Args:
        marks: In the order of recording.
        documents: As they are now. Without them, the last answer recorded tells how they were.
    """

    def __init__(
        self, marks: Sequence[Mark], setup: Json | None = None, documents: Documents | None = None
    ) -> None:
        self._marks = sorted(marks, key=lambda mark: mark.order)
        # A graph wired by hand can't tell its whole configuration: its last answer gives the rest.
        known = setup or {}
        threshold = {name: known[name] for name in known.keys() & {"min_confidence"}}
        setups = (mark.setup | threshold for mark in marks[::-1])
        self.setup = next((each for each in setups if _completes(each, known)), known)
        self.same_setup = _made_under(self.setup, self._marks)

        ids = {mark.id for mark in self.same_setup}
        last = next((mark.fingerprint for mark in marks[::-1] if mark.id in ids), None)
        self.fingerprint = now = (documents and documents.fingerprint) or last
        self.outdated = [
            m
            for m in self.same_setup
            if (now and m.fingerprint and m.fingerprint.changed(now) >= TOLERATED)
            or (documents and documents.outdate(m))
            if not m.picked
        ]
        """Those to ask again, since their evidence or a tenth of all the text has changed."""
        self._floor = min((_floor_of(mark.setup) for mark in self.same_setup), default=0)
        outdated = {mark.id for mark in self.outdated}
        self.answers = [
            m
            for m in self.same_setup
            if m.certifies and (m.confidence or 0) >= _floor_of(m.setup) and m.id not in outdated
        ]
        """Those that need a mark. One that the policy withholds says nothing of the rest."""
        orders = {mark.order for mark in marks}
        self._missing = min(set(range(1, len(orders) + 2)) - orders)
        """The first number that no row has: the next to be given, unless a row was removed."""
        self._end = min([self._missing, *(mark.order for mark in self.outdated)])
        self.counted = list(
            takewhile(lambda m: m.right is not None and m.order < self._end, self.answers)
        )
        """Those that count toward a certificate."""
        self.trial = SequentialTrial(list(_outcomes(self.counted, self._floor)))

    def threshold(self, max_error: float) -> float | None:
        """The one that is certified, if any. Marks say nothing of answers that were withheld."""
        lowest = self.trial.threshold(max_error)
        return None if lowest is None else max(lowest, self._floor)

    def left_out(self) -> list[str]:
        """Say which marks don't count, and why."""
        marked, problems = [mark for mark in self._marks if mark.right is not None], []
        own = {mark.id for mark in self.same_setup}
        if others := [mark.setup for mark in marked if mark.id not in own]:
            problems.append(
                f"{_marks(len(others))} made under another configuration can't certify this one: "
                f"{_difference(others[-1], self.setup)}."
            )
        if picked := sum(mark.picked and mark.id in own for mark in marked):
            problems.append(f"{_marks(picked)} on a picked sample can't certify.")
        if count := len(self.outdated):
            problems.append(
                f"The documents have changed since {count:,} of the answers. Marks count only up "
                "to the first of those, until selfrag serve has asked them again."
            )
        rest = self.answers[len(self.counted) :]
        rest = [m for m in rest if m.order < self._end or self._end == self._missing]
        if late := sum(mark.right is not None for mark in rest):
            cause = (
                f"answer {self._missing} was removed from the file. Put it back, or start afresh"
                if rest[0].order > self._missing
                else f"answer {rest[0].order} ({rest[0].question!r:.60}) was skipped. Mark it"
            )
            problems.append(
                f"{_marks(late)} can't certify, being a picked sample: {cause}. Marks count "
                "only in the order asked, with none left out."
            )
        return problems


def _made_under(setup: Json, marks: list[Mark]) -> list[Mark]:
    """A threshold only withholds answers, so the marks that placed it go on counting under it."""
    floor = _floor_of(setup)
    alike = [
        mark
        for mark in marks
        if mark.setup | {"min_confidence": floor} == setup and _floor_of(mark.setup) <= floor
    ]
    if floor in quartiles_of([mark.confidence or 0 for mark in alike if mark.certifies]):
        return alike
    return [mark for mark in marks if mark.setup == setup]


def _floor_of(setup: Json) -> float:
    return float(setup.get("min_confidence", 0))


def _completes(whole: Json, known: Json) -> bool:
    """Some settings are named only when they are set, so their absence is known too."""
    extra = whole.keys() - known.keys()
    return known.items() <= whole.items() and extra.isdisjoint(["call_instructions", "max_steps"])


def _outcomes(marks: list[Mark], lowest: float) -> Iterator[Outcome]:
    seen: set[object] = set()
    for mark in marks:
        keys, floor = (mark.asked, mark.exchange), _floor_of(mark.setup)
        repeat = not seen.isdisjoint(keys)
        yield Outcome(mark.confidence or 0, not mark.right, repeat, floor if floor > lowest else 0)
        seen.update(keys)


def _marks(count: int) -> str:
    return f"{count:,} mark{'s' * (count != 1)}"


def _difference(then: Json, now: Json) -> str:
    changed = changes(then, now)
    said = [*changed.values()][:3]
    if missing := [name for name in now if name not in then]:
        said.append(f'their "setup" lacks {", ".join(missing)}')
    options = dict.fromkeys(filter(None, (_option(n, then[n]) for n in changed)))
    if not options or _floor_of(then) < _floor_of(now):  # they would undo the policy's threshold
        return "; ".join(said)
    return f"{'; '.join(said)}. Give the options that they were made with: {', '.join(options)}"


def _option(name: str, then: object) -> str | None:
    """The command's option that sets this part of a configuration."""
    if name in Policy.model_fields:
        return f"--set {name}={then if isinstance(then, str) else json.dumps(then)}"
    if name.endswith("_model") or name.startswith("joint_"):
        server = re.search(r" at (https?://[^\s,]+)", str(then))
        return f"--model with --base-url {server[1]}" if server else "--model or --judge"
    return f"--{name}" if name in ("graph", "filter", "instructions", "domain") else None
