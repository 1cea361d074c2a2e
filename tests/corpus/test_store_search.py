"""Every kind of store finds the same things."""

import math
import os

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document

from selfrag_graph import Corpus, InputError
from selfrag_graph.base.filters import compile_filter
from tests.fakes import REFUNDS, SHIPPING, WordEmbeddings, documents
from tests.samples import write

ODD = "a\0b\1\1\2 'c' \"d\" \\ %s ? $1 😀"
VALUES = [
    True,
    False,
    0,
    1,
    2,
    2.0,
    2.5,
    -1e-9,
    1e23,
    10**23,
    2**53 + 1,
    "",
    "2",
    "B",
    "a",
    "é",
    ODD,
]
FIELDS = ["team", "a.b", ODD]


@pytest.fixture
def corpus(place):
    return Corpus(place, embedder=WordEmbeddings())


@pytest.fixture
def through_indexes(monkeypatch):
    """Each chunk of so small a store would be compared."""
    for limit in ("_MAX_COMPARED", "_MAX_COMPARED_IF_FILTERED"):
        monkeypatch.setattr(f"selfrag_graph.corpus.store.postgres.ranking.{limit}", 50)
    monkeypatch.setattr("selfrag_graph.corpus.store.local._MAX_COMPARED", 50)


def ids(hits):
    return [hit.id for hit in hits]


def by_keyword(corpus, query, filter=None):
    vector = corpus._embedder().query(query)
    with corpus._store._ranked(query, vector, 20, filter) as found:
        return [
            each.version.entry.id for each in found.tables.found(dict.fromkeys(found.by_keyword))
        ]


def filters():
    value = st.sampled_from([*VALUES, math.inf, -math.inf, math.nan, "\ud800"])
    single = st.sampled_from(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$contains"])
    condition = (
        value
        | st.dictionaries(single, value, min_size=1, max_size=2)
        | st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(value, max_size=3), min_size=1)
    )
    return st.recursive(
        st.dictionaries(st.sampled_from(FIELDS), condition, min_size=1, max_size=1),
        lambda parts: st.dictionaries(
            st.sampled_from(["$and", "$or"]), st.lists(parts, min_size=1, max_size=2), max_size=1
        ),
        max_leaves=3,
    )


def test_any_filter_allows_the_same_documents(corpus):
    held = [*VALUES, None, [], ["a", 2], [["a"]], {"a": 2}, [None, True]]
    rows = [{}, *(dict(zip(FIELDS, held[at:] + held, strict=False)) for at in range(len(held)))]
    corpus.add(Document("Budget.", id=str(at), metadata=row) for at, row in enumerate(rows))

    @settings(max_examples=80)
    @given(filters())
    @example({"team": 1e23})
    @example({"team": {"$gt": "a"}})
    @example({"team": {"$nin": [math.nan]}})
    @example({ODD: {"$in": [ODD, *range(3000)]}})
    def agrees(filter):
        allowed = {str(at) for at, row in enumerate(rows) if compile_filter(filter)(row)}
        assert set(ids(corpus.search("budget", k=99, filter=filter))) == allowed

    agrees()


def test_any_character_comes_back_as_it_was_given(corpus):
    id = ODD + np.random.default_rng(0).bytes(4000).hex()
    given = Document(f"# Owls {ODD}\n\n{ODD}", id=id, metadata={ODD: [ODD], "source": ODD})
    assert [corpus.add(given).indexed, corpus.add(given).unchanged] == [1, 1]
    (in_memory := Corpus(embedder=WordEmbeddings())).add(given)
    [hit] = corpus.search(ODD, filter={ODD: ODD})
    assert (hit.id, hit.page_content, [hit]) == (id, given.page_content, in_memory.search(ODD))
    assert corpus.documents() == [
        {"id": id, "source": ODD, "chunks": 1, "metadata": given.metadata}
    ]
    assert (corpus.remove(id), corpus.search(ODD)) == (1, [])


def test_the_handbook_is_listed_and_ranked_as_in_memory(corpus, handbook_path):
    in_memory = Corpus(embedder=WordEmbeddings())
    for each in (corpus, in_memory):
        each.add([handbook_path, *documents("", "No source.")])
    assert corpus.documents() == in_memory.documents()
    for query in ("How long do refunds take?", "express shipping costs", "see staff.md"):
        assert corpus.search(query, k=1) == in_memory.search(query, k=1)


