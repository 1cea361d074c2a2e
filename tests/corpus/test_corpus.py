import json
import threading
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import numpy as np
import pytest
from langchain_core.documents import Document
from langchain_tests.integration_tests import RetrieversIntegrationTests

from selfrag_graph import Corpus, InputError, ModelError, Passage
from selfrag_graph.corpus.store.catalog import Catalog
from tests.fakes import REFUNDS, SHIPPING, WordEmbeddings, documents
from tests.samples import write


@pytest.fixture(params=["memory", "server"])
def corpus(request):
    if request.param == "memory":
        return Corpus(embedder=WordEmbeddings())
    url = f"{request.getfixturevalue('chroma_url')}#{uuid4().hex}"
    return Corpus(url, embedder=WordEmbeddings())


def ids(hits):
    return [hit.id for hit in hits]


def test_a_folder_of_text_markdown_and_rows_is_read(corpus, tmp_path, caplog):
    row = {"id": 7, "title": "Owls", "text": "Birds hoot.", "team": "zoo"}
    files = {"a/r.md": f"# Money\n\n{REFUNDS}", "s.TXT": SHIPPING, "rows.jsonl": json.dumps(row)}
    report = corpus.add(write(tmp_path, files | {".git/x.md": "Hidden.", "b.png": b"\x89"}))
    assert (report.indexed, len(report.skipped)) == (3, 1)
    assert "b.png" in caplog.text
    [refunds], [owls] = corpus.search("refunds", k=1), corpus.search("owls", k=1)
    assert (refunds.id, refunds.metadata["title"]) == ("a/r.md", "Money")
    assert refunds.metadata["source"] == (tmp_path / "a/r.md").as_posix()
    assert (owls.id, owls.page_content, owls.metadata["team"]) == ("7", "Birds hoot.", "zoo")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_offsets_are_into_the_text_as_read(corpus, tmp_path, encoding):
    text = f"# Café 😀\n\n{SHIPPING}\n\n## Money\n\n{REFUNDS}\n"
    corpus.add(write(tmp_path, {"a.md": text.replace("\n", "\r\n").encode(encoding)}))
    passage = Passage.model_validate(corpus.search("refunds")[0])
    assert text[passage.start :].startswith(passage.text)
    assert passage.heading == "Café 😀 > Money"


def test_files_of_the_same_name_in_two_folders_are_both_kept(corpus, tmp_path):
    write(tmp_path, {"hr/a.md": REFUNDS, "it/a.md": SHIPPING})
    for team in ("hr", "it"):
        corpus.add(tmp_path / team, metadata={"team": team})
    corpus.add(tmp_path / "hr/a.md", metadata={"team": "hr"})
    assert sorted(hit.metadata["team"] for hit in corpus.search("days")) == ["hr", "it"]


def test_two_documents_with_one_id_are_refused(corpus):
    with pytest.raises(InputError, match="two documents have the id 'a'"):
        corpus.add([Document(text, metadata={"id": "a"}) for text in (REFUNDS, SHIPPING)])


def test_a_file_without_a_heading_is_found_by_its_name_and_its_copy_is_a_copy(corpus, tmp_path):
    corpus.add(write(tmp_path, {"owl-post.txt": SHIPPING, "copy.txt": SHIPPING}))
    [passage] = Passage.distinct(map(Passage.model_validate, corpus.search("owl")))
    assert passage.heading == "owl post"


def test_documents_are_upserted_and_only_new_text_is_embedded():
    embedder = WordEmbeddings()
    corpus = Corpus(embedder=embedder)
    corpus.add(documents(REFUNDS, SHIPPING), metadata={"old": True})
    assert corpus.add(documents(REFUNDS, SHIPPING), metadata={"old": True}).unchanged == 2
    corpus.add(documents(REFUNDS, "Owls deliver."), metadata={"old": None}, force=True)
    assert sorted(embedder.embedded) == sorted([REFUNDS, SHIPPING, "Owls deliver."])
    hits = corpus.search("shipping days")
    assert sorted(hit.page_content for hit in hits) == ["Owls deliver.", REFUNDS]
    assert not any("old" in hit.metadata for hit in hits)


@pytest.mark.parametrize("query", ["budget", "nothing matches this"])
def test_every_condition_of_a_filter_holds_in_both_searches(corpus, query):
    corpus.add(
        Document("budget " * (n + 1), id=f"{team}{n}", metadata={"team": [team], "year": 2000 + n})
        for team in ("hr", "it")
        for n in range(60)
    )
    hits = corpus.search(query, k=9, filter={"team": "hr", "year": {"$gte": 2023, "$lte": 2025}})
    assert sorted(ids(hits)) == ["hr23", "hr24", "hr25"]
    assert corpus.search(query, filter={"team": "nobody"}) == []


