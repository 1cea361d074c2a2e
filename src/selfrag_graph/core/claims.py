"""A draft's sentences: what each is checked against, and what the verdicts say of it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from selfrag_graph.base.passage import Passage
from selfrag_graph.core import scoring
from selfrag_graph.core.citation import cite
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Sentence
from selfrag_graph.core.state import Candidate, SupportCheck
from selfrag_graph.errors import InputError
from selfrag_graph.roles import Draft, Segment, Verdict
from selfrag_graph.roles.messages import JointCheck
from selfrag_graph.text.quotes import around, find_quote
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.tables import header_of
from selfrag_graph.text.words import covering, terms

UNJUDGED = Verdict(source="unreadable")

_HEADER = Verdict.by_rule("full", "the header of a table")
_MAX_TOGETHER = 3
_MOST_OTHERS = 8

Evidence = Mapping[str, Passage]


class Check(NamedTuple):
    """One question for the support judge. Its verdict is stored under this."""

    sentence: str
    after: str
    """The sentences before it."""
    passages: tuple[str, ...]


@dataclass(frozen=True)
class Claim:
    """A sentence of a draft, with the best verdict among its checks."""

    span: Span
    verdict: Verdict
    support: scoring.Support
    backers: list[Passage]
    """The passages to cite. Empty for a sentence that is unsupported, or that claims nothing."""

    @property
    def idle(self) -> bool:
        """It claims nothing, so it neither raises nor lowers a score."""
        return self.support == "full" and not self.backers

    @property
    def removable(self) -> bool:
        """A step, a row or a piece of code can't go without changing what the rest means."""
        return self.support != "full" and self.span.kind in ("prose", "heading")

    def as_sentence(self, question: str) -> Sentence:
        text = self.span.text
        return Sentence(
            text=text,
            support=self.support,
            citations=[
                cite(passage, start, end)
                for backer in self.backers
                for passage in [backer, *_named_copies(backer, text)]
                for start, end in _quoted(passage, self.verdict)
                or [find_quote(text, passage.text, question, passage.repeated)]
            ],
            derived=(self.backers and self.verdict.derived) or [],
        )

    def as_segment(self) -> Segment:
        return Segment(text=self.span.text, passages=self.backers, support=self.support)


def candidate_from(draft: Draft, offered: list[Passage]) -> Candidate:
    """Turn a draft, which names passages by position, into a candidate, which names them by key."""

    def keys(positions: list[int]) -> list[str]:
        if not all(0 <= position < len(offered) for position in positions):
            raise InputError(
                f"the writer cites the positions {positions} of {len(offered)} passages: "
                "count from 0"
            )
        return [offered[position].key for position in positions]

    everything = [passage.key for passage in offered]
    return {
        "text": draft.text.strip(),
        "offered": everything,
        "used": keys(draft.used or []) or everything,
        "cites": {sentence: keys(positions) for sentence, positions in draft.cites.items()},
        "logprob": draft.logprob,
        "finished": draft.finished,
        "conflict": draft.conflict,
        "contradicts": draft.contradicts or {},
        "incomplete": bool(draft.incomplete),
        "question_back": draft.question_back,
        "revises": None,
    }


def cited_by(candidate: Candidate) -> list[str]:
    """The passages that a draft's sentences cite. If none cites any, all that it may have used."""
    cited = {key for keys in candidate["cites"].values() for key in keys}
    return [key for key in candidate["offered"] if key in cited] or candidate["used"]


def checks_of(
    candidate: Candidate, held: Evidence, verdicts: Mapping[Check, Verdict]
) -> list[tuple[Span, list[Check]]]:
    """List each sentence's checks. Further ones are added once its first have left it open."""
    spans = split_sentences(candidate["text"]) if candidate["offered"] else []
    found = []
    for at, span in enumerate(spans):
        after = " ".join(earlier.text for earlier in spans[:at])
        # A table's header claims nothing alone. Each row is checked with the header before it.
        following = spans[at + 1 : at + 2] if span.kind == "row" else []
        header = any(header_of(row, spans) is span for row in following)
        checks = [Check(span.text, after, keys) for keys in _first_groups(span, candidate, held)]
        said = [verdicts.get(check, UNJUDGED) for check in checks]
        checks += [Check(span.text, after, k) for k in _further_groups(span, candidate, held, said)]
        found.append((span, [] if header else [*dict.fromkeys(checks)]))
    return found


