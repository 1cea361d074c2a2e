"""Passages that answer a question only together, because one names what the other is about.

"Where was the director of Jaws born?" matches the page on the film. The page on the director
shares hardly a word with it, and matters only once "Jaws was directed by Spielberg" leads there.
"""

import re
from collections.abc import Iterable, Iterator

from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Segment
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import names, terms

__all__ = ["lead_to", "with_leads"]

_QUALIFIER = re.compile(r"\s*[(,:].*")
_MIN_GAIN = 2
_FOLLOWED = 2


def lead_to(passage: Passage, others: Iterable[Passage], question: str) -> Segment | None:
    """The sentence of another document that best supplies what this one lacks of the question."""
    return max(_leads(passage, others, question), key=lambda lead: lead[0], default=(0, None))[1]


def with_leads(hits: list[Passage], question: str, k: int) -> list[Passage]:
    """`k` of the hits. A few that the best ones lead to take the place of the last."""
    best, rest = hits[:_FOLLOWED], hits[_FOLLOWED:]
    led_to = [passage for passage in rest if lead_to(passage, best, question)][:_FOLLOWED]
    kept = Passage.distinct([*best, *led_to, *rest])[:k]
    return [passage for passage in hits if passage in kept]


def _leads(
    passage: Passage, others: Iterable[Passage], question: str
) -> Iterator[tuple[int, Segment]]:
    asked, name = terms(question), _name(passage)
    lacking = asked - terms(f"{passage.heading} {passage.text}")
    for other in others if name else ():
        if name <= _name(other) or other.id == passage.id:
            continue
        compared = bool(_name(other) & lacking) and name | _name(other) <= asked
        for span in split_sentences(other.text) if compared or name <= terms(other.text) else ():
            said = terms(f"{other.heading} {span.text}")
            names_it = name <= terms(span.text) and name & names(span.text)
            if span.kind == "prose" and (
                compared or (names_it and len(said & lacking) >= _MIN_GAIN)
            ):
                yield len(said & asked), Segment(text=span.text, passages=[other])


def _name(passage: Passage) -> frozenset[str]:
    """The terms of its title, without what only tells it from a namesake: "Jaws (film)"."""
    return terms(_QUALIFIER.sub("", passage.title or ""))
