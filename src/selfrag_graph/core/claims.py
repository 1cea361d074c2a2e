"""A draft's sentences: what each is checked against, and what the verdicts say of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from selfrag_graph.base.passage import Passage
from selfrag_graph.core import scoring
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Citation, Sentence
from selfrag_graph.core.state import Candidate
from selfrag_graph.errors import InputError
from selfrag_graph.roles import Draft, Segment, Verdict
from selfrag_graph.text.quotes import find_quote
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.words import covering

UNJUDGED = Verdict(source="unreadable")

_MAX_TOGETHER = 3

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
            citations=[_cite(passage, text, question) for passage in self.backers],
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
        "revises": None,
    }


def checks_of(candidate: Candidate, held: Evidence) -> list[tuple[Span, list[Check]]]:
    """Each sentence is checked against each passage that it cites, and against them together."""
    spans = split_sentences(candidate["text"]) if candidate["offered"] else []
    found = []
    for at, span in enumerate(spans):
        cited = candidate["cites"].get(span.text)
        keys = cited or candidate["used"]
        together = keys
        if len(keys) > _MAX_TOGETHER or not cited:
            texts = [f"{held[key].heading} {held[key].text}" for key in keys]
            together = [keys[i] for i in covering(span.text, texts, _MAX_TOGETHER)]
        groups = [*((key,) for key in keys), *([tuple(together)] if len(together) > 1 else [])]
        after = " ".join(earlier.text for earlier in spans[:at])
        found.append((span, [Check(span.text, after, group) for group in groups]))
    return found


def claims_of(
    candidate: Candidate,
    held: Evidence,
    verdicts: Mapping[Check, Verdict],
    policy: Policy,
) -> list[Claim]:
    """Give each sentence the best of its verdicts, and the fewest passages that earned it."""

    def claim(span: Span, checks: list[Check]) -> Claim:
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
        return Claim(span, said[best], labels[best], [] if labels[best] == "none" else backers)

    return [claim(span, checks) for span, checks in checks_of(candidate, held)]


def _cite(passage: Passage, sentence: str, question: str) -> Citation:
    start, end = find_quote(sentence, passage.text, question, passage.repeated)
    page, url = passage.metadata.get("page"), passage.metadata.get("url")
    if isinstance(page, int):  # the page on which the passage begins; a form feed ends each
        page += passage.text.count("\f", 0, start)
    return Citation(
        id=passage.id,
        source=passage.source,
        title=passage.title,
        quote=passage.text[start:end],
        start=passage.start + start,
        end=passage.start + end,
        page=page if isinstance(page, int | str) else None,
        url=url if isinstance(url, str) else None,
    )
