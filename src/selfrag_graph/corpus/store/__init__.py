"""Where documents are kept: in memory, in a folder, in Postgres, or on a Chroma server."""

from os import PathLike
from pathlib import Path

from selfrag_graph.corpus.store.base import Store
from selfrag_graph.corpus.store.local import LocalStore, has_catalog
from selfrag_graph.corpus.store.postgres.address import address_of, is_postgres
from selfrag_graph.corpus.store.read_only import ReadOnlyStore, is_read_only
from selfrag_graph.errors import InputError, require_extra

__all__ = ["Store", "open_store", "shown"]


def open_store(place: str | PathLike[str] | None) -> Store:
    """Open the store at a place. If there is none, nothing is made yet."""
    store = _store_at(place)
    store.open(create=place is None)
    return store


def shown(place: str) -> str:
    """Format a store's folder or URL for a message, without any password."""
    if is_postgres(place):
        return address_of(place).shown
    if "://" in place:
        from selfrag_graph.corpus.store import server

        return server.shown(place)
    return place


def _store_at(place: str | PathLike[str] | None) -> Store:
    if place is None:
        return LocalStore(None)
    if is_postgres(str(place)):
        require_extra("postgres", "psycopg", "psycopg_pool")
        from selfrag_graph.corpus.store.postgres.store import PostgresStore

        return PostgresStore(address_of(str(place)))
    if "://" in str(place):
        from selfrag_graph.corpus.store.server import ServerStore

        return ServerStore(str(place))
    folder = Path(place).expanduser().resolve()
    if has_catalog(folder) and is_read_only(folder):
        return ReadOnlyStore(folder)
    if folder.is_file():
        raise InputError(f"a store is a folder or a URL, and {place} is a file")
    return LocalStore(folder)
