"""The user's own readers, the chunk size, and files that are read as text on request."""

import subprocess
import sys
from functools import partial
from runpy import run_path
from uuid import SafeUUID, uuid4

import pytest
from langchain_core.documents import Document

from selfrag_graph import Corpus, InputError
from selfrag_graph.corpus.corpus import IndexReport, chunks_in
from selfrag_graph.corpus.readers.custom_digest import digest_of
from tests.fakes import WordEmbeddings
from tests.samples import write

LONG = " ".join(f"Box {n} is brown." for n in range(60))
CODE = "---\n# Settings\n\nretries: 3\n---\n<!-- wait: 5 -->\n"


@pytest.fixture(params=["folder", "server"])
def opened(request, tmp_path):
    """Open the same store anew, as a later process would."""
    place = tmp_path / "store"
    if request.param == "server":
        place = f"{request.getfixturevalue('chroma_url')}#{uuid4().hex}"
    return partial(Corpus, place, embedder=WordEmbeddings())


@pytest.fixture
def docs(tmp_path):
    return write(tmp_path / "docs", {"a.md": LONG})


def texts(corpus):
    return [each.page_content for each in chunks_in(corpus)]


def longest(corpus):
    return max(map(len, texts(corpus)))


def scan(path, words="Scanned."):
    return words


def test_a_sync_follows_the_chunk_size_and_keeps_it_when_none_is_given(opened, docs):
    note = Document(LONG, id="note")
    opened().add([docs, note])
    assert opened(chunk_size=1400).add([docs, note]) == IndexReport(unchanged=2)
    assert opened(chunk_size=200).add([docs, note]) == IndexReport(indexed=2)
    write(docs, {"b.md": LONG + " More."})
    assert opened().add([docs, note]) == IndexReport(indexed=1, unchanged=2)
    assert 100 < longest(opened()) <= 200
    assert opened(chunk_size=1400).add([docs, note]) == IndexReport(indexed=3)
    assert len(texts(opened())) == 3


def test_a_sync_follows_a_change_of_reader(opened, docs):
    opened().add(docs)
    assert opened(readers={".MD": scan}).add(docs) == IndexReport(indexed=1)
    assert opened(readers={".md": scan}).add(docs) == IndexReport(unchanged=1)
    opened(readers={".md": partial(scan, words="Better.")}).add(docs)
    assert texts(opened()) == ["Better."]
    opened(readers={}).add(docs)
    assert texts(opened()) == [LONG]


@pytest.mark.parametrize("name", ["b.html", "b.tiff"])
def test_a_sync_without_the_reader_keeps_what_it_read(opened, docs, name):
    opened(readers={name[1:]: scan}).add(write(docs, {name: "One."}))
    opened().add(docs)
    for team in ("hr", "it"):
        [skipped] = opened().add(docs, metadata={"team": team}).skipped
        assert "a reader of your own" in skipped
    assert texts(opened()) == [LONG, "Scanned."]
    assert len(opened().documents(filter={"team": "it"})) == 2
    (docs / name).unlink()
    assert opened().add(docs).removed == 1


def test_a_reader_is_not_called_for_an_unchanged_file(docs, tmp_path):
    calls, opened = [], partial(Corpus, tmp_path / "store", embedder=WordEmbeddings())
    for readers in [{".md": lambda path: calls.append(path) or "Scanned."}] * 2 + [None]:
        assert not opened(readers=readers).add(docs).skipped
    assert calls == [docs / "a.md"]


def test_a_readers_digest_follows_its_code_and_settings():
    def made(language):
        return lambda path: scan(path, language)

    class Reader:
        def __init__(self, language):
            self.language = language

        def __call__(self, path):
            return self.language

    readers = [
        lambda p: "a",
        lambda p: "b",
    ]
    readers += [made("de"), made("en"), Reader("de"), Reader("en")]
    readers += [partial(scan, words=["de"]), partial(scan, words=["en"]), Reader("de").__call__]
    settings = [SafeUUID.safe, SafeUUID.unsafe, {"fr"}, {"it"}]
    settings += [IndexReport(1), IndexReport(2), Document("de"), Document("en")]
    readers += [partial(scan, words=setting) for setting in settings]
    assert len(set(map(digest_of, readers)) - {None}) == len(readers)
    assert digest_of(made("de")) == digest_of(made("de"))


