"""The support check. The `support` node, `check` and a reviewer's correction all use it."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.claims import Check, Evidence, checks_of
from selfrag_graph.core.state import Candidate, SupportCheck
from selfrag_graph.core.trace import record
from selfrag_graph.roles import Request, Segment, Verdict
from selfrag_graph.text.sentences import Span


def check_support(
    drafts: Iterable[Candidate],
    held: Evidence,
    asking: Request,
    judge: Callable[[list[Request]], Steps[list[Verdict]]],
    done: Mapping[Check, Verdict] | None = None,
) -> Steps[list[SupportCheck]]:
    """Ask the judge about each sentence of the drafts, and again where that leaves one open.

    Args:
        drafts: The texts to check.
        held: Their passages, by key.
        asking: What every request shares, such as the question.
        judge: Answers a batch of requests.
        done: Checks that have a verdict already, and are skipped.
    """
    drafts, done, new = list(drafts), done or {}, dict[Check, Verdict]()
    for _ in ("first checks", "further checks"):
        known = {**done, **new}
        requests = {
            check: request
            for draft in drafts
            for _, check, request in requests_for(draft, held, asking, known)
        }
        new |= zip(requests, (yield from judge([*requests.values()])), strict=True)
    return [
        SupportCheck(
            sentence=check.sentence,
            after=check.after,
            passages=list(check.passages),
            ids=[held[key].id for key in check.passages],
            verdict=record(verdict),
        )
        for check, verdict in new.items()
    ]


def requests_for(
    draft: Candidate, held: Evidence, asking: Request, known: Mapping[Check, Verdict] | None = None
) -> Iterator[tuple[Span, Check, Request]]:
    """The checks that a draft is due, given the verdicts known, each with its sentence."""
    earlier: list[Segment] = []
    for span, checks in checks_of(draft, held, known or {}):
        for check in checks:
            if check not in (known or {}):
                passages = [held[key] for key in check.passages]
                fields = {"draft": span.text, "earlier": [*earlier], "passages": passages}
                yield span, check, asking.model_copy(update=fields)
        cited = dict.fromkeys(key for check in checks for key in check.passages)
        earlier.append(Segment(text=span.text, passages=[held[key] for key in cited]))


def verdicts_in(checks: Iterable[SupportCheck]) -> Mapping[Check, Verdict]:
    return {check_of(check): Verdict.model_validate(check["verdict"]) for check in checks}


def check_of(stored: SupportCheck) -> Check:
    return Check(stored["sentence"], stored["after"], tuple(stored["passages"]))
