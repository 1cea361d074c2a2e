"""A document, on its way from a file to the store."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from selfrag_graph.base.passage import digest

__all__ = ["Chunk", "Content", "Entry", "Record", "Version"]


class Content(NamedTuple):
    """What a reader finds in a file: all of it, or one of its rows."""

    text: str
    metadata: dict[str, Any]
    row: int | None = None
    id: str | None = None


class Entry(NamedTuple):
    """What a store knows of a document without reading it."""

    key: str
    """What a later version replaces. Two folders may each have a file with the same id."""
    id: str
    source: str | None
    fingerprint: str
    """Of everything but its source, so that a document is still known after a move."""
    file: str | None
    """The absolute path that it was read from."""
    root: str | None
    """The absolute path that was added: that file, or a folder above it. Links are kept."""


@dataclass(frozen=True)
class Record:
    """A document as read."""

    key: str
    id: str
    text: str
    metadata: dict[str, Any]
    file: str | None = None
    root: str | None = None
    paged: bool = False
    """Whether a form feed ends each page of the text."""

    @cached_property
    def entry(self) -> Entry:
        content = json.dumps([self.id, self.text, self.metadata | {"source": None}], sort_keys=True)
        source = None if (named := self.metadata.get("source")) is None else str(named)
        return Entry(self.key, self.id, source, digest(content), self.file, self.root)


class Chunk(NamedTuple):
    text: str
    start: int
    section: str | None = None
    header: str = ""
    """The header of the table that it begins in the middle of."""
    page: int | None = None

    def under(self, title: str | None) -> str:
        """The text with its title and headings, as it is embedded and ranked."""
        return "\n".join(filter(None, [title, self.section, self.header + self.text]))


class Version(NamedTuple):
    """A document, ready to be stored."""

    entry: Entry
    metadata: dict[str, Any]
    chunks: list[Chunk]

    def embeddable(self) -> list[tuple[str, str]]:
        """For each chunk, its vector's id and what to embed.

        The id is by content, and a file's name is left out, so that neither unchanged text nor a
        renamed file is embedded again.
        """
        title = None if (given := self.metadata.get("title")) is None else str(given)
        return [(digest(text), text) for text in (chunk.under(title) for chunk in self.chunks)]