def test_a_readers_digest_is_the_same_in_another_process_until_its_source_changes(tmp_path):
    source = """
KINDS = frozenset("abc")
def words(): return "%s"
def read(path, seen=object()): return [words() for _ in KINDS]
"""
    write(tmp_path, {"a.py": source % "one", "b.py": source % "two"})
    program = (
        "import a; from selfrag_graph.corpus.readers import digest_of; print(digest_of(a.read))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], text=True, cwd=tmp_path)
    same, other = (digest_of(run_path(tmp_path / name)["read"]) for name in ("a.py", "b.py"))
    assert printed.strip() == same != other


def test_a_reader_without_source_is_always_run_again(docs):
    said = ["Two.", "One."]
    reader = eval("lambda path: said.pop()", {"said": said})
    corpus = Corpus(embedder=WordEmbeddings(), readers={".md": reader})
    corpus.add(docs)
    corpus.add(docs)
    assert texts(corpus) == ["Two."]


def test_a_reader_may_give_documents_or_pages(docs):
    def pages(path):
        yield from (Document(text, metadata={"page": n}) for n, text in enumerate("AB", 1))

    found = Corpus.read(docs / "a.md", readers={".md": pages})
    assert [(d.id, d.metadata["page"]) for d in found] == [("a.md#1", 1), ("a.md#2", 2)]
    corpus = Corpus(embedder=WordEmbeddings(), readers={".md": lambda _: "# A\nOne.\f\n# B\nTwo."})
    corpus.add(docs)
    assert [each.metadata["page"] for each in chunks_in(corpus)] == [1, 2]


@pytest.mark.parametrize(
    ("reader", "cause"),
    [
        (lambda path: 1 / 0, "your reader failed on .*ZeroDivisionError"),
        (lambda path: None, "not NoneType"),
        (lambda path: ["text"], "not str"),
        (lambda path: [Document("a", id="1"), Document("b", id="1")], "one id"),
    ],
)
def test_a_reader_that_fails_loses_nothing(docs, tmp_path, reader, cause):
    opened = partial(Corpus, tmp_path / "store", embedder=WordEmbeddings())
    opened().add(docs)
    with pytest.raises(InputError, match=cause):
        opened(readers={".md": reader}).add(docs)
    assert texts(opened()) == [LONG]


@pytest.mark.parametrize(
    "options",
    [{"chunk_size": size} for size in (0, 5, "400", 1.5)]
    + [{"readers": readers} for readers in ({"pdf": scan}, {".pdf": "ocr"}, scan)],
)
def test_a_wrong_option_is_refused_before_a_store_is_made(tmp_path, options):
    with pytest.raises(InputError, match=r"chunk size|extension"):
        Corpus(tmp_path / "store", **options)
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize("name", ["a.yaml", "a.PY", "app.log", "app.log.12", "Makefile"])
def test_code_is_read_whole_when_it_is_named(docs, name):
    corpus = Corpus(embedder=WordEmbeddings())
    [skipped] = corpus.add(write(docs, {name: CODE})).skipped
    assert "name it" in skipped
    corpus.add(docs / name)
    assert corpus.add(docs) == IndexReport(unchanged=2)
    assert CODE.strip() in texts(corpus)
    assert Corpus.read(docs / name)[0].metadata.keys() == {"source"}


def test_a_folder_goes_on_giving_the_kinds_that_were_asked_for(opened, docs):
    lines = [f"09:{n:02} Job {n} done. Next." for n in range(60)]
    opened(chunk_size=200).add(write(docs, {"a.log": "\n".join(lines)}), as_text=".log")
    report = opened().add(write(docs, {"b.log": "Stopped.", "c.py": CODE}))
    assert (report.indexed, report.unchanged, len(report.skipped)) == (1, 2, 1)
    assert {line for text in texts(opened()) for line in text.split("\n")} >= {*lines, "Stopped."}


@pytest.mark.models
def test_the_command_takes_a_chunk_size_and_kinds_of_text(selfrag, docs, tmp_path):
    write(docs, {"a.log": "Started.", "b.yml": CODE})
    index = partial(selfrag, "index", docs, "--store", tmp_path / "store")
    assert "3 indexed" in index("--chunk-size", 200, "--as-text", ".log,.yml")[1]
    assert "3 unchanged" in index()[1]
    assert longest(Corpus(tmp_path / "store")) <= 200


def test_an_upgrade_reads_each_file_again_and_embeds_only_new_text(docs, monkeypatch):
    corpus = Corpus(embedder=WordEmbeddings())
    with monkeypatch.context() as older:
        older.setattr("selfrag_graph.corpus.sync._READER_VERSION", 2)
        older.setattr("selfrag_graph.corpus.readers.html.decode", lambda *_, **__: "<p>Misread.")
        corpus.add(write(docs, {"b.html": "<p>Right."}))
    assert corpus.add(docs) == IndexReport(indexed=1, unchanged=1)
    assert texts(corpus) == [LONG, "Right."]
