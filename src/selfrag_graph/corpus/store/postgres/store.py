"""A store in a schema of a Postgres database. Each change is one transaction.

A process holds nothing of the store but connections. Writers take turns, by locking the one row of
the table `store`, and searches read a snapshot without waiting for them.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from uuid import uuid4

from psycopg.sql import SQL, Identifier

from selfrag_graph.base.filters import Filter
from selfrag_graph.corpus.store.base import Change, Rankings, Store
from selfrag_graph.corpus.store.postgres import schema
from selfrag_graph.corpus.store.postgres.address import Address
from selfrag_graph.corpus.store.postgres.catalog import PostgresCatalog
from selfrag_graph.corpus.store.postgres.connections import Connections
from selfrag_graph.corpus.store.postgres.ranking import Ranking
from selfrag_graph.corpus.store.tables import Vector


class PostgresStore(Store):
    def __init__(self, address: Address) -> None:
        super().__init__(address.shown)
        self._address, self._connections = address, Connections(address)

    def _open(self, create: bool) -> bool:
        with self._connections.transaction(write=create) as db:
            if not schema.exists(db, self._address):
                if not create:
                    return False
                schema.create(db, self._address)
            self._entering = schema.entering(db, self._address)
        with self._reading():  # checks the format, and the role's rights
            return True

    def _reading(self) -> AbstractContextManager[PostgresCatalog]:
        return self._transaction(write=False)

    def stored_vectors(self, vector_ids: Iterable[str]) -> dict[str, Vector]:
        with self._reading() as catalog:
            return catalog.vectors(vector_ids)

    def commit(self, change: Change) -> None:
        if not (change.versions or change.removed):
            return
        with self._transaction(write=True) as catalog:
            self.check_embedder(settings := catalog.settings(), change.embedder)
            if "dimensions" in change.embedder and "dimensions" not in settings:
                schema.index_vectors(catalog.db, int(change.embedder["dimensions"]))
            change.check(catalog)
            catalog.remember({**change.embedder, "revision": uuid4().hex})
            catalog.change(change.versions, change.removed, change.vectors)

    def keep_receipts(self, receipts: Mapping[str, str]) -> None:
        with self._transaction(write=True) as catalog:
            catalog.keep_receipts(receipts)

    @contextmanager
    def _ranked(
        self, query: str, vector: Vector, depth: int, filter: Filter | None
    ) -> Iterator[Rankings]:
        with self._reading() as catalog:
            self.check_embedder(catalog.settings(), {"dimensions": str(len(vector))})
            ranking = Ranking(catalog, depth, filter)
            yield Rankings(catalog, ranking.by_vector(vector), ranking.by_keyword(query))

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[PostgresCatalog]:
        # This table goes by its full name. If the schema were gone, the search path would lead
        # on to other people's tables.
        format = SQL("SELECT format FROM {}.store" + (" FOR UPDATE;" if write else ";"))
        with self._connections.transaction(write=write) as db:
            found = db.execute(format.format(Identifier(self._address.schema)) + self._entering)
            self._check_format(next(found, [None])[0], schema.FORMAT)
            yield PostgresCatalog(db)
