"""Take text from a stored document: a hit with the rest of its section, a section, or all of it."""

import re
from collections.abc import Callable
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

    def hit(self) -> Document:
        """Return the chunk, or its whole section if that is short, and say what is left out."""
        version, chunks = self.version, self.version.chunks
        own = _run(self.at, len(chunks), lambda n: chunks[n].section == self.chunk.section)
        shown, size = range(self.at, self.at + 1), version.entry.recipe.chunk_size or MAX_CHARS
        if len(own) <= NEIGHBOURS and chunks[own[-1]].end - chunks[own[0]].start <= _SHORT * size:
            # A comment between two chunks is for no reader's eyes, so a hit doesn't cross it.
            hidden = [start for start, gap in version.metadata.get(GAPS, []) if gap.strip()]
            side = [sum(start < chunk.start for start in hidden) for chunk in chunks]
            shown = _run(self.at, len(chunks), lambda n: n in own and side[n] == side[self.at])
        notes: dict[str, Any] = {"score": self.score}
        if section_around(version, self.at) != shown:
            notes["continues"] = True
            if rows := _rows(version, own, shown):
                notes["of_rows"] = rows
        return excerpt(version, shown, **notes)


def excerpt(version: Version, part: range, **notes: Any) -> Document:
    """Return some consecutive chunks as one `Document`."""
    first, last = version.chunks[part[0]], version.chunks[part[-1]]
    place = {"start": first.start - len(first.header), "section": first.section, "score": 0.0}
    own = {CHUNK: place | ({"repeated": len(first.header)} if first.header else {}) | notes}
    paged = {} if first.page is None else {"page": first.page}
    text = first.text if first is last else text_of(version, first.start, last.end)
    return Document(first.header + text, id=version.entry.id, metadata=version.fields | paged | own)


def each_chunk(version: Version, part: range | None = None) -> list[Document]:
    return [excerpt(version, range(n, n + 1)) for n in part or range(len(version.chunks))]


def text_of(version: Version, start: int = 0, end: float = float("inf")) -> str:
    """Put the text between two chunks' ends together. What the store lacks becomes line ends."""
    pieces = [(chunk.start, chunk.text) for chunk in version.chunks]
    pieces += map(tuple, version.metadata.get(GAPS, []))
    text, reached = [], start
    for offset, piece in sorted(each for each in pieces if start <= each[0] < end):
        text += ["\n" * (offset - reached), piece]
        reached = offset + len(piece)
    return "".join(text)


def section_around(version: Version, at: int) -> range:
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


def _rows(version: Version, section: range, shown: range) -> list[int] | None:
    """Count the rows shown of a table that is cut at either end of a hit, and all of its rows."""
    chunks = version.chunks
    cut = [chunks[n] for n in (shown.start, shown.stop) if n in section and chunks[n].header]
    if not cut:
        return None
    origin = chunks[section[0]].start
    text = text_of(version, origin, chunks[section[-1]].end)
    part = range(chunks[shown[0]].start - origin, chunks[shown[-1]].end - origin)
    return rows_shown(text, cut[0].start - origin, cut[0].header.count("\n"), part)