def test_keywords_are_found_in_any_form_and_script(corpus):
    found_by = {
        "REFUNDED": REFUNDS,
        "xk-200b": "Part XK-200B fits.",
        "to be or not to be": "To be, or not.",
        "cafe": "The CAFÉ opens.",
        "ΑΘΗΝΑ": "Η Αθήνα είναι πόλη.",
        "книги": "Это новая книга.",
        "退款": "退款需要五天。",
        "Haus": "Die Häuser sind nicht alt und das ist gut.",
        "1e5": "About 1e5 rows.",
        "학교는": "학교에서는 공부한다.",
        "고양이": "고양이가 잔다.",
    }
    corpus.add(Document(text, id=query) for query, text in found_by.items())
    assert [by_keyword(corpus, query)[:1] for query in found_by] == [[q] for q in found_by]
    assert by_keyword(corpus, "!&|:*'") == []


def test_a_rare_word_counts_for_more_than_common_ones(corpus, through_indexes):
    common = [f"Refund policy, refund policy {n}." for n in range(120)]
    corpus.add(documents(*common, "Owls need no policy."), metadata={"team": "shop"})
    for filter in (None, {"team": "shop"}):
        found = by_keyword(corpus, "refund policy owls", filter)
        assert (found[0], len(found)) == ("doc121", 20)
    assert by_keyword(corpus, "refund policy owls", {"team": "hr"}) == []


def test_a_filter_gives_the_nearest_allowed_through_the_index(corpus, through_indexes, monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(300, 4))
    nearest = np.argsort(-vectors.sum(axis=1) / np.linalg.norm(vectors, axis=1))
    team = {n: rank // 30 for rank, n in enumerate(nearest)}  # the last are far from the query
    monkeypatch.setattr(WordEmbeddings, "embed_query", lambda _, text: [*vectors[int(text)]])
    corpus.add(Document(str(n), id=str(n), metadata={"team": team[n]}) for n in range(300))
    monkeypatch.setattr(WordEmbeddings, "embed_query", lambda _, text: [1.0] * 4)
    for teams in ([0], [0, 1, 2, 3, 4], [8, 9], [*range(10)]):
        hits = corpus.search("query", filter={"team": {"$in": teams}})
        assert ids(hits) == [str(n) for n in nearest if team[n] in teams][:5]
    assert len(corpus.search("query", k=10**12)) == 300


@pytest.mark.parametrize("size", [3072, 4096])
def test_vectors_of_any_size_and_scale_are_compared(place, size, through_indexes, monkeypatch):
    vectors = np.random.default_rng(0).normal(size=(60, size)) * 1e6
    vectors[0] = 0
    monkeypatch.setattr(WordEmbeddings, "embed_query", lambda _, text: [*vectors[int(text[1:])]])
    corpus = Corpus(place, embedder=WordEmbeddings())
    corpus.add(Document(f"d{n}", id=str(n)) for n in range(60))
    assert ids(corpus.search("q17", k=1)) == ["17"]


def test_another_embedder_is_refused(corpus, place):
    corpus.add(documents(REFUNDS, SHIPPING))
    for other in (WordEmbeddings(model="b"), WordEmbeddings(size=8)):
        with pytest.raises(InputError, match="WordEmbeddings:words"):
            Corpus(place, embedder=other).search("refunds")


def test_a_name_that_is_not_unicode_matches_nothing(corpus, tmp_path):
    docs = write(tmp_path / "docs", {"a.md": REFUNDS, os.fsdecode(b"caf\xe9.md"): SHIPPING})
    report = corpus.add(docs)
    assert (report.indexed, ["rename it" in fault for fault in report.skipped]) == (1, [True])


def test_a_field_is_named_by_a_string(corpus):
    corpus.add(documents(REFUNDS), metadata={2024: "private"})
    with pytest.raises(InputError, match="is a string, not 2024"):
        corpus.search("refunds", filter={2024: {"$ne": "private"}})


def test_a_sync_follows_a_new_reader_or_chunk_size(place, tmp_path):
    docs = write(tmp_path / "docs", {"a.md": f"{REFUNDS} " * 10})

    def synced(**options):
        corpus = Corpus(place, embedder=WordEmbeddings(), **options)
        return corpus.add(docs).indexed, corpus.documents()[0]["chunks"] > 1

    assert [synced(), synced(chunk_size=200), synced()] == [(1, False), (1, True), (0, True)]
    own = {".md": lambda _: SHIPPING}
    assert [synced(readers=r) for r in (own, own, {})] == [(1, False), (0, False), (1, True)]
