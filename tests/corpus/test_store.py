"""Syncing, and staying whole: in memory, in a folder, on a Chroma server and in Postgres."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import PureWindowsPath

import chromadb
import psycopg
import pytest
from chromadb.config import Settings
from chromadb.errors import InternalError
from langchain_core.documents import Document

from selfrag_graph import Corpus, InputError, Passage, StoreError
from selfrag_graph.corpus import IndexReport as Report
from selfrag_graph.corpus.store.catalog import uri_of
from selfrag_graph.corpus.store.server import ServerStore, _unpacked
from selfrag_graph.corpus.store.vectors import Vectors
from tests.corpus import crashes
from tests.fakes import REFUNDS, SHIPPING, WordEmbeddings, documents
from tests.samples import as_word, write

FILES = {"a.md": f"{REFUNDS}\n\n# More\nOwls hoot.", "sub/b.txt": SHIPPING, "c.md": "Larks sing."}

between_processes = pytest.mark.parametrize(
    "place", ["folder", "chroma", "postgres"], indirect=True
)


@pytest.fixture
def docs(tmp_path):
    return write(tmp_path / "docs", FILES)


@pytest.fixture
def indexed(monkeypatch):
    """So small a store would do without Chroma."""
    monkeypatch.setattr("selfrag_graph.corpus.store.local._MAX_COMPARED", 0)


def opened(place):
    return Corpus(place, embedder=WordEmbeddings())


def texts(corpus, **options):
    return sorted(hit.page_content for hit in corpus.search("refunds owls", k=99, **options))


def ids(corpus):
    return sorted(document["id"] for document in corpus.documents())


def client_of(url):
    return chromadb.HttpClient(url, settings=Settings(anonymized_telemetry=False))


def test_indexing_again_adds_updates_and_removes_and_embeds_only_new_text(place, docs):
    corpus = Corpus(place, embedder=(embedder := WordEmbeddings()))
    assert [corpus.add(docs), corpus.add(docs)] == [Report(indexed=3), Report(unchanged=3)]
    embedder.embedded.clear()
    write(docs, {"a.md": REFUNDS, "d.md": "Wrens nest."})
    (docs / "sub/b.txt").rename(docs / "e.txt")
    (docs / "c.md").unlink()
    assert corpus.add(docs) == Report(indexed=3, removed=2)
    assert embedder.embedded == ["Wrens nest."]
    assert texts(opened(place)) == [REFUNDS, SHIPPING, "Wrens nest."]


def test_a_row_taken_out_of_a_file_goes(place, tmp_path):
    rows, corpus = [json.dumps({"id": text, "text": text}) for text in "abc"], opened(place)
    corpus.add(write(tmp_path, {"r.jsonl": "\n".join(rows)}) / "r.jsonl")
    report = corpus.add(write(tmp_path, {"r.jsonl": "\n".join(rows[1:])}) / "r.jsonl")
    assert (report, ids(corpus)) == (Report(unchanged=2, removed=1), ["b", "c"])


def test_an_unchanged_file_is_not_parsed_again_unless_its_document_was_touched(docs, monkeypatch):
    corpus = opened(None)
    corpus.add(docs)
    corpus.remove("c.md")
    assert corpus.add(docs) == Report(indexed=1, unchanged=2)
    assert corpus.add(docs, metadata={"team": "hr"}) == Report(indexed=3)
    monkeypatch.delattr("selfrag_graph.corpus.sync.read_file")
    assert corpus.add(docs, metadata={"team": "hr"}) == Report(unchanged=3)


def test_a_sync_removes_only_what_it_could_have_seen(docs, tmp_path, monkeypatch):
    write(tmp_path, {"docs2/x.md": "Other.", "docs/.private/y.md": "Private."})
    corpus, scandir = opened(None), os.scandir
    corpus.add([docs, tmp_path / "docs2", docs / ".private", Document("Own.", id="own")])
    before = texts(corpus)
    write(docs, {"a.md": b"\0"})
    monkeypatch.setattr(os, "scandir", lambda p: scandir(p / "x" if p.name == "sub" else p))
    report = corpus.add(docs)
    assert (report.removed, len(report.skipped)) == (0, 2)
    assert texts(corpus) == [text for text in before if text not in FILES["a.md"]]


def test_a_missing_or_empty_folder_deletes_nothing(place, docs):
    (corpus := opened(place)).add(docs)
    shutil.rmtree(docs)
    with pytest.raises(InputError, match="no such file or folder"):
        corpus.add(docs)
    docs.mkdir()
    with pytest.raises(InputError, match="no documents to read"):
        corpus.add(docs)
    assert ids(corpus) == sorted(FILES)


@pytest.mark.parametrize("store", [".", "store"])
def test_links_hidden_files_and_the_store_itself_are_harmless(docs, tmp_path, store):
    write(tmp_path, {"out/far.md": "Far.", "docs/~$lock.docx": "", "docs/.git/x.md": "Hidden."})
    links = {"sub/up": "..", "twin.md": "a.md", "self.md": "self.md", "far.md": "../out/far.md"}
    for name, target in {**links, "out": "../out"}.items():
        (docs / name).symlink_to(target)
    os.mkfifo(docs / "pipe.txt")
    corpus = opened(docs / store)
    corpus.add(docs)
    skipped = corpus.add(docs).skipped
    assert ids(corpus) == sorted([*FILES, "far.md"])
    assert len(skipped) == 3
    assert all(name in " ".join(skipped) for name in ("self.md", "pipe.txt", "link to a folder"))


@pytest.mark.parametrize("with_documents", [False, True])
def test_a_moved_store_goes_on_syncing(tmp_path, with_documents):
    docs = write(tmp_path / ("old" if with_documents else ".") / "docs", FILES)
    opened(tmp_path / "old/store").add(docs)
    (tmp_path / "old").rename(tmp_path / "new")
    docs = write(tmp_path / "new/docs" if with_documents else docs, {"c.md": "Wrens nest."})
    corpus = Corpus(tmp_path / "new/store", embedder=(embedder := WordEmbeddings()))
    assert "Larks sing." in texts(corpus)
    corpus.add(docs)
    assert (ids(corpus), embedder.embedded) == (sorted(FILES), ["Wrens nest."])


def test_documents_are_removed_by_id_file_or_folder(place, docs, tmp_path):
    corpus = opened(place)
    corpus.add([docs, write(tmp_path / "other", {"a.md": "Other."})], metadata={"team": "hr"})
    for names, message in [(["a.md"], "give a path"), (["c.md", "x"], "'x'"), ([""], "''")]:
        with pytest.raises(InputError, match=message):
            corpus.remove(*names)
    shutil.rmtree(docs)
    assert corpus.remove("c.md", docs / "sub", str(docs / "a.md")) == 3
    source = (tmp_path / "other/a.md").as_posix()
    assert Corpus(place).documents() == [
        {"id": "a.md", "source": source, "chunks": 1, "metadata": {"source": source, "team": "hr"}}
    ]
    assert texts(corpus) == ["Other."]


@between_processes
def test_a_running_reader_honours_another_processs_changes(place, docs, pytestconfig):
    reader, hr = opened(place), {"team": "hr"}
    reader.add(docs, metadata=hr)
    retriever = reader.as_retriever()
    held = [Passage.model_validate(hit) for hit in retriever.invoke("refunds", filter=hr)]
    assert (retriever.current(held, hr), retriever.current(held, {"team": "it"})) == (held, [])
    program = (
        "import sys; from selfrag_graph import Corpus; from tests.fakes import WordEmbeddings; "
        "corpus = Corpus(sys.argv[1], embedder=WordEmbeddings()); corpus.remove('c.md'); "
        "corpus.add(sys.argv[2], metadata={'team': 'it'})"
    )
    command = [sys.executable, "-c", program, place, docs / "a.md"]
    subprocess.run(command, check=True, cwd=pytestconfig.rootpath)
    assert texts(reader, filter=hr) == [SHIPPING]
    assert "Larks sing." not in texts(reader)
    assert [passage.text for passage in retriever.current(held)] == [SHIPPING]


@between_processes
@pytest.mark.parametrize("trial", [crashes.kills, crashes.races])
def test_kills_and_races_lose_and_duplicate_nothing(place, tmp_path, trial):
    assert trial(place, tmp_path / "docs", rounds=3, size=60).faults == []


def test_two_writers_in_one_process_leave_one_whole_version(place):
    def work(bird):
        for edition in range(3):
            parts = (f"# Part {n}\n{bird} {edition}" for n in range(3))
            opened(place).add([Document("\n\n".join(parts), id="shared"), Document(bird, id=bird)])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, ["owls", "larks"]))
    held = crashes.contents(corpus := opened(place))
    assert {text.split("\n")[1] for text in held.pop("shared")} in ({"owls 2"}, {"larks 2"})
    assert (held, crashes.vectors_in(corpus)) == ({"owls": ["owls"], "larks": ["larks"]}, 5)


@between_processes
@pytest.mark.parametrize("step", ["put", "remove"])
def test_a_write_that_stops_halfway_is_whole_and_the_next_completes_it(
    place, step, monkeypatch, indexed
):
    (corpus := opened(place)).add(documents(REFUNDS))

    def fail(self, items):
        if list(items):
            raise InternalError("database or disk is full")

    def fail_in_postgres(db, sql, *given, execute=psycopg.Cursor.execute, **options):
        if {"put": "INSERT INTO words", "remove": "DELETE FROM vectors"}[step] in str(sql):
            raise psycopg.errors.DiskFull("the disk is full")
        return execute(db, sql, *given, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Vectors, step, fail)
        patch.setattr(psycopg.Cursor, "execute", fail_in_postgres)
        with pytest.raises(StoreError, match="disk is full"):
            corpus.add(documents(SHIPPING))
        assert texts(opened(place)) in ([REFUNDS], [SHIPPING])
    (corpus := opened(place)).add(documents(SHIPPING))
    assert (texts(corpus), crashes.vectors_in(corpus)) == ([SHIPPING], 1)


@pytest.mark.parametrize("damage", ["deleted", "garbled"])
def test_a_damaged_dense_index_is_rebuilt_without_embedding(tmp_path, damage, indexed):
    opened(tmp_path / "a").add(documents(REFUNDS, SHIPPING))
    store = shutil.copytree(tmp_path / "a", tmp_path / "b")
    shutil.rmtree(store / "chroma")
    if damage == "garbled":
        write(store, {"chroma/chroma.sqlite3": "not a database " * 99})
    corpus = Corpus(store, embedder=(embedder := WordEmbeddings()))
    assert texts(corpus) == [REFUNDS, SHIPPING]
    corpus.add([])
    assert (crashes.vectors_in(corpus), embedder.embedded) == (2, [])


@pytest.mark.parametrize("version", [1, 99])
def test_another_format_is_refused_untouched(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / "catalog.sqlite3")) as db:
        db.execute(f"PRAGMA user_version = {version}")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(StoreError, match=f"format {version}"):
        Corpus(tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_broken_catalog_is_refused(tmp_path):
    with pytest.raises(StoreError, match="not a database"):
        Corpus(write(tmp_path, {"catalog.sqlite3": "not a database " * 99}))


def test_another_format_on_a_server_is_refused_untouched(chroma_url):
    client = client_of(chroma_url)
    client.create_collection("selfrag-new-log", metadata={"format": 99}, embedding_function=None)
    before = client.count_collections()
    with pytest.raises(StoreError, match="format 99"):
        Corpus(f"{chroma_url}#new")
    assert client.count_collections() == before


def test_the_first_writer_chooses_the_embedder_for_all(place, provider):
    early, rival = Corpus(place), opened(place)
    Corpus(place, embedder="openai:e", base_url=provider.url).add(documents(REFUNDS))
    with pytest.raises(InputError, match="built with the embedder openai:e"):
        rival.add(documents(SHIPPING))
    assert texts(early) == [REFUNDS]


def test_a_server_keeps_nothing_of_what_was_replaced_or_removed(chroma_url):
    corpus = opened(f"{chroma_url}#tidy")
    corpus.add(documents(REFUNDS, SHIPPING))
    corpus.add(documents("Owls."))
    corpus.remove("doc2")
    log = client_of(chroma_url).get_collection("selfrag-tidy-log").get()["metadatas"]
    kept = str([_unpacked(each["record"]) for each in log if each["record"]])
    assert [text in kept for text in ("Owls.", REFUNDS, SHIPPING)] == [True, False, False]


@pytest.mark.parametrize("step", ["_add", "_append"])
def test_a_rival_on_a_server_takes_neither_a_position_nor_a_vector(chroma_url, monkeypatch, step):
    writer, rival = opened(url := f"{chroma_url}#rival{step}"), opened(url)
    rival.add(Document(REFUNDS, id="old"))

    def overtaken(store, records):
        if "settings" not in records:
            monkeypatch.undo()
            rival.remove("old")
        return original(store, records)

    original = getattr(ServerStore, step)
    monkeypatch.setattr(ServerStore, step, overtaken)
    writer.add(Document(REFUNDS, id="new"))
    assert (ids(rival), crashes.vectors_in(rival)) == (["new"], 1)


def test_a_server_that_is_down_or_misnamed_is_one_clear_error(dead_url):
    with pytest.raises(StoreError, match="can't reach a Chroma server") as error:
        Corpus(dead_url.replace("//", "//me:secret@"))
    assert "secret" not in str(error.value)
    for url in (dead_url.replace("http", "ftp"), "http://", f"{dead_url}#a b"):
        with pytest.raises(InputError, match=r"the store's name|a store's URL"):
            Corpus(url)


@pytest.mark.parametrize("name", ["chroma/notes.md", "chroma/chroma.sqlite3", "lock"])
def test_a_new_store_refuses_a_folder_where_it_would_replace_something(tmp_path, name):
    with pytest.raises(InputError, match="not part of a store"):
        opened(write(tmp_path, {name: "Mine."})).add([])
    assert ((tmp_path / name).read_text(), len([*tmp_path.iterdir()])) == ("Mine.", 1)


def test_a_first_index_spares_a_database_made_since_the_store_was_opened(tmp_path, indexed):
    (corpus := opened(tmp_path)).add([])
    write(tmp_path, {"chroma/chroma.sqlite3": "Mine."})
    with pytest.raises(InputError, match="not part of a store"):
        corpus.add(documents(REFUNDS))


@pytest.mark.parametrize("other", ["notes.md", "collection mine"])
def test_a_rebuild_spares_what_has_come_to_share_the_indexs_folder(tmp_path, other, indexed):
    opened(tmp_path / "a").add(documents(REFUNDS))
    store = shutil.copytree(tmp_path / "a", tmp_path / "b")
    if other == "notes.md":
        write(store / "chroma", {other: "Mine."})
    else:
        settings = Settings(anonymized_telemetry=False)
        with closing(chromadb.PersistentClient(store / "chroma", settings)) as client:
            client.create_collection("mine", embedding_function=None)
    with closing(sqlite3.connect(store / "catalog.sqlite3")) as db, db:
        db.execute("DELETE FROM settings WHERE name = 'indexed'")
    with pytest.raises(StoreError, match=other):
        opened(store).add([])
    assert texts(opened(store)) == [REFUNDS]


def test_a_server_that_fails_when_asked_for_a_store_is_a_clear_error(chroma_url, monkeypatch):
    def refuse(*_, **__):
        raise Exception("Bad gateway")

    monkeypatch.setattr(type(client_of(chroma_url)), "get_collection", refuse)
    with pytest.raises(StoreError, match="Bad gateway"):
        Corpus(chroma_url)


def test_a_move_keeps_what_has_no_counterpart(place, docs, tmp_path, caplog):
    (corpus := opened(place)).add(docs)
    docs.rename(tmp_path / "away")
    report = corpus.add(write(tmp_path / "copy", {n: FILES[n] for n in ("a.md", "c.md")}))
    assert (report.removed, ids(corpus)) == (2, sorted(FILES))
    assert "without 1 of its documents" in caplog.text


def test_an_interrupted_move_is_completed(place, docs, tmp_path):
    opened(place).add(docs, metadata={"team": "hr"})
    new = docs.rename(tmp_path / "hr")
    with pytest.raises(ZeroDivisionError):
        opened(place).add(new, metadata={"team": "hr"}, progress=lambda *_: 1 / 0)
    (corpus := opened(place)).add(new, metadata={"team": "hr"})
    assert ids(corpus) == sorted(FILES)


def test_a_copy_that_was_synced_before_is_not_a_move(docs, tmp_path):
    (corpus := opened(None)).add([docs, copy := shutil.copytree(docs, tmp_path / "copy")])
    shutil.rmtree(docs)
    assert corpus.add(write(copy, {"d.md": "New."})).removed == 0


def test_a_parents_sync_keeps_a_subfolders_metadata_and_ids(place, docs):
    (corpus := opened(place)).add(write(docs, {"sub/x.md": "Old."}))
    corpus.add(docs / "sub", metadata={"secret": True})
    write(docs, {"sub/new.md": "Pay."})
    (docs / "sub/x.md").unlink()
    [skipped] = corpus.add(docs, metadata={"secret": False}).skipped
    assert "sub was added on its own" in skipped
    assert (ids(corpus), texts(corpus, filter={"secret": True})) == (
        ["a.md", "b.txt", "c.md", "new.md"],
        ["Pay.", SHIPPING],
    )


def test_a_parents_sync_updates_a_subfolder_with_the_same_metadata_unless_it_is_empty(place, docs):
    (corpus := opened(place)).add(docs / "sub")
    corpus.add(write(docs, {"sub/b.txt": "Wrens nest."}))
    (docs / "sub/b.txt").unlink()
    assert "no documents to read" in corpus.add(docs).skipped[0]
    assert (ids(corpus), "Wrens nest." in texts(corpus)) == (["a.md", "b.txt", "c.md"], True)
    (docs / "sub").rmdir()
    assert corpus.add(docs).removed == 1


def test_a_link_that_points_elsewhere_replaces_its_documents(place, docs, tmp_path):
    corpus, link = opened(place), tmp_path / "current"
    for target in (docs, write(tmp_path / "v2", {"a.md": "New."})):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        corpus.add(link)
    assert texts(corpus) == ["New."]


@pytest.mark.parametrize(("name", "written"), [("a.html", str), ("a.docx", as_word)])
def test_an_emptied_file_loses_its_text(tmp_path, caplog, name, written):
    corpus = opened(None)
    for text in ("Pay.", ""):
        corpus.add(write(tmp_path, {name: written(text), "b.md": "Other."}))
    assert (texts(corpus), "holds no text" in caplog.text) == (["Other."], True)


def test_a_file_that_cannot_be_read_still_takes_new_metadata(place, docs):
    (corpus := opened(place)).add(docs, metadata={"team": "all"})
    before = texts(corpus)
    (docs / "a.md").unlink()
    (docs / "a.md").symlink_to("unmounted")
    corpus.add(docs, metadata={"team": "hr"})
    assert texts(corpus, filter={"team": "hr"}) == before
    (docs / "a.md").unlink()
    corpus.add(write(docs, FILES), metadata={"team": "all"})
    assert texts(corpus, filter={"team": "all"}) == before


def test_a_store_makes_its_index_when_it_outgrows_comparing_every_vector(tmp_path, monkeypatch):
    monkeypatch.setattr("selfrag_graph.corpus.store.local._MAX_COMPARED", 1)
    (corpus := opened(tmp_path)).add(documents(REFUNDS))
    assert not (tmp_path / "chroma").exists()
    corpus.add(documents(REFUNDS, SHIPPING))
    assert corpus._store._chroma.index.count() == 2
    corpus.remove("doc1")
    assert (corpus._store._chroma.index.count(), texts(corpus)) == (1, [SHIPPING])


def test_a_small_store_is_searched_without_the_slow_imports(tmp_path):
    program = """
import sys
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
import selfrag_graph.cli.search
from selfrag_graph import Corpus

corpus = Corpus(sys.argv[1], embedder=DeterministicFakeEmbedding(size=8))
corpus.add(Document("Owls hoot."))
assert corpus.search("owls")
print(*{"chromadb", "langgraph", "langsmith", "scipy"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path]).split() == []


@pytest.mark.parametrize(
    ("file", "uri"),
    [
        (r"\\nas\share\my store\a.db", "file:////nas/share/my%20store/a.db?mode=rw"),
        (r"C:\50%\#1\a.db", "file:///C:/50%25/%231/a.db?mode=rw"),
    ],
)
def test_a_windows_path_becomes_a_uri_with_no_host(file, uri):
    assert uri_of(PureWindowsPath(file), "mode=rw") == uri
    with pytest.raises(sqlite3.OperationalError, match="unable to open"):  # not "invalid uri"
        sqlite3.connect(uri, uri=True)
