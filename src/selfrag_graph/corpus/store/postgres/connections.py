"""Lend connections to threads, replace the dropped ones, and share none with a forked process.

psycopg's own pool connects in background threads, which a fork loses, and reports a wrong password
or a server that is down only as a timeout.
"""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader
from psycopg.conninfo import conninfo_to_dict

from selfrag_graph.corpus.store.postgres.address import MALFORMED, Address
from selfrag_graph.errors import InputError, StoreError

Connection = psycopg.Connection[Any]

_MAX_CONNECTIONS = 8
# A URL's options override these. They make a server that has vanished an error, not a wait.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "tcp_user_timeout": 60_000,
    "fallback_application_name": "selfrag-graph",
}
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
# The timeout frees the store of a writer whose machine has vanished.
_WRITE = """BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '5min'"""


class _Escape(Dumper):
    """Postgres's text can't hold a NUL. It becomes bytes 1 1, and byte 1 becomes 1 2."""

    def dump(self, obj: str) -> bytes:
        return obj.encode().replace(b"\1", b"\1\2").replace(b"\0", b"\1\1")


class _Unescape(Loader):
    def load(self, data: Buffer) -> str:
        return bytes(data).replace(b"\1\1", b"\0").replace(b"\1\2", b"\1").decode()


class _Pool:
    """One process's connections."""

    def __init__(self) -> None:
        self.idle: list[Connection] = []
        self.places = threading.Semaphore(_MAX_CONNECTIONS)
        self.writer = threading.Lock()
        """Writers queue here, so that they don't take the searches' connections while they wait."""
        self.reading: dict[int, Connection] = {}
        """The connection of each thread that is in a read."""


class Connections:
    def __init__(self, address: Address) -> None:
        try:
            given = conninfo_to_dict(address.url)
        except (psycopg.Error, UnicodeError):  # its message may quote the password
            raise InputError(MALFORMED) from None
        self._options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "utf8"}
        self._name = address.shown
        self._by_process: dict[int, _Pool] = {}
        weakref.finalize(self, _close, self._by_process)

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """Commit if the block ends well. Whatever Postgres refuses is a `StoreError`."""
        pool = self._by_process.setdefault(os.getpid(), _Pool())
        thread = threading.get_ident()
        try:
            if write:
                with pool.writer, self._lent(pool, _WRITE) as db:
                    yield db
            elif thread in pool.reading:
                # Threads that each held one connection and waited for a second would never end.
                yield pool.reading[thread]
            else:
                with self._lent(pool, _READ) as db:
                    pool.reading[thread] = db
                    try:
                        yield db
                    finally:
                        del pool.reading[thread]
        except psycopg.Error as error:
            raise StoreError(f"the store {self._name} failed: {_cause(error)}") from error

    @contextmanager
    def _lent(self, pool: _Pool, begin: str) -> Iterator[Connection]:
        with pool.places:
            db = self._begun(pool, begin)
            try:
                yield db
                db.execute("COMMIT")
            except BaseException:
                db.close()  # which rolls back, whatever state it was left in
                raise
            pool.idle.append(db)

    def _begun(self, pool: _Pool, begin: str) -> Connection:
        with suppress(IndexError):
            while db := pool.idle.pop():
                try:
                    return db.execute(begin).connection
                except psycopg.Error:  # it was dropped while it was idle
                    db.close()
        return self._connect().execute(begin).connection

    def _connect(self) -> Connection:
        try:
            # Nothing is prepared, since the best plan depends on the filter.
            db = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        except psycopg.Error as error:
            raise StoreError(f"can't connect to {self._name}: {_cause(error)}") from None
        db.adapters.register_dumper(str, _Escape)
        db.adapters.register_loader("text", _Unescape)
        return db


def _close(by_process: dict[int, _Pool]) -> None:
    """Close this process's connections. Closing an inherited one would end it for the parent."""
    for db in by_process.get(os.getpid(), _Pool()).idle:
        db.close()


def _cause(error: psycopg.Error) -> str:
    said = error.diag.message_primary or str(error).partition("\n")[0]
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return (
            f"{said}: a role needs USAGE on the store's schema and SELECT on its tables to search, "
            "INSERT, UPDATE and DELETE to write, and CREATE on the database to make a store. "
            "The first documents must come from the tables' owner"
        )
    return said
