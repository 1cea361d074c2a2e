"""A store in a folder that the process may not write."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from selfrag_graph import Corpus, StoreError
from selfrag_graph.corpus.store.catalog import Catalog
from tests.corpus import crashes
from tests.fakes import REFUNDS, SHIPPING, WordEmbeddings, documents
from tests.read_only import files_in, public_folder, reader_of


@pytest.fixture
def folder():
    with public_folder() as public:
        yield public / "store"


def fill(folder, *texts):
    corpus = Corpus(folder, embedder=WordEmbeddings())
    corpus.add(documents(*texts), metadata={"team": "shop"})
    return corpus


def fill_and_close(folder, *texts):
    fill(folder, *texts)


def texts(hits):
    return [hit.page_content for hit in hits]


@pytest.mark.parametrize("state", ["closed", "copied while open", "copied without its locks"])
def test_it_is_searched_and_left_as_it_was_and_a_write_is_refused(folder, tmp_path, state):
    owner = fill(tmp_path, REFUNDS, SHIPPING)
    expected, listed = owner.search("refunds"), owner.documents()
    shutil.copytree(tmp_path, folder)
    folder.chmod(0o755)
    if state == "closed":
        with closing(sqlite3.connect(folder / "catalog.sqlite3")) as db:
            db.execute("PRAGMA wal_checkpoint")
    elif state == "copied without its locks":
        (folder / "catalog.sqlite3-shm").unlink()
    before = files_in(folder)
    assert (folder / "catalog.sqlite3-wal" in before) == (state != "closed")
    with reader_of(folder, WordEmbeddings()) as call:
        assert call("search", "refunds", filter={"team": "shop"}) == expected
        assert (call("search", "refunds", filter={"team": "hr"}), call("documents")) == ([], listed)
        assert call("add", documents(REFUNDS), metadata={"team": "shop"}).unchanged == 1
        for change in [("add", documents("Owls.")), ("remove", "doc1")]:
            with pytest.raises(StoreError, match="is read-only here"):
                call(*change)
    assert files_in(folder) == before


def test_a_reader_follows_the_owners_writes(folder):
    crashes.afresh(fill_and_close, folder, REFUNDS)
    with reader_of(folder, WordEmbeddings()) as call:
        assert texts(call("search", "days", filter={"team": "shop"})) == [REFUNDS]
        owner = fill(folder, SHIPPING)
        assert texts(call("search", "days", filter={"team": "shop"})) == [SHIPPING]
        owner.remove("doc1")
        assert call("search", "days", filter={"team": "shop"}) == []


def test_a_search_that_the_owner_overtakes_is_made_again(folder, monkeypatch):
    crashes.afresh(fill_and_close, folder, REFUNDS)
    monkeypatch.setattr("selfrag_graph.corpus.store.is_read_only", lambda _: True)
    reader = Corpus(folder, embedder=WordEmbeddings())

    def overtaken(*arguments):
        monkeypatch.undo()
        crashes.afresh(fill_and_close, folder, SHIPPING)
        return Catalog.matching(*arguments)

    monkeypatch.setattr(Catalog, "matching", overtaken)
    assert texts(reader.search("days")) == [SHIPPING]


def test_what_a_filter_allowed_in_an_overtaken_read_is_forgotten(folder, monkeypatch):
    crashes.afresh(fill_and_close, folder, REFUNDS)
    monkeypatch.setattr("selfrag_graph.corpus.store.is_read_only", lambda _: True)
    reader = Corpus(folder, embedder=WordEmbeddings())

    def torn(catalog):
        monkeypatch.undo()
        os.utime(folder / "catalog.sqlite3", (0, 0))
        return [([1], '{"team": "hr"}')]

    monkeypatch.setattr(Catalog, "metadata_by_chunk", torn)
    assert reader.search("days", filter={"team": "hr"}) == []


@pytest.mark.parametrize("barred", [".", "catalog.sqlite3"])
def test_a_store_that_may_not_be_read_is_a_clear_error(folder, barred):
    crashes.afresh(fill_and_close, folder, REFUNDS)
    (folder / barred).chmod(0o400 if barred == "." else 0)
    with (
        reader_of(folder, WordEmbeddings()) as call,
        pytest.raises(StoreError, match=r"Permission denied|unable to open"),
    ):
        call("documents")
