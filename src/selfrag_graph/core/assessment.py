"""What the verdicts so far say about each candidate. Pure functions of the state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from selfrag_graph.base.passage import Passage
from selfrag_graph.core import scoring
from selfrag_graph.core.claims import UNJUDGED, Claim, claims_of, verdicts_in
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Candidate, SearchMade, State, questions_to_rate
from selfrag_graph.roles import Segment, Verdict


@dataclass(frozen=True)
class Assessment:
    index: int
    """The candidate's position in the state."""
    text: str
    direct: bool
    claims: list[Claim]
    confidence: float
    """From its best rating, if it has several."""
    useful: bool
    answers: list[str]
    """The questions of `questions_to_rate` for which it is useful."""
    scores: dict[str, float]

    @property
    def failed(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.support != "full"]

    @property
    def backed(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.support == "full" and not claim.idle]

    def choice(self, choices: Sequence[str]) -> str | None:
        """The choice that it is, or that it gives above its reason."""
        opening = [choice for choice in choices if f"{self.text}\n\n".startswith(f"{choice}\n\n")]
        return max(opening, key=len, default=None)


def evidence_in(state: State) -> dict[str, Passage]:
    """The passages held, in order, by key."""
    return Passage.by_key(map(Passage.model_validate, state.get("evidence", [])))


def growing(state: State) -> bool:
    """Whether the beam search of a long answer is under way."""
    return any(path["step"] != "end" for path in state.get("beam", []))


def undrafted(state: State) -> list[Passage]:
    """The passages that no writer has seen."""
    seen = {key for candidate in state.get("candidates", []) for key in candidate["offered"]}
    return [passage for key, passage in evidence_in(state).items() if key not in seen]


def draftable(state: State) -> list[Passage]:
    """The passages that no writer has seen, and that no grader has turned down."""
    return [passage for passage in undrafted(state) if is_admitted(passage)]


def is_admitted(passage: Passage) -> bool:
    return passage.grade in ("relevant", "partial") or passage.relevance is None


def is_held(draft: Candidate, held: Mapping[str, Passage]) -> bool:
    """A draft goes with its passages, should a user's node drop one."""
    return all(key in held for key in draft["offered"])


def helped(search: SearchMade, held: Mapping[str, Passage]) -> bool:
    """Whether a round brought a passage that a grader found of use."""
    new = [held[key] for key in search.get("keys", []) if key in held]
    return any(passage.grade in ("relevant", "partial") for passage in new)


def question_back(state: State) -> str | None:
    """What a writer would ask the user, having found that the question means several things."""
    return next(filter(None, (c.get("question_back") for c in state.get("candidates", []))), None)


def unrated(state: State) -> list[tuple[Candidate, str | None]]:
    """The distinct drafts that have no utility verdict yet, each with a question to rate it on."""
    done = _utility_verdicts(state)
    held, written = evidence_in(state), [c for c in state.get("candidates", []) if c["text"]]
    drafts = {_identity(c): c for c in reversed(written) if is_held(c, held)}
    return [
        (draft, question)
        for identity, draft in reversed(drafts.items())
        for question in _questions(state, draft)
        if (*identity, question) not in done
    ]


def assess(
    state: State, policy: Policy, among: Sequence[Candidate] | None = None
) -> list[Assessment]:
    """The candidates that say something, best score first.

    Scores are means over the sentences, so that long and short drafts compete fairly.
    """
    held = evidence_in(state)
    checks, ratings = verdicts_in(state.get("support", [])), _utility_verdicts(state)
    assessments = []
    for index, candidate in enumerate(state.get("candidates", []) if among is None else among):
        if not is_held(candidate, held):
            continue
        direct = not candidate["offered"]
        claims = claims_of(candidate, held, checks, policy)
        if not (candidate["text"] if direct else claims):
            continue
        rated = {
            question: ratings.get((*_identity(candidate), question), UNJUDGED)
            for question in _questions(state, candidate)
        }
        passed = [asked for asked, rating in rated.items() if scoring.is_useful(rating, policy)]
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
        answers = [question for question in passed if question]
        assessments.append(
            Assessment(index, candidate["text"], direct, claims, sure, useful, answers, scores)
        )
    return sorted(assessments, key=lambda assessment: -assessment.scores["score"])


def segments_of(path: Candidate, state: State, policy: Policy) -> list[Segment]:
    """What a path of the beam has said so far, as a role is shown it."""
    return [claim.as_segment() for each in assess(state, policy, [path]) for claim in each.claims]


def _questions(state: State, candidate: Candidate) -> Sequence[str | None]:
    """A direct reply is rated once, on the whole message."""
    return questions_to_rate(state) if candidate["offered"] else [None]


def _identity(candidate: Candidate) -> tuple[str, bool]:
    return candidate["text"], not candidate["offered"]


def _utility_verdicts(state: State) -> dict[tuple[str, bool, str | None], Verdict]:
    return {
        (check["draft"], check["direct"], check["part"]): Verdict.model_validate(check["verdict"])
        for check in state.get("utility", [])
    }
