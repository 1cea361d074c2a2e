"""What the verdicts so far say about each candidate. Pure functions of the state."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from selfrag_graph.base.passage import Passage
from selfrag_graph.core import scoring
from selfrag_graph.core.claims import UNJUDGED, Check, Claim, checks_of, claims_of
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Candidate, State
from selfrag_graph.roles import Segment, Verdict

__all__ = ["Assessment", "assess", "evidence_in", "growing", "unchecked", "undrafted", "unrated"]


@dataclass(frozen=True)
class Assessment:
    index: int
    """The candidate's position in the state."""
    text: str
    direct: bool
    claims: list[Claim]
    confidence: float
    """Of a question with several parts, for the one that it answers best."""
    useful: bool
    answers: list[str]
    """The parts that it answers."""
    scores: dict[str, float]

    @property
    def failed(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.support != "full"]

    @property
    def backed(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.support == "full" and not claim.idle]


def evidence_in(state: State) -> dict[str, Passage]:
    """The passages held, in order, by key."""
    held = Passage.distinct(map(Passage.model_validate, state.get("evidence", [])))
    return {passage.key: passage for passage in held}


def growing(state: State) -> bool:
    """Whether the beam search of a long answer is under way."""
    return any(path["step"] != "end" for path in state.get("beam", []))


def undrafted(state: State) -> list[Passage]:
    """The passages that no writer has seen."""
    seen = {key for candidate in state.get("candidates", []) for key in candidate["offered"]}
    return [passage for key, passage in evidence_in(state).items() if key not in seen]


def unchecked(state: State) -> dict[Check, list[Segment]]:
    """The checks that have no verdict yet, each with the sentences before its own."""
    held, done = evidence_in(state), _support_verdicts(state)
    waiting: dict[Check, list[Segment]] = {}
    for candidate in [*state.get("candidates", []), *state.get("beam", [])]:
        earlier: list[Segment] = []
        for span, checks in checks_of(candidate, held):
            waiting |= {check: [*earlier] for check in checks if check not in done}
            cited = dict.fromkeys(key for check in checks for key in check.passages)
            earlier.append(Segment(text=span.text, passages=[held[key] for key in cited]))
    return waiting


def unrated(state: State) -> list[tuple[Candidate, str | None]]:
    """The distinct drafts that have no utility verdict yet, once for each part to rate them on."""
    done = _utility_verdicts(state)
    drafts = {_identity(c): c for c in reversed(state.get("candidates", [])) if c["text"]}
    return [
        (draft, part)
        for identity, draft in reversed(drafts.items())
        for part in _asked(state, draft)
        if (*identity, part) not in done
    ]


def assess(
    state: State, policy: Policy, among: Sequence[Candidate] | None = None
) -> list[Assessment]:
    """The candidates that say something, best score first.

    Scores are means over the sentences, so that long and short drafts compete fairly.
    """
    held = evidence_in(state)
    checks, ratings = _support_verdicts(state), _utility_verdicts(state)
    assessments = []
    for index, candidate in enumerate(state.get("candidates", []) if among is None else among):
        direct = not candidate["offered"]
        claims = claims_of(candidate, held, checks, policy)
        if not (candidate["text"] if direct else claims):
            continue
        rated = {
            part: ratings.get((*_identity(candidate), part), UNJUDGED)
            for part in _asked(state, candidate)
        }
        passed = [part for part, rating in rated.items() if scoring.is_useful(rating, policy)]
        counted = [claim for claim in claims if not claim.idle]
        sources = [
            claim.backers
            or [held[key] for key in candidate["cites"].get(claim.span.text) or candidate["used"]]
            for claim in counted
        ]
        scores = {
            "relevance": fmean([fmean(p.relevance or 0.0 for p in ps) for ps in sources] or [0.0]),
            "support": fmean([scoring.support(claim.verdict) for claim in counted] or [0.0]),
            "utility": fmean(map(scoring.utility, rated.values())),
        }
        scores["score"] = scoring.total(policy, **scores, logprob=candidate["logprob"])
        # A procedure that was cut short reads as a whole one, to a judge and to a person.
        whole = direct or (candidate["finished"] and bool(counted))
        best, useful = max(map(scoring.utility, rated.values())), whole and bool(passed)
        sure = scoring.confidence(policy, scores["relevance"], scores["support"], best)
        answers = [part for part in passed if part]
        assessments.append(
            Assessment(index, candidate["text"], direct, claims, sure, useful, answers, scores)
        )
    return sorted(assessments, key=lambda assessment: -assessment.scores["score"])


def _asked(state: State, candidate: Candidate) -> Sequence[str | None]:
    apart = candidate["offered"] and not state.get("focus")
    return (apart and state.get("parts")) or [None]


def _identity(candidate: Candidate) -> tuple[str, bool]:
    return candidate["text"], not candidate["offered"]


def _support_verdicts(state: State) -> dict[Check, Verdict]:
    return {
        Check(c["sentence"], c["after"], tuple(c["passages"])): Verdict.model_validate(c["verdict"])
        for c in state.get("support", [])
    }


def _utility_verdicts(state: State) -> dict[tuple[str, bool, str | None], Verdict]:
    return {
        (check["draft"], check["direct"], check["part"]): Verdict.model_validate(check["verdict"])
        for check in state.get("utility", [])
    }
