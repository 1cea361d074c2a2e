"""Run transactions on connections from psycopg's pool, with a deadline for each statement."""

import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

import psycopg
from psycopg.abc import Buffer, PQGen
from psycopg.adapt import AdaptersMap, Dumper, Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from selfrag_graph.corpus.store.postgres.address import MALFORMED, Address
from selfrag_graph.errors import InputError, StoreError

T = TypeVar("T")

_MAX_CONNECTIONS = 8
# In seconds. A write may wait for other writers, or remove a great many documents.
_READ_TIMEOUT, _WRITE_TIMEOUT = 30, 600
# A URL's options override these.
_DEFAULTS = {"connect_timeout": 10, "fallback_application_name": "selfrag-graph"}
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


_ADAPTERS = AdaptersMap(psycopg.adapters)
_ADAPTERS.register_dumper(str, _Escape)
_ADAPTERS.register_loader("text", _Unescape)


class Connection(psycopg.Connection[Any]):
    """Gives up on a frozen server, which keeps TCP alive and applies no `statement_timeout`."""

    timeout: float = _READ_TIMEOUT

    def wait(self, gen: PQGen[T], *arguments: Any, **options: Any) -> T:
        return super().wait(self._timed(gen), *arguments, **options)

    def _timed(self, steps: PQGen[T]) -> PQGen[T]:
        deadline = time.monotonic() + self.timeout
        try:
            awaited = next(steps)
            while time.monotonic() < deadline:
                awaited = steps.send((yield awaited))
        except StopIteration as end:
            result: T = end.value
            return result
        raise psycopg.errors.ConnectionTimeout(f"the server gave no answer in {self.timeout} s")


class Connections:
    def __init__(self, address: Address) -> None:
        try:
            given = conninfo_to_dict(address.url)
        except (psycopg.Error, UnicodeError):  # its message may quote the password
            raise InputError(MALFORMED) from None
        self._options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "utf8"}
        # Nothing is prepared, since the best plan depends on the filter.
        self._options |= {"autocommit": True, "prepare_threshold": None, "context": _ADAPTERS}
        self._name = address.shown
        self._pools: dict[int, tuple[ConnectionPool[Connection], threading.Lock]] = {}
        """By process, since a fork has its parent's sockets and none of its threads."""
        weakref.finalize(self, _close, self._pools)
        self._check_server()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Connection]:
        """Commit if the block ends well. Whatever Postgres refuses is a `StoreError`."""
        pool, writer = self._pools.get(os.getpid()) or self._new_pool()
        try:
            # Writers queue here, so that they don't take the searches' connections while they wait.
            with writer if write else nullcontext():
                db = self._begun(pool, _WRITE if write else _READ)
                db.timeout = _WRITE_TIMEOUT if write else _READ_TIMEOUT
                try:
                    yield db
                    db.execute("COMMIT")
                except BaseException:
                    db.close()  # which rolls back, whatever state it was left in
                    raise
                finally:
                    pool.putconn(db)
        except psycopg.Error as error:
            raise StoreError(f"the store {self._name} failed: {_cause(error)}") from error

    def _begun(self, pool: ConnectionPool[Connection], begin: str) -> Connection:
        """Take a connection, passing over those that were dropped while they were idle."""
        for _ in range(_MAX_CONNECTIONS + 1):
            (db := pool.getconn(_READ_TIMEOUT)).timeout = _READ_TIMEOUT
            try:
                db.execute(begin)
                return db
            except BaseException as error:
                dropped = db.broken
                db.close()
                pool.putconn(db)
                if not (dropped and isinstance(error, psycopg.Error)):
                    raise
            self._check_server()
        raise psycopg.OperationalError("the server drops every connection")

    def _new_pool(self) -> tuple[ConnectionPool[Connection], threading.Lock]:
        pool = ConnectionPool(
            connection_class=Connection,
            kwargs=self._options,
            min_size=0,
            max_size=_MAX_CONNECTIONS,
            reconnect_timeout=5,  # or its waits between tries would outlast an outage by minutes
            open=True,
        )
        return self._pools.setdefault(os.getpid(), (pool, threading.Lock()))

    def _check_server(self) -> None:
        """Connect once without the pool, which reports a wrong password only as a timeout."""
        try:
            psycopg.connect(**self._options).close()
        except psycopg.Error as error:
            raise StoreError(f"can't connect to {self._name}: {_cause(error)}") from None


def _close(pools: dict[int, tuple[ConnectionPool[Connection], threading.Lock]]) -> None:
    """Close this process's connections. Closing an inherited one would end it for the parent."""
    if os.getpid() in pools:
        pools[os.getpid()][0].close()


def _cause(error: psycopg.Error) -> str:
    said = error.diag.message_primary or str(error).partition("\n")[0]
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return (
            f"{said}: a role needs USAGE on the store's schema and SELECT on its tables to search, "
            "INSERT, UPDATE and DELETE to write, and CREATE on the database to make a store. "
            "The first documents must come from the tables' owner"
        )
    return said
