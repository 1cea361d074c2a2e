"""Where documents are kept: in memory, in a folder, in Postgres, or on a Chroma server."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from selfrag_graph.corpus.store import server
from selfrag_graph.corpus.store.base import Store
from selfrag_graph.corpus.store.local import CATALOG, LocalStore
from selfrag_graph.corpus.store.postgres.address import address_of, is_postgres
from selfrag_graph.corpus.store.read_only import ReadOnlyStore, is_read_only
from selfrag_graph.errors import InputError, StoreError, require_extra

if TYPE_CHECKING:
    from selfrag_graph.corpus.store.postgres.store import PostgresStore

__all__ = ["Store", "is_store", "open_store", "shown"]


def open_store(place: str | PathLike[str] | None) -> Store:
    if place is None:
        return LocalStore(None)
    if is_postgres(str(place)):
        return _postgres()(address_of(str(place)))
    if "://" in str(place):
        return server.ServerStore(str(place))
    folder = Path(place).expanduser().resolve()
    if _has_catalog(folder) and is_read_only(folder):
        return ReadOnlyStore(folder)
    if folder.is_file():
        raise InputError(f"a store is a folder or a URL, and {place} is a file")
    return LocalStore(folder)


def is_store(place: str) -> bool:
    if is_postgres(place):
        return _postgres().exists(address_of(place))
    if "://" in place:
        return server.ServerStore.exists(place)
    return _has_catalog(Path(place).expanduser())


def shown(place: str) -> str:
    """Format a store's folder or URL for a message, without any password."""
    if is_postgres(place):
        return address_of(place).shown
    return server.shown(place) if "://" in place else place


def _has_catalog(folder: Path) -> bool:
    try:
        return (folder / CATALOG).is_file()
    except OSError as error:
        raise StoreError(f"the store {folder} can't be read: {error.strerror}") from error


def _postgres() -> "type[PostgresStore]":
    require_extra("postgres", "psycopg")
    from selfrag_graph.corpus.store.postgres.store import PostgresStore

    return PostgresStore