def _first_groups(span: Span, candidate: Candidate, held: Evidence) -> list[tuple[str, ...]]:
    """The passages that it cites. An uncited "Yes." rests on what the other sentences cite."""
    if together := candidate.get("together"):
        return [tuple(together)]
    if candidate["cites"] and not candidate["cites"].get(span.text):
        return [tuple(cited_by(candidate))]
    return _each_and_together(span, candidate, held)


def _further_groups(
    span: Span, candidate: Candidate, held: Evidence, said: list[Verdict]
) -> list[tuple[str, ...]]:
    """Find the source of an uncited claim, and give a failed one the writer's other passages.

    "A ranked higher [1]." also rests on the passage that has B's rank.
    """
    if not all(verdict.probabilities for verdict in said) or all(v.no_claim for v in said):
        return []
    cited = candidate.get("together") or candidate["cites"].get(span.text)
    if not cited:
        return _each_and_together(span, candidate, held)
    others = [key for key in [*cited_by(candidate), *candidate["used"]] if key not in cited]
    if not others or any(verdict.p("full") >= 0.5 for verdict in said):
        return []
    return [(*cited, *[*dict.fromkeys(others)][: max(_MAX_TOGETHER - len(cited), 1)])]


def _each_and_together(span: Span, candidate: Candidate, held: Evidence) -> list[tuple[str, ...]]:
    cited = candidate["cites"].get(span.text)
    together = keys = cited or candidate["used"]
    if len(keys) > _MAX_TOGETHER or not cited:
        texts = [f"{held[key].heading} {held[key].text}" for key in keys]
        together = [keys[i] for i in covering(span.text, texts, _MAX_TOGETHER)]
    return [*((key,) for key in keys), *([tuple(together)] if len(together) > 1 else [])]


def claims_of(
    candidate: Candidate,
    held: Evidence,
    verdicts: Mapping[Check, Verdict],
    policy: Policy,
) -> list[Claim]:
    """Give each sentence the best of its verdicts, and the fewest passages that earned it."""

    def claim(span: Span, checks: list[Check]) -> Claim:
        if not checks:
            return Claim(span, _HEADER, "full", [])
        said = {check: verdicts.get(check, UNJUDGED) for check in checks}
        labels = {check: scoring.support_of(verdict, policy) for check, verdict in said.items()}
        # One verdict that finds a claim outweighs any that find none.
        if not (claiming := [c for c in checks if not (said[c].no_claim and labels[c] == "full")]):
            return Claim(span, said[checks[0]], "full", [])

        def merit(check: Check) -> tuple[int, int, float]:
            rank = scoring.SUPPORTS.index(labels[check])
            return rank, -len(check.passages), scoring.support(said[check])

        best = max(claiming, key=merit)
        equals = [check for check in claiming if merit(check)[:2] == merit(best)[:2]]
        backers = [held[key] for check in equals for key in check.passages]
        if len(equals) == 1:
            backers = [p for p in backers if _quoted(p, said[best])] or backers
        return Claim(span, said[best], labels[best], [] if labels[best] == "none" else backers)

    return [claim(span, checks) for span, checks in checks_of(candidate, held, verdicts)]


def _named_copies(passage: Passage, sentence: str) -> list[Passage]:
    """The other documents with this text that the sentence speaks of."""
    return [c for c in passage.copies if (terms(c.name) - terms(passage.name)) & terms(sentence)]


def _quoted(passage: Passage, verdict: Verdict) -> list[tuple[int, int]]:
    return around(verdict.quotes or [], passage.text, passage.repeated)


def checks_given(draft: Candidate, held: Evidence, said: JointCheck) -> list[SupportCheck]:
    """The verdicts of one call on all of a draft's sentences, less those in doubt."""
    pairs = zip(checks_of(draft, held, {}), said.support, strict=False)
    return [
        stored(checks[0], verdict, held) for (_, checks), verdict in pairs if checks and verdict
    ]


def others_than(keys: Collection[str], held: Evidence) -> list[Passage]:
    return [passage for key, passage in held.items() if key not in keys][:_MOST_OTHERS]


def stored(check: Check, verdict: Verdict, held: Evidence) -> SupportCheck:
    return SupportCheck(
        sentence=check.sentence,
        after=check.after,
        passages=list(check.passages),
        ids=[held[key].id for key in check.passages],
        verdict=verdict.record(),
    )


def verdicts_in(checks: Iterable[SupportCheck]) -> Mapping[Check, Verdict]:
    return {check_of(check): Verdict.model_validate(check["verdict"]) for check in checks}


def check_of(stored: SupportCheck) -> Check:
    return Check(stored["sentence"], stored["after"], tuple(stored["passages"]))