def test_keywords_find_what_the_embedder_cannot_tell_apart():
    corpus = Corpus(embedder=WordEmbeddings(size=1))
    corpus.add(documents(*[f"Error E{n} occurred." for n in range(15)]))
    assert ids(corpus.search('"E13" OR (NEAR', k=1)) == ["doc14"]


@pytest.mark.models
def test_meaning_finds_what_shares_no_keyword(handbook):
    assert ids(handbook.search("annual holiday allowance", k=1)) == ["staff.md"]


def test_corpora_in_memory_are_separate(corpus):
    corpus.add(documents(REFUNDS))
    assert Corpus(embedder=WordEmbeddings()).search("refunds") == []


def test_threads_can_add_and_search_at_once(corpus):
    def work(n):
        corpus.add(Document(f"Topic t{n}.", id=str(n)))
        return ids(corpus.search(f"t{n}", k=1))

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(24))) == [[str(n)] for n in range(24)]


@pytest.mark.parametrize(
    "other", [None, "local", WordEmbeddings(model="b"), WordEmbeddings(size=8)]
)
def test_a_store_refuses_another_embedder(tmp_path, other):
    Corpus(tmp_path, embedder=WordEmbeddings()).add(documents(REFUNDS))
    with pytest.raises(InputError, match="WordEmbeddings:words"):
        Corpus(tmp_path, embedder=other).search("refunds")


def test_a_store_remembers_an_embedder_given_by_spec(tmp_path, provider):
    Corpus(tmp_path, embedder="openai:e", base_url=provider.url).add(documents(REFUNDS, SHIPPING))
    assert ids(Corpus(tmp_path).search("shipping", k=1)) == ["doc2"]


@pytest.mark.parametrize("teams", [[0], [0, 1, 2, 3, 4], [8, 9]])
def test_a_filter_gives_the_nearest_allowed_however_much_it_allows(corpus, teams, monkeypatch):
    monkeypatch.setattr("selfrag_graph.corpus.store.local._MAX_COMPARED", 50)
    vectors = np.random.default_rng(0).normal(size=(600, 4))
    nearest = np.argsort(-vectors.sum(axis=1) / np.linalg.norm(vectors, axis=1))
    team = {
        n: rank // 60 for rank, n in enumerate(nearest)
    }  # the last teams are far from the query
    monkeypatch.setattr(WordEmbeddings, "embed_query", lambda _, text: [*vectors[int(text)]])
    corpus.add(Document(str(n), id=str(n), metadata={"team": team[n]}) for n in range(600))
    monkeypatch.setattr(WordEmbeddings, "embed_query", lambda _, text: [1.0] * 4)
    hits = corpus.search("query", filter={"team": {"$in": teams}})
    assert ids(hits) == [str(n) for n in nearest if team[n] in teams][:5]


def test_searches_run_side_by_side_and_read_metadata_once(corpus, monkeypatch):
    corpus.add(Document("Budget.", id=team, metadata={"team": team}) for team in "abcd")
    together, matching, readings = threading.Barrier(4, timeout=30), Catalog.matching, []
    by_chunk = Catalog.metadata_by_chunk
    monkeypatch.setattr(Catalog, "matching", lambda *a: (together.wait(), matching(*a))[1])
    monkeypatch.setattr(Catalog, "metadata_by_chunk", lambda c: readings.append(c) or by_chunk(c))
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda team: ids(corpus.search("budget", filter={"team": team})), "abcd")
    assert (list(found), len(readings)) == ([["a"], ["b"], ["c"], ["d"]], 1)


@pytest.mark.parametrize("vectors", [[], [[float("nan")]], [[]]])
def test_an_embedder_that_gives_no_usable_vector_is_named(corpus, vectors, monkeypatch):
    monkeypatch.setattr(WordEmbeddings, "embed_documents", lambda *_: vectors)
    with pytest.raises(ModelError, match="WordEmbeddings:words"):
        corpus.add(documents(REFUNDS))
    assert corpus.documents() == []


async def test_an_async_search_keeps_its_filter_and_k(corpus):
    corpus.add(Document("Budget.", id=str(n), metadata={"n": n}) for n in range(4))
    assert ids(await corpus.as_retriever().ainvoke("budget", k=1, filter={"n": {"$gt": 1}})) == [
        "2"
    ]


