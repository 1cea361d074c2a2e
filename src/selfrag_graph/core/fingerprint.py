"""A few kilobytes that tell how much of a set of documents has changed since.

Each line of text is hashed with its headings, and the lines with the lowest hashes for their length
are kept (priority sampling). So two fingerprints sample the same lines, however large the store.
"""

import base64
import hashlib
import heapq
import struct
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, field_validator

from selfrag_graph.base.filters import Filter, unbound
from selfrag_graph.base.passage import digest

TOLERATED = 0.1
"""A certificate or a mark lapses once this share of the text has changed."""

# Up to this many, the share is exact. Beyond, its standard error near a tenth is about a point.
_LINES, _DOCUMENTS = 1024, 256
_HASHES = 2**32

Sizes = dict[int, int]
"""The number of characters in each line or document, by its hash."""


class Fingerprint(BaseModel):
    """What a corpus held. None of the text can be read from it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    digest: str
    """Equal only for the same chunks, with the same ids and metadata."""
    characters: int
    lines: str
    documents: str

    @field_validator("lines", "documents")
    @classmethod
    def _check_sample(cls, sample: str) -> str:
        try:
            _unpacked(sample)
        except (ValueError, zlib.error, struct.error):
            raise ValueError("it is damaged: calibrate again") from None
        return sample

    @classmethod
    def of(cls, chunks: Iterable[tuple[str, str, str, str]]) -> Self:
        """Take each chunk's document id, metadata, headings and text."""
        lines: Sizes = {}
        documents: Counter[int] = Counter()
        copies: Counter[int] = Counter()
        whole = 0
        for id, metadata, headings, text in chunks:
            whole += int(digest(f"{id}\n{metadata}\n{headings}\n{text}"), 16)
            document = _hash(id)
            for line in filter(None, (" ".join(each.split()) for each in text.split("\n"))):
                copies[key := _hash(f"{headings}\n{line}")] += 1
                lines[key if copies[key] == 1 else _hash(f"{key} {copies[key]}")] = len(line)
                documents[document] += len(line)
        return cls(
            digest=f"{whole:x}",
            characters=documents.total(),
            lines=_packed(heapq.nsmallest(_LINES, lines.items(), key=_priority)),
            documents=_packed(heapq.nsmallest(_DOCUMENTS, documents.items())),
        )

    @lru_cache(maxsize=256)  # noqa: B019
    def changed(self, now: "Fingerprint") -> float:
        """The share of this text that has changed, gone or been added. It is at most 1.

        An edited line counts once, and a renamed file not at all.
        """
        if not self.characters:
            return float(bool(now.characters))
        before, after, limit = _comparable(self.lines, now.lines, _LINES, _priority)
        weights = {key: max(size, 1 / limit) for key, size in before.items()}
        lost = sum(weight for key, weight in weights.items() if key not in after)
        gone = self.characters * lost / (sum(weights.values()) or 1)
        new = max(0.0, now.characters - self.characters + gone)
        # New text stands in for what has gone, except so far as its document has grown.
        before, after, limit = _comparable(self.documents, now.documents, _DOCUMENTS, _place)
        grown = sum(max(0, size - before.get(key, 0)) for key, size in after.items())
        added = min(new, grown / min(limit, 1))
        return round(min(1.0, max(new, gone + added) / self.characters), 4)


def fingerprint_of(retriever: Any, filter: Filter | None = None) -> Fingerprint | None:
    """The text that a corpus's retriever can find under a filter. None for any other retriever."""
    retriever, filter = unbound(retriever, filter)
    found = retriever.fingerprint(filter) if hasattr(retriever, "fingerprint") else None
    return found if isinstance(found, Fingerprint) else None


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=4).digest())


def _place(item: tuple[int, int]) -> float:
    """A hash as a number from 0 to 1."""
    return (item[0] + 1) / _HASHES


def _priority(item: tuple[int, int]) -> float:
    return _place(item) / item[1]


def _comparable(
    one: str, other: str, most: int, rank: Callable[[tuple[int, int]], float]
) -> tuple[Sizes, Sizes, float]:
    """Cut two samples at the rank up to which both are complete, and return that rank too."""
    samples = [_unpacked(one), _unpacked(other)]
    limit = min((rank(each[-1]) for each in samples if len(each) == most), default=float("inf"))
    before, after = (dict(item for item in each if rank(item) < limit) for each in samples)
    return before, after, limit


def _packed(sample: list[tuple[int, int]]) -> str:
    data = b"".join(struct.pack("<II", *item) for item in sample)
    return base64.b64encode(zlib.compress(data)).decode()


@lru_cache(maxsize=32)
def _unpacked(sample: str) -> list[tuple[int, int]]:
    return list(struct.iter_unpack("<II", zlib.decompress(base64.b64decode(sample))))
