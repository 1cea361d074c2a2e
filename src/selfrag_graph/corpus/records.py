"""The forms of a document: a reader's `Content`, then a `Record`, then a stored `Version`."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from selfrag_graph.base.passage import digest, file_name, subject
from selfrag_graph.text.markup import readable
from selfrag_graph.text.words import index_words

AS_TEXT = "text"
DERIVED = ("source", "title", "url")
"""The fields that follow from a file's path or heading."""
GAPS = "selfrag_gaps"
"""The field that a store adds to a document's metadata, for the text between its chunks."""
MARK = "root:"
"""Begins the key of an entry that is no document: it keeps an emptied subfolder's recipe."""


class Content(NamedTuple):
    """What a reader finds in a file: all of it, or one of its rows."""

    text: str
    metadata: dict[str, Any]
    row: int | None = None
    id: str | None = None
    paged: bool = False
    """Whether a form feed ends each page of the text."""


class Recipe(NamedTuple):
    """How a document was read, cut and labelled. The next sync does the same."""

    reader: str | None = None
    """`AS_TEXT`, or a digest of the user's own function."""
    chunk_size: int | None = None
    metadata: dict[str, Any] | None = None
    """What calls of `add` gave it. None in a store from before version 0.3."""
    url: str | None = None
    """The template of its address."""

    def stamped(self, fingerprint: str) -> str:
        """Append the recipe to a fingerprint, with which every kind of store keeps it."""
        return f"{fingerprint} {json.dumps(self, sort_keys=True)}"


class Entry(NamedTuple):
    """A document's row in the catalog, without its text or metadata."""

    key: str
    """Unique in a store, unlike `id`: two folders may each have a file with the same id."""
    id: str
    source: str | None
    fingerprint: str
    """A digest of the id, text and metadata. It leaves out `source`, which a move changes.

    Any `Recipe` follows it, after a space.
    """
    file: str | None
    """The absolute path that it was read from."""
    root: str | None
    """The absolute path that was added: that file, or a folder above it. Links are kept."""

    @property
    def recipe(self) -> Recipe:
        return Recipe(*json.loads(self.fingerprint.partition(" ")[2] or "[]"))

    @property
    def digest(self) -> str:
        return self.fingerprint.partition(" ")[0]

    @property
    def content(self) -> tuple[object, ...]:
        """All but who gave its metadata, which a store may learn without a change to it."""
        return self._replace(fingerprint=self.digest), self.recipe.reader, self.recipe.chunk_size


@dataclass(frozen=True)
class Record:
    """A document that has been read, and not yet chunked."""

    key: str
    id: str
    text: str
    metadata: dict[str, Any]
    file: str | None = None
    root: str | None = None
    paged: bool = False
    """Whether a form feed ends each page of the text."""
    recipe: Recipe = field(default_factory=Recipe)

    @property
    def given(self) -> dict[str, Any]:
        return self.recipe.metadata or {}

    @cached_property
    def entry(self) -> Entry:
        content = json.dumps([self.id, self.text, self.metadata | {"source": None}], sort_keys=True)
        source = None if (named := self.metadata.get("source")) is None else str(named)
        fingerprint = self.recipe.stamped(digest(content))
        return Entry(self.key, self.id, source, fingerprint, self.file, self.root)


class Chunk(NamedTuple):
    text: str
    start: int
    section: str | None = None
    header: str = ""
    """The table's header, if the chunk begins in the middle of a table."""
    page: int | None = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def with_headings(self, title: str | None) -> str:
        """Put the title and headings before the text. This is what is embedded and ranked."""
        return "\n".join(filter(None, [title, self.section, readable(self.header + self.text)]))


class Version(NamedTuple):
    """A document, ready to be stored."""

    entry: Entry
    metadata: dict[str, Any]
    chunks: list[Chunk]

    @property
    def fields(self) -> dict[str, Any]:
        """Its metadata, as users see it."""
        return fields_in(self.metadata)

    @property
    def text_digest(self) -> str:
        """A digest that ignores spaces and where the chunks were cut. Empty if it has no text."""
        text = "".join("".join(chunk.text.split()) for chunk in self.chunks)
        return text and digest(text)

    def embeddable(self) -> list[tuple[str, str]]:
        """Return each chunk's vector id and the text to embed.

        The id is a digest of that text, without the file's name, so neither unchanged text nor a
        renamed file is embedded again.
        """
        title = None if (given := self.metadata.get("title")) is None else str(given)
        texts = [chunk.with_headings(title) for chunk in self.chunks]
        return [(digest(text), text) for text in texts]

    def indexed(self) -> list[tuple[Chunk, str, str]]:
        """Return each chunk with its vector id and its keywords, which include its file's name."""
        title = subject(self.metadata.get("title"), self.entry.id, self.entry.source)
        name = file_name(self.entry.source)
        return [
            (chunk, id, " ".join(index_words(f"{name} {chunk.with_headings(title)}")))
            for chunk, (id, _) in zip(self.chunks, self.embeddable(), strict=True)
        ]


def fields_in(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stored.items() if name != GAPS}
