"""The support check. The `support` node, `check` and a reviewer's correction all use it."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from selfrag_graph.base.sync_async import Steps
from selfrag_graph.core.claims import Check, Evidence, checks_of
from selfrag_graph.core.state import Candidate, SupportCheck
from selfrag_graph.roles import Request, Segment, Verdict
from selfrag_graph.roles.messages import JointCheck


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
        requests = dict(each for d in drafts for each in _requests_for(d, held, asking, known))
        if not requests:
            break
        new |= zip(requests, (yield from judge([*requests.values()])), strict=True)
    return [_stored(check, verdict, held) for check, verdict in new.items()]


def checks_given(draft: Candidate, held: Evidence, said: JointCheck) -> list[SupportCheck]:
    """The verdicts of one call on all of a draft's sentences, less those in doubt."""
    pairs = zip(checks_of(draft, held, {}), said.support, strict=False)
    return [
        _stored(checks[0], verdict, held) for (_, checks), verdict in pairs if checks and verdict
    ]


def _stored(check: Check, verdict: Verdict, held: Evidence) -> SupportCheck:
    return SupportCheck(
        sentence=check.sentence,
        after=check.after,
        passages=list(check.passages),
        ids=[held[key].id for key in check.passages],
        verdict=verdict.record(),
    )


def _requests_for(
    draft: Candidate, held: Evidence, asking: Request, known: Mapping[Check, Verdict]
) -> Iterator[tuple[Check, Request]]:
    """The checks that a draft is due, given the verdicts known."""
    earlier: list[Segment] = []
    for span, checks in checks_of(draft, held, known):
        for check in checks:
            if check not in known:
                passages = [held[key] for key in check.passages]
                fields = {"draft": span.text, "earlier": [*earlier], "passages": passages}
                yield check, asking.model_copy(update=fields)
        cited = dict.fromkeys(key for check in checks for key in check.passages)
        earlier.append(Segment(text=span.text, passages=[held[key] for key in cited]))


def verdicts_in(checks: Iterable[SupportCheck]) -> Mapping[Check, Verdict]:
    return {check_of(check): Verdict.model_validate(check["verdict"]) for check in checks}


def check_of(stored: SupportCheck) -> Check:
    return Check(stored["sentence"], stored["after"], tuple(stored["passages"]))
