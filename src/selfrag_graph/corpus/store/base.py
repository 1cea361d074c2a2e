"""What every store does: keep documents, and search them by vector and by keyword."""

import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from itertools import islice
from typing import NamedTuple

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.passage import file_name
from selfrag_graph.corpus.excerpts import Found
from selfrag_graph.corpus.records import Version
from selfrag_graph.corpus.store.tables import Tables, Vector
from selfrag_graph.errors import InputError, StoreError


class Change(NamedTuple):
    """One write. Each of its documents is stored whole or not at all."""

    versions: list[Version]
    removed: list[str]
    vectors: dict[str, Vector]
    """For every chunk of the versions."""
    embedder: dict[str, str]
    """Its name, base URL and dimensions, if the change has vectors."""
    check: Callable[[Tables], None] = lambda _: None
    """Called with the store as it is just before the write. It raises to prevent the write."""


class Rankings(NamedTuple):
    """The numbers of the allowed chunks that best match a query, best first."""

    tables: Tables
    """The snapshot in which those numbers hold."""
    by_vector: list[int]
    by_keyword: list[int]


def fused(rankings: list[list[int]], offset: int = 10) -> dict[int, float]:
    """Score items by their reciprocal ranks, best first. One that is first in all scores 1."""
    scores: dict[int, float] = defaultdict(float)
    for ranking in rankings:
        for rank, item in enumerate(ranking, 1):
            scores[item] += (offset + 1) / (offset + rank) / len(rankings)
    return dict(sorted(scores.items(), key=lambda pair: -pair[1]))


class Store(ABC):
    """Safe for threads and processes. Searches run side by side, and see each finished write."""

    is_read_only = False

    def __init__(self, name: str) -> None:
        self.name, self.is_open = name, False
        self._opening = threading.Lock()

    def open(self, *, create: bool = False) -> bool:
        """Open the store if it is there, or is to be made. Returns whether it is open."""
        if not self.is_open:
            with self._opening:
                self.is_open = self.is_open or self._open(create)
        return self.is_open

    def reading(self) -> AbstractContextManager[Tables]:
        """Open a snapshot of the store, which later writes don't change."""
        self.require()
        return self._reading()

    def require(self) -> None:
        if not self.open():
            raise InputError(
                f"there is no store at {self.name}: check its spelling, "
                "or make it with selfrag index or corpus.add"
            )

    @abstractmethod
    def _open(self, create: bool) -> bool: ...

    @abstractmethod
    def _reading(self) -> AbstractContextManager[Tables]: ...

    @abstractmethod
    def stored_vectors(self, vector_ids: Iterable[str]) -> dict[str, Vector]:
        """Fetch the vectors that the store already has, which needn't be embedded again."""

    @abstractmethod
    def commit(self, change: Change) -> None:
        """Make the change, and complete whatever an interrupted one left undone."""

    @abstractmethod
    def keep_receipts(self, receipts: Mapping[str, str]) -> None:
        """Remember what each file was like when it was read."""

    @abstractmethod
    def _ranked(
        self, query: str, vector: Vector, depth: int, filter: Filter | None
    ) -> AbstractContextManager[Rankings]:
        """Open a snapshot, and find the best `depth` chunks in both ways."""

    def search(self, query: str, vector: Vector, count: int, filter: Filter | None) -> list[Found]:
        """Rank the allowed chunks by vector and by keyword, and return the best of both."""
        self.require()
        depth = min(count, 2**31)
        with self._ranked(query, vector, depth, filter) as (tables, by_vector, by_keyword):
            scores = dict(islice(fused([by_vector[:depth], by_keyword]).items(), depth))
            found = dict(zip(scores, tables.found(scores), strict=True))
        # Vectors know no file's name, and would outvote it among files that read alike.
        for number in found.keys() & by_keyword[:1]:
            if (name := file_name(found[number].version.entry.source)) and name in query:
                return [found.pop(number)._replace(score=1.0), *found.values()]
        return list(found.values())

    def check_embedder(self, settings: Mapping[str, str], given: Mapping[str, str]) -> None:
        for what, unit in (("embedder", ""), ("dimensions", " dimensions")):
            if what in given and settings.get(what, given[what]) != given[what]:
                size = f" of {settings[what]}{unit}" if unit else ""
                raise InputError(
                    f"the store {self.name} was built with the embedder {settings['embedder']}"
                    f"{size}, not {given[what]}: use that one, or index into a new store"
                )

    def _check_format(self, version: object, known: int) -> None:
        if version != known:
            raise StoreError(
                f"the store {self.name} has format {version}, and this selfrag-graph reads format "
                f"{known}: use the release that wrote it, or index into a new store"
            )
