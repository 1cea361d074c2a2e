"""Asked for the latest, leave out older editions. A model that reads one can't know of another."""

import re

from selfrag_graph.base.passage import Passage

_ASKS = re.compile(r"\b(?:latest|newest|current(?:ly)?|most recent|up.to.date)\b", re.IGNORECASE)
_EDITION = re.compile(r"\b(?:19|20)\d\d(?:-\d\d){0,2}\b|(?<![\d.])\d+(?:\.\d+)+|(?<=\bv)\d+")


def latest(question: str, hits: list[Passage]) -> list[Passage]:
    """Of "Policy 2023 > Meals" and "Policy 2026 > Food", or of "2.6.1" and "2.8.6", the second."""
    if not _ASKS.search(question) or _EDITION.search(question):
        return hits
    older = _older([hit.label for hit in hits]) | _older([hit.heading for hit in hits])
    return [hit for at, hit in enumerate(hits) if at not in older]


def _older(headings: list[str]) -> set[int]:
    """Editions of one work differ only in numbers, down to the heading that is dated."""
    editions = {}
    for at, heading in enumerate(headings):
        if found := _EDITION.search(heading.replace("_", " ")):
            work = heading[: found.end()] + heading[found.end() :].partition(" > ")[0]
            editions[at] = re.sub(r"\d", "", work), [*map(int, re.split("[-.]", found[0]))]
    newest = dict(sorted(editions.values()))
    return {at for at, (work, number) in editions.items() if number < newest[work]}
