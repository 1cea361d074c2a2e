"""Take text from a stored document: a hit with the rest of its section, a section, or all of it."""

import re
from bisect import bisect
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

from langchain_core.documents import Document

from selfrag_graph.base.passage import CHUNK, file_name, subject
from selfrag_graph.corpus.chunking import MAX_CHARS
from selfrag_graph.corpus.records import GAPS, Chunk, Version
from selfrag_graph.corpus.table_rows import rows_shown
from selfrag_graph.text.markup import readable

NEIGHBOURS = 3
"""A short section has at most this many chunks, so a hit needs that many on each side."""
# It is also at most this many times as long as a chunk may be.
_SHORT = 2.2
_STUB_WORDS = 6


class Found(NamedTuple):
    """A chunk that a search found."""

    version: Version
    """Its document, which may have only the chunk's neighbours."""
    at: int
    score: float

    @property
    def chunk(self) -> Chunk:
        return self.version.chunks[self.at]

    @property
    def heading(self) -> str:
        """Its file's name, its title and its section."""
        entry, title = self.version.entry, self.version.metadata.get("title")
        names = [file_name(entry.source), subject(title, entry.id, entry.source)]
        return " > ".join(filter(None, [*names, self.chunk.section]))

    @property
    def is_stub(self) -> bool:
        """Whether it only names a topic: "## Refunds" does, and "## Up to 5 days" doesn't."""
        words = re.findall(r"\w+", readable(self.chunk.text))
        if len(words) > _STUB_WORDS or any(map(str.isdigit, words)):
            return False
        is_heading = re.fullmatch(r"(#+ .*\s*)+|.+\n[=-]+", self.chunk.text)
        return not words or bool(is_heading and set(words) <= set(re.findall(r"\w+", self.heading)))

    def hit(self, *, sections: bool) -> Document:
        """Return the chunk, or its whole section if that is short, and say what is left out."""
        version, at = self.version, self.at
        own, size = _own_section(version, at), version.entry.recipe.chunk_size or MAX_CHARS
        shown = range(at, at + 1)
        if sections and len(own) <= NEIGHBOURS and _length(version, own) <= _SHORT * size:
            shown = next(part for part in _unbroken(version, own) if at in part)
        notes = {} if _section(version, at) == shown else _cut(version, shown)
        return excerpt(version, shown, score=self.score, **notes)


def read_on(version: Version, held: range, whole: str, most_chars: int) -> list[Document]:
    """Return the "section" or "document" around some chunks, as one `Document` for each section.

    If that is too long, return as much as fits, from its start or else from the chunks held.
    """
    wanted = _section(version, held[0]) if whole == "section" else range(len(version.chunks))
    first = wanted[0] if _length(version, range(wanted[0], held.stop)) <= most_chars else held[0]
    ends = (n + 1 for n in wanted[::-1] if _length(version, range(first, n + 1)) <= most_chars)
    shown = range(first, max(next(ends, 0), held.stop))
    cuts = {shown.start, shown.stop} - {wanted.start, wanted.stop}
    return [
        excerpt(version, part, **_cut(version, part) if cuts & {part.start, part.stop} else {})
        for part in _unbroken(version, shown)
    ]


def excerpt(version: Version, part: range, **notes: Any) -> Document:
    """Return some consecutive chunks as one `Document`."""
    first, last = version.chunks[part[0]], version.chunks[part[-1]]
    place = {"start": first.start - len(first.header), "section": first.section, "score": 0.0}
    own = {CHUNK: place | ({"repeated": len(first.header)} if first.header else {}) | notes}
    paged = {} if first.page is None else {"page": first.page}
    text = first.text if first is last else text_of(version, first.start, last.end)
    return Document(first.header + text, id=version.entry.id, metadata=version.fields | paged | own)


def text_of(version: Version, start: int = 0, end: float = float("inf")) -> str:
    """Put the text between two chunks' ends together. What the store lacks becomes line ends."""
    pieces = [(chunk.start, chunk.text) for chunk in version.chunks]
    pieces += map(tuple, version.metadata.get(GAPS, []))
    text, reached = [], start
    for offset, piece in sorted(each for each in pieces if start <= each[0] < end):
        text += ["\n" * (offset - reached), piece]
        reached = offset + len(piece)
    return "".join(text)


def _length(version: Version, part: range) -> int:
    return version.chunks[part.stop - 1].end - version.chunks[part.start].start


def _unbroken(version: Version, part: range) -> list[range]:
    """Split chunks at each heading, and at each comment, which is for no reader's eyes."""
    chunks = version.chunks
    hidden = [start for start, gap in version.metadata.get(GAPS, []) if gap.strip()]
    starts = [
        n
        for n in part[1:]
        if chunks[n].section != chunks[n - 1].section
        or bisect(hidden, chunks[n - 1].start) < bisect(hidden, chunks[n].start)
    ]
    return [range(*ends) for ends in pairwise([part.start, *starts, part.stop])]


def _own_section(version: Version, at: int) -> range:
    chunks = version.chunks
    return _run(at, len(chunks), lambda n: chunks[n].section == chunks[at].section)


def _section(version: Version, at: int) -> range:
    """Find the chunks of a chunk's section, its subsections included."""
    chunks, name = version.chunks, version.chunks[at].section

    def belongs(n: int) -> bool:
        below = name and n > at and (chunks[n].section or "").startswith(f"{name} > ")
        return chunks[n].section == name or bool(below)

    return _run(at, len(chunks), belongs)


def _run(at: int, count: int, belongs: Callable[[int], bool]) -> range:
    """Extend from one position in both directions, as far as the positions belong."""
    first = next((n + 1 for n in range(at, -1, -1) if not belongs(n)), 0)
    return range(first, next((n for n in range(at, count) if not belongs(n)), count))


def _cut(version: Version, shown: range) -> dict[str, Any]:
    """Note that there is more than these chunks, and how many rows of a table that they cut."""
    chunks, section = version.chunks, _own_section(version, shown[0])
    cut = [chunks[n] for n in (shown.start, shown.stop) if n in section and chunks[n].header]
    rows = None
    if cut:
        origin = chunks[section[0]].start
        text = text_of(version, origin, chunks[section[-1]].end)
        part = range(chunks[shown[0]].start - origin, chunks[shown[-1]].end - origin)
        rows = rows_shown(text, cut[0].start - origin, cut[0].header.count("\n"), part)
    return {"continues": True} | ({"of_rows": rows} if rows else {})
