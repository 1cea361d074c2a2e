"""Make a store's schema, and find one that is there."""

import psycopg
from psycopg.sql import SQL, Identifier

from selfrag_graph.corpus.store.postgres.address import Address
from selfrag_graph.corpus.store.postgres.connections import Connection
from selfrag_graph.errors import StoreError

FORMAT = 1

# The first that can go on scanning its index until enough rows have passed a filter.
_OLDEST_PGVECTOR = (0, 8)
_MAX_INDEXED_DIMENSIONS = 4000

# "C" sorts by code point, as SQLite does. A hash index takes an id of any length.
# `serial` is there because logical replication needs a primary key.
_TABLES = f"""
CREATE TABLE store (format integer PRIMARY KEY, chunks bigint, words bigint);
INSERT INTO store VALUES ({FORMAT}, 0, 0);
CREATE TABLE settings (name text PRIMARY KEY, value text);
CREATE TABLE receipts (file text COLLATE "C" PRIMARY KEY, receipt text);

CREATE TABLE documents (
    key text COLLATE "C", id text COLLATE "C", source text COLLATE "C", fingerprint text,
    file text COLLATE "C", root text COLLATE "C", metadata text, fields jsonb,
    serial bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    EXCLUDE USING hash (key WITH =)
);
CREATE INDEX ON documents USING hash (id);
CREATE INDEX ON documents (file);
CREATE INDEX ON documents (root);
CREATE INDEX ON documents USING gin (fields jsonb_path_ops) WITH (gin_pending_list_limit = 256);

CREATE TABLE chunks (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    document text COLLATE "C", vector text COLLATE "C",
    start bigint, page integer, length integer, keywords_digest text, keywords tsvector,
    text text, section text, header text
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON chunks USING hash (document);
CREATE INDEX ON chunks (vector);
CREATE INDEX ON chunks USING gin (keywords) WITH (gin_pending_list_limit = 256);

CREATE TABLE vectors (id text COLLATE "C" PRIMARY KEY, data vector);
CREATE TABLE words (word text COLLATE "C" PRIMARY KEY, chunks bigint) WITH (fillfactor = 50);

-- English stems, as in the other stores. Postgres's `english` would also drop stop words.
CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
CREATE TEXT SEARCH CONFIGURATION stems (COPY = simple);
ALTER TEXT SEARCH CONFIGURATION stems ALTER MAPPING FOR asciiword WITH stems;
"""


def exists(db: Connection, address: Address) -> bool:
    found = "SELECT 1 FROM pg_tables WHERE schemaname = %s AND tablename = 'store'"
    return bool(db.execute(found, [address.schema]).fetchone())


def create(db: Connection, address: Address) -> None:
    """Make the store, unless another process just has. Its schema may be there already, empty."""
    db.execute("SELECT pg_advisory_xact_lock(hashtext('selfrag-graph'))")
    if exists(db, address):
        return
    if (encoding := db.info.parameter_status("server_encoding")) != "UTF8":
        raise StoreError(
            f"the store {address.shown} needs a database whose encoding is UTF8, not {encoding}"
        )
    try:
        # Azure refuses the statement to an application's role, even with IF NOT EXISTS.
        if not db.execute("SELECT 1 FROM pg_extension WHERE extname = 'vector'").fetchone():
            db.execute("CREATE EXTENSION IF NOT EXISTS vector")
    except (psycopg.NotSupportedError, psycopg.errors.UndefinedFile) as error:
        raise _needs_pgvector(address, "install it on the server") from error
    except psycopg.errors.InsufficientPrivilege as error:
        raise _needs_pgvector(address, "have a superuser run CREATE EXTENSION vector") from error
    if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [address.schema]).fetchone():
        db.execute(SQL("CREATE SCHEMA {}").format(Identifier(address.schema)))
    # By its full name first: the search path silently skips a schema that the role may not use.
    db.execute("SELECT to_regclass(%s)", [f"{Identifier(address.schema).as_string(db)}.store"])
    db.execute(entering(db, address) + SQL(_TABLES))


def entering(db: Connection, address: Address) -> psycopg.sql.Composed:
    """Return the SQL after which a transaction finds the store's tables, and pgvector."""
    installed = """SELECT nspname, extversion FROM pg_extension
        JOIN pg_namespace ON pg_namespace.oid = extnamespace WHERE extname = 'vector'"""
    home, version = db.execute(installed).fetchone() or ("", "0")
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_PGVECTOR:
        raise _needs_pgvector(address, "upgrade it, and run ALTER EXTENSION vector UPDATE")
    # Unless named, temporary tables come first, and a pooler may pass on another client's.
    path = SQL("SET LOCAL search_path = {}, {}, pg_temp; SET LOCAL jit = off;")
    return path.format(Identifier(address.schema), Identifier(home))


def indexed(vector: str, dimensions: int) -> str:
    """Return the SQL for as much of a vector as an HNSW index takes, at half precision."""
    size = min(dimensions, _MAX_INDEXED_DIMENSIONS)
    return f"(subvector({vector}, 1, {size})::halfvec({size}))"


def index_vectors(db: Connection, dimensions: int) -> None:
    db.execute(f"CREATE INDEX ON vectors USING hnsw ({indexed('data', dimensions)} halfvec_ip_ops)")


def _needs_pgvector(address: Address, remedy: str) -> StoreError:
    return StoreError(f"the store {address.shown} needs pgvector 0.8 or later: {remedy}")