class TestTheRetriever(RetrieversIntegrationTests):
    retriever_query_example = "refunds"

    @property
    def retriever_constructor(self):
        corpus = Corpus(embedder=WordEmbeddings())
        corpus.add(documents(REFUNDS, SHIPPING, "Owls deliver.", "Larks sing."))
        return corpus.as_retriever


def test_a_base_url_is_stored_without_its_password_and_can_be_overridden(
    tmp_path, provider, dead_url, monkeypatch
):
    corpus = Corpus(tmp_path, embedder="openai:e", base_url=provider.url.replace("//", "//me:pw@"))
    corpus.add(documents(REFUNDS))
    with corpus._store._transaction("IMMEDIATE") as catalog:
        assert catalog.settings()["base_url"] == provider.url
        catalog.remember({"base_url": dead_url})
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    assert ids(Corpus(tmp_path).search("refunds")) == ["doc1"]


def test_a_large_folder_gives_few_warnings_and_the_report_has_them_all(tmp_path, caplog):
    files = {"a.csv": "City,Fee\nYork,9\n\nPlan,Seats\nBasic,3"}
    for n in range(20):
        files |= {f"{n}.html": "<p>Fees:<img src=a.png>", f"{n}.png": "?", f"{n}.py": "pass"}
    files |= {f"{n}.pdf": "Not a PDF." for n in range(5)}
    report = Corpus(embedder=WordEmbeddings()).add(write(tmp_path, files))
    assert (len(report.warnings), len(report.skipped), len(caplog.messages)) == (21, 45, 12)
    for said in ("and 7 more", "a.csv may hold several tables", "4.pdf", "20 .py, 19 .png"):
        assert said in caplog.text


@pytest.mark.parametrize("as_file", [True, False])
def test_a_change_of_chunking_is_followed_and_only_new_text_is_embedded(
    tmp_path, monkeypatch, as_file
):
    text = f"# Money\n\n{REFUNDS}\n\n# Boxes\n\n{'A box is brown. ' * 20}\n\n{'Tape is red. ' * 20}"
    source = write(tmp_path, {"a.md": text}) if as_file else Document(text, id="a.md")
    corpus, embedded = Corpus(embedder=(embedder := WordEmbeddings())), []
    corpus.add(source)
    embed = embedder.embed_documents
    monkeypatch.setattr(
        type(embedder), "embed_documents", lambda _, texts: embedded.extend(texts) or embed(texts)
    )
    monkeypatch.setattr("selfrag_graph.corpus.sync._READER_VERSION", "next")
    assert (corpus.add(source).unchanged, embedded) == (1, [])

    monkeypatch.setattr("selfrag_graph.corpus.sync._READER_VERSION", "the one after")
    monkeypatch.setattr("selfrag_graph.corpus.chunking.MAX_CHARS", 400)
    assert corpus.add(source).indexed == 1
    assert [("brown" in text, "red" in text) for text in embedded] == [(True, False), (False, True)]


def test_a_file_with_a_title_is_found_by_its_name_too(corpus, tmp_path):
    files = {f"rfc-{n:04}.md": f"# Proposal\n\nComments close on day {n + 100}." for n in range(30)}
    corpus.add(write(tmp_path, files))
    assert "rfc-0017.md" in ids(corpus.search("When do comments close in rfc-0017.md?", k=5))


KOREAN = {
    "refund": "환불은 5일 걸립니다.",
    "cat": "고양이가 학교에서는 잡니다.",
    "api": "API를 책과 씁니다.",
}


def found_by_keyword(corpus, query):
    with corpus._store.reading() as catalog:
        found = catalog.found(dict.fromkeys(catalog.matching(query, 5, None)))
    return [each.version.entry.id for each in found]


@pytest.mark.parametrize("released", [False, True])
def test_a_korean_noun_is_found_whatever_its_particle(corpus, monkeypatch, released):
    notes = [Document(text, id=id) for id, text in KOREAN.items()]
    with monkeypatch.context() as then:
        if released:  # which kept each word as it stood
            then.setattr("selfrag_graph.text.words._indexed", lambda word: [word])
        corpus.add(notes)
    queries = {"환불": "refund", "환불을": "refund", "고양이": "cat", "학교의": "cat", "책": "api"}
    assert all(found_by_keyword(corpus, query) == [id] for query, id in queries.items())
    assert found_by_keyword(corpus, "API는") == ["api"]
    assert found_by_keyword(corpus, "환경") == []
    monkeypatch.delattr(WordEmbeddings, "embed_documents")
    assert corpus.add(notes).indexed == 3 * released
    assert found_by_keyword(corpus, "API") == ["api"]
