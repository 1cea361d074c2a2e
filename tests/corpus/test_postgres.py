"""What only a store in Postgres has: URLs, roles, connections and neighbours."""

import multiprocessing
import os
import signal
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest
from langchain_core.documents import Document

from selfrag_graph import Corpus, InputError, StoreError
from selfrag_graph.corpus.store import open_store, shown
from selfrag_graph.corpus.store.postgres import connections
from selfrag_graph.corpus.store.postgres.catalog import PostgresCatalog
from tests.corpus import crashes
from tests.fakes import REFUNDS, SHIPPING, WordEmbeddings, documents
from tests.samples import write

pytestmark = pytest.mark.server


@pytest.fixture
def name():
    return f"n{uuid4().hex}"


@pytest.fixture
def url(postgres_url, name):
    return f"{postgres_url}?application_name={name}#{name}"


@pytest.fixture
def admin(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as db:
        yield db


@pytest.fixture
def new_database(admin, postgres_url, name):
    admin.execute(f"CREATE DATABASE {name}")
    return f"{postgres_url.rpartition('/')[0]}/{name}"


def opened(url):
    (corpus := Corpus(url, embedder=WordEmbeddings())).add([])
    return corpus


def is_store(url):
    return open_store(url).is_open


def filled(url):
    (corpus := opened(url)).add(documents(REFUNDS, SHIPPING))
    return corpus


def best(corpus, query="refunds"):
    return corpus.search(query, k=1)[0].page_content


def as_new_role(admin, url, name):
    admin.execute(f"CREATE ROLE {name} LOGIN")
    return url.replace("selfrag@", f"{name}:s3cret@")


def drop_connections(admin, name):
    ending = "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity"
    return len(admin.execute(f"{ending} WHERE application_name = %s", [name]).fetchall())


def test_each_spelling_of_the_url_opens_the_same_store(url):
    filled(url)
    for scheme in ("postgres", "postgresql+psycopg", "postgresql+asyncpg"):
        assert best(opened(url.replace("postgresql", scheme))) == REFUNDS


def test_the_command_line_takes_the_url_and_shows_no_password(url, selfrag, provider, tmp_path):
    store = ["--store", url.replace("@", ":s3#cret@").replace("?", "?password=s3cret&")]
    runs = [selfrag("list", *store)]
    assert (runs[0][0], "there is no store" in runs[0][2], is_store(url)) == (2, True, False)
    embedder = ["--embedder", "openai:e", "--base-url", provider.url]
    runs.append(selfrag("index", write(tmp_path, {"a.md": REFUNDS}), *store, *embedder))
    runs += [selfrag("search", "refunds", *store), selfrag("remove", "a.md", *store)]
    assert [status for status, *_ in runs] == [2, 0, 0, 0]
    assert (shown(url) in runs[1][1], "5 days" in runs[2][1]) == (True, True)
    assert "cret" not in str(runs)


def test_corpora_checkpoints_and_other_tables_share_a_database(new_database):
    from langgraph.checkpoint.postgres import PostgresSaver

    with psycopg.connect(new_database, autocommit=True) as db:
        db.execute("CREATE TABLE documents AS SELECT 'mine' AS key")
        with ThreadPoolExecutor(4) as pool:  # all at once, before there is any pgvector
            names = ["", "#a-B", "#a-b", "#a-b"]
            plain, upper, lower, _ = pool.map(opened, [new_database + name for name in names])
        with PostgresSaver.from_conn_string(new_database) as saver:
            saver.setup()
        plain.add(documents(REFUNDS))
        upper.add(documents(SHIPPING))
        assert (best(plain), best(upper), lower.documents()) == (REFUNDS, SHIPPING, [])
        db.execute("DROP SCHEMA selfrag_corpus CASCADE")
        with pytest.raises(StoreError, match="does not exist"):
            plain.documents()
        assert db.execute("SELECT * FROM public.documents").fetchall() == [("mine",)]
        assert db.execute("SELECT * FROM public.checkpoints").fetchall() == []


def test_a_role_does_what_its_rights_allow(url, admin, name):
    filled(url)
    own, schema = as_new_role(admin, url, name), f"SCHEMA selfrag_corpus_{name}"
    with pytest.raises(StoreError, match=r"permission denied.*SELECT on its tables"):
        opened(own)
    admin.execute(f"GRANT USAGE ON {schema} TO {name}")
    admin.execute(f"GRANT SELECT ON ALL TABLES IN {schema} TO {name}")
    reader = opened(own)
    assert best(reader) == REFUNDS
    with pytest.raises(StoreError, match=r"permission denied.*INSERT"):
        reader.remove("doc1")
    admin.execute(f"GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN {schema} TO {name}")
    reader.add(documents("Owls."))
    assert best(reader, "owls") == "Owls."


def test_a_session_that_may_not_write_searches(url):
    filled(url)
    reader = opened(url.replace("?", "?options=-cdefault_transaction_read_only%3Don&"))
    assert best(reader) == REFUNDS
    with pytest.raises(StoreError, match="read-only"):
        reader.remove("doc1")


def test_a_plain_role_is_told_what_to_ask_for(new_database, admin, name):
    own = as_new_role(admin, new_database, name)
    with psycopg.connect(new_database, autocommit=True) as db:
        with pytest.raises(StoreError, match="have a superuser run CREATE EXTENSION vector"):
            opened(own)
        db.execute("CREATE SCHEMA extensions; GRANT USAGE ON SCHEMA extensions TO public")
        db.execute("CREATE EXTENSION vector SCHEMA extensions")
        with pytest.raises(StoreError, match="CREATE on the database"):
            opened(own)
        db.execute("CREATE SCHEMA selfrag_corpus")
        with pytest.raises(StoreError, match="permission denied for schema selfrag_corpus"):
            opened(own)
        db.execute(f"ALTER SCHEMA selfrag_corpus OWNER TO {name}")
    assert best(filled(own)) == REFUNDS


def test_a_server_without_pgvector_or_with_an_old_one_is_named(new_database, admin, tmp_path):
    if admin.info.server_version < 180000:
        pytest.skip("needs Postgres 18, which can be told where its extensions are")
    with pytest.raises(StoreError, match=r"needs pgvector 0\.8 or later: install it"):
        opened(f"{new_database}?options=-cextension_control_path%3D/nonexistent")
    with psycopg.connect(new_database, autocommit=True) as db:
        db.execute("CREATE EXTENSION vector")
        db.execute("UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
    with pytest.raises(StoreError, match="upgrade it"):
        opened(new_database)
    assert not is_store(new_database)


def test_a_database_that_cannot_hold_every_script_is_refused(admin, postgres_url, name):
    admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE 'C' ENCODING 'SQL_ASCII'")
    with pytest.raises(StoreError, match="UTF8, not SQL_ASCII"):
        opened(f"{postgres_url.rpartition('/')[0]}/{name}")


def test_a_missing_extra_gives_the_install_command(url, monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for function in (Corpus, is_store):
        with pytest.raises(InputError, match=r"pip install 'selfrag-graph\[postgres\]'"):
            function(url)


@pytest.mark.parametrize(
    ("template", "kind", "message"),
    [
        ("me:s3cret@{dead}/db", StoreError, "can't connect.*refused"),
        ("{dead}/db?user=me&password=s3cret", StoreError, "can't connect"),
        ("me:s3cret@{live}/postgres", StoreError, 'role "me" does not exist'),
        ("selfrag:s3cret@{live}/none", StoreError, 'database "none" does not exist'),
        ("me:s3cret@{dead}/db?colour=red", InputError, "check the options"),
        ("me:s3cret@{dead}/db#a b", InputError, "the store's name"),
        *((f"me:s3{c}cret@{{dead}}/db", InputError, "percent-encode") for c in "@/?% "),
        ("{dead}?password=s3@cret", InputError, "percent-encode"),
        ("me:s3/x#cret@{dead}/db", InputError, "percent-encode"),
    ],
)
def test_a_failure_to_connect_names_its_cause_and_no_password(
    template, kind, message, postgres_url, dead_url
):
    hosts = {"dead": dead_url.split("/")[2], "live": postgres_url.split("@")[1].split("/")[0]}
    with pytest.raises(kind, match=message) as error:
        Corpus("postgresql://" + template.format(**hosts))
    printed = "".join(traceback.format_exception(error.value))
    assert ("s3" in printed, "cret" in printed) == (False, False)


def test_no_repr_shows_the_password(url):
    corpus = opened(url.replace("@", ":s3cret@"))
    assert "s3cret" not in repr([vars(corpus), vars(corpus._store), corpus.as_retriever()])


def test_another_format_is_refused_untouched(url, admin, name):
    running = filled(url)
    admin.execute(f"UPDATE selfrag_corpus_{name}.store SET format = 99")
    for use in (lambda: opened(url), lambda: running.add(documents("Owls."))):
        with pytest.raises(StoreError, match="format 99"):
            use()
    admin.execute(f"UPDATE selfrag_corpus_{name}.store SET format = 1")
    assert best(running) == REFUNDS


def test_a_dropped_connection_is_replaced(url, admin, name):
    corpus = filled(url)
    assert (drop_connections(admin, name) > 0, best(corpus)) == (True, REFUNDS)
    assert (drop_connections(admin, name) > 0, corpus.remove("doc1")) == (True, 1)


def test_a_write_is_unseen_until_it_ends_and_undone_if_its_connection_drops(
    url, admin, name, monkeypatch
):
    corpus, change, seen = filled(url), PostgresCatalog.change, []

    def cut_off(*arguments):
        change(*arguments)
        seen.append(best(corpus))
        drop_connections(admin, name)

    with monkeypatch.context() as patch:
        patch.setattr(PostgresCatalog, "change", cut_off)
        with pytest.raises(StoreError, match="connection"):
            corpus.add(documents("Refunds are off."))
    assert [*seen, best(corpus)] == [REFUNDS, REFUNDS]
    assert corpus.add(documents("Refunds are off.")).indexed == 1


def test_many_threads_share_a_few_connections(url, admin, name):
    corpus = opened(url)

    def work(n):
        corpus.add(Document(f"Topic t{n}.", id=str(n)))
        return best(corpus, f"t{n}")

    with ThreadPoolExecutor(24) as pool:
        assert list(pool.map(work, range(24))) == [f"Topic t{n}." for n in range(24)]
    assert drop_connections(admin, name) <= 8


def search_from_forks(url):
    def backend():
        with held[0]._store.reading() as catalog:
            return catalog.db.info.backend_pid

    def child(n):
        held[0].add(Document(f"Topic t{n}.", id=str(n)))
        assert (best(held[0], f"t{n}"), backend() != parents) == (f"Topic t{n}.", True)
        held.clear()  # which closes its connections

    connections._MAX_CONNECTIONS = 1
    held = [filled(url)]
    parents = backend()
    forks = [multiprocessing.get_context("fork").Process(target=child, args=[n]) for n in range(3)]
    for fork in forks:
        fork.start()
    for fork in forks:
        assert best(held[0]) == REFUNDS
        fork.join()
    assert ([fork.exitcode for fork in forks], backend()) == ([0, 0, 0], parents)


def test_forks_leave_their_parents_connection_alone(url):
    (parent := crashes.PROCESSES.Process(target=search_from_forks, args=[url])).start()
    parent.join()
    assert (parent.exitcode, len(opened(url).documents())) == (0, 5)


def test_nothing_is_kept_of_what_was_replaced_or_removed(url, admin, name, tmp_path):
    corpus = opened(url)
    for text in (REFUNDS, "Days and days."):
        corpus.add(write(tmp_path, {"a.md": text, "b.md": SHIPPING}))
    admin.execute(f"SET search_path = selfrag_corpus_{name}")
    recounted = "SELECT word, ndoc FROM ts_stat('SELECT keywords FROM chunks')"
    assert dict(admin.execute("SELECT * FROM words")) == dict(admin.execute(recounted))
    corpus.remove(tmp_path)
    for table in ("documents", "chunks", "vectors", "words", "receipts"):
        assert admin.execute(f"SELECT * FROM {table}").fetchall() == []
    assert admin.execute("SELECT chunks, words FROM store").fetchall() == [(0, 0)]


@pytest.mark.parametrize("size", [1, 3])
def test_threads_get_connections_in_the_order_that_they_asked(url, monkeypatch, size):
    monkeypatch.setattr(connections, "_MAX_CONNECTIONS", size)
    corpus, served = filled(url), []
    [(pool, _)] = corpus._store._connections._pools.values()

    def work(n):
        for _ in range(2):  # a thread that has had its turn goes to the back
            with corpus._store.reading():
                served.append(n)

    held = [pool.getconn() for _ in range(size)]
    with ThreadPoolExecutor(64) as threads:
        for n in range(64):
            threads.submit(work, n)
            while pool.get_stats()["requests_waiting"] <= n:
                time.sleep(0.001)
        pool.putconn(held.pop())
    assert (served[:64], len(served)) == (list(range(64)), 128)


@pytest.mark.parametrize("call", [best, lambda corpus: corpus.add(documents("Owls."))])
def test_a_call_to_a_frozen_server_ends(url, monkeypatch, call):
    monkeypatch.setattr(connections, "_MAX_CONNECTIONS", 1)
    corpus = filled(url)
    with corpus._store.reading() as catalog:
        backend = catalog.db.info.backend_pid
    os.kill(backend, signal.SIGSTOP)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(connections, "_READ_TIMEOUT", 0.5)
            with pytest.raises(StoreError, match="gave no answer"):
                call(corpus)
    finally:
        os.kill(backend, signal.SIGCONT)
    assert best(corpus) == REFUNDS


def test_a_server_that_refuses_to_create_an_extension_that_it_has_is_not_asked(new_database):
    with psycopg.connect(new_database, autocommit=True) as db:
        db.execute("""CREATE EXTENSION vector;
            CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql
                AS $$ BEGIN RAISE insufficient_privilege; END $$;
            CREATE EVENT TRIGGER managed ON ddl_command_start WHEN TAG IN ('CREATE EXTENSION')
                EXECUTE FUNCTION refuse()""")
    assert best(filled(new_database)) == REFUNDS


def test_a_temporary_table_that_a_pooler_passes_on_hides_none_of_the_stores(url):
    corpus = filled(url)
    with corpus._store._connections.transaction(write=True) as db:
        db.execute("CREATE TEMPORARY TABLE documents (key text)")
    assert best(corpus) == REFUNDS


@pytest.mark.parametrize(
    "place",
    [
        Path("postgresql://me:s3cret@host/db"),
        "host=host user=me password=s3cret",
        "password='s3cret and more' dbname=db",
    ],
)
def test_a_login_in_another_form_does_not_become_a_folder(place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for function in (Corpus, lambda at: is_store(str(at)), lambda at: shown(str(at))):
        with pytest.raises(InputError, match="isn't of the form postgresql://") as error:
            function(place)
        assert "s3cret" not in str(error.value)
    assert list(tmp_path.iterdir()) == []
