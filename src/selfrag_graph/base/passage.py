"""A piece of evidence, and how it is taken from a LangChain document."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from operator import not_
from pathlib import PurePosixPath
from typing import Any, Literal, Self

from langchain_core.documents import Document
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic_core import to_json

Grade = Literal["relevant", "partial", "irrelevant"]

CHUNK = "selfrag_chunk"
"""The metadata key under which a corpus gives a chunk's `start`, `section`, `repeated`, `score`."""


class Passage(BaseModel):
    """Text that an answer may cite."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    id: str = ""
    """The id of its document. Without one, a digest of the text."""
    text: str
    title: str | None = None
    source: str | None = None
    section: str | None = None
    """The headings above it, where its document has them."""
    start: int = 0
    """Add this to an offset in `text` to get the offset in the document.

    That doesn't hold within a `repeated` header.
    """
    repeated: int = 0
    """How many characters at its head repeat a table's header from further up. Never quoted."""
    continues: bool = Field(default=False, exclude_if=not_)
    """Whether its section has more text than this. Only a corpus can tell."""
    of_rows: list[int] | None = Field(default=None, exclude_if=not_)
    """For part of a table: how many rows it has, and how many the table has."""
    copies: list["Passage"] = Field(default_factory=list, exclude_if=not_)
    """The same text in other documents."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    origin: Literal["caller", "retriever", "fallback"] | None = None
    """How a graph came to hold it."""
    grade: Grade | None = None
    """None before grading, and when the grader's verdict could not be read."""
    relevance: float | None = None
    """The grader's score, from 0 to 1. None before grading."""

    @model_validator(mode="before")
    @classmethod
    def _accept_text_and_documents(cls, data: Any) -> Any:
        if isinstance(data, str):
            data = {"text": data}
        elif isinstance(data, Document):
            data = _fields_of(data)
        if isinstance(data, Mapping) and data.get("id") in (None, ""):
            data = {**data, "id": digest(str(data.get("text")))}
        return data

    @field_validator("metadata", mode="after")
    @classmethod
    def _make_plain(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        return metadata and plain_json(metadata)

    @property
    def key(self) -> str:
        """Equal for copies: the same headings and text, but for case, spacing and punctuation."""
        return _key(f"{self.title or ''} {self.section or ''} {self.text}")

    @property
    def heading(self) -> str:
        """What the passage is about: its title, or else its file's name, and its section."""
        return " > ".join(filter(None, [subject(self.title, self.id, self.source), self.section]))

    @property
    def label(self) -> str:
        """What a model is told of it: its file's name, if it has one, and its `heading`."""
        return " > ".join(filter(None, [file_name(self.source), self.heading]))

    @property
    def name(self) -> str:
        """What tells its document from others with the same title."""
        return document_name(self.id, self.source)

    def with_copies(self, more: list["Passage"]) -> Self:
        """Add those that come from other documents."""
        copies = {(each.id, each.source): each for each in [*more, *self.copies]}
        copies.pop((self.id, self.source), None)
        flat = [copies[at].model_copy(update={"copies": []}) for at in sorted(copies, key=str)]
        return self.model_copy(update={"copies": flat})

    @classmethod
    def distinct(cls, passages: Iterable[Self]) -> list[Self]:
        """The passages in order, without blank ones. Each takes in its later copies."""
        return list(cls.by_key(passages).values())

    @classmethod
    def by_key(cls, passages: Iterable[Self]) -> dict[str, Self]:
        first: dict[str, Self] = {}
        for passage in passages:
            if not passage.text.strip():
                continue
            kept = first.setdefault(key := passage.key, passage)
            if kept is not passage:
                first[key] = kept.with_copies([passage, *passage.copies])
        return first


def file_name(source: str | None) -> str:
    """`docs/rfc-0043.md` gives `rfc-0043.md`, and a source that is no file gives ""."""
    path = PurePosixPath((source or "").partition("?")[0])  # an address may have a key after that
    return path.name if path.suffix else ""


def document_name(id: str, source: str | None) -> str:
    """Name a document for a person: `refunds.md` for a UUID, and `faq.csv (q7)` for the id `q7`."""
    name = file_name(source) or (source or "").partition("?")[0]
    if name in id:
        return id
    return name if re.fullmatch(r"(?i)[\da-f-]{16,}", id) else f"{name} ({id})"


def subject(title: object, id: str, source: object) -> str | None:
    """A document's title. A file that has none is about what its name says."""
    if title is None and str(source).endswith(id):
        return re.sub(r"[-_]", " ", PurePosixPath(id).stem)
    return None if title is None else str(title)


@lru_cache(maxsize=1024)
def _key(whole: str) -> str:
    plain = " ".join(re.sub(r"[.,;:!]+(?=\s|$)", "", whole).split())
    units = re.findall(r"\d ?([A-Za-z]{2})\b", plain)  # 5 mW is not 5 MW
    return digest(f"{plain.casefold()} {units}")


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def plain_json(metadata: Mapping[Any, Any]) -> dict[str, Any]:
    """Metadata that any checkpointer stores: NumPy values, dates and paths become JSON's types."""
    encoded = to_json(
        dict(metadata),
        inf_nan_mode="null",
        bytes_mode="base64",
        fallback=lambda value: value.tolist() if hasattr(value, "tolist") else str(value),
    )
    return dict(json.loads(encoded))


def _fields_of(document: Document) -> dict[str, Any]:
    metadata = plain_json(document.metadata)
    chunk = metadata.pop(CHUNK, {})

    def text_at(key: str) -> str | None:
        return None if metadata.get(key) is None else str(metadata[key])

    return {
        "id": document.id or text_at("id") or text_at("source"),
        "text": document.page_content,
        "title": text_at("title"),
        "source": text_at("source") or text_at("url"),
        "section": chunk.get("section"),
        "start": chunk.get("start", 0),
        "repeated": chunk.get("repeated", 0),
        "continues": chunk.get("continues", False),
        "of_rows": chunk.get("of_rows"),
        "metadata": metadata,
    }
