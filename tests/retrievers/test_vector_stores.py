"""A filter means in each of LangChain's stores what it means in a corpus, or it is refused."""

import asyncio
from uuid import uuid4

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_community.vectorstores import FAISS
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langchain_core.vectorstores import InMemoryVectorStore, VectorStore
from langchain_postgres import Column, PGEngine, PGVector, PGVectorStore
from langchain_qdrant import QdrantVectorStore
from qdrant_client import models
from sqlalchemy import NullPool

from selfrag_graph import Corpus, InputError, nodes
from selfrag_graph.base.filters import compile_filter
from tests.chroma import memory_chroma
from tests.fakes import QUESTION, WordEmbeddings

CASE_17 = {"team": "hr", "year": {"$gte": 2023, "$lte": 2025}}
STAFF = [
    {"team": team, "year": year, "tenant": tenant}
    for team in ("hr", "it", ["hr", "it"], ["shop"], None)
    for year in (2022, 2023, 2025.0, 2026, "2024", None)
    for tenant in "AB"
]
SINGLE = ["a", "b", "", "1", "true", -1, 0, 1, 2, -1.5, 0.5, 1.0, 1.5, True, False]
LISTS = [["a", "b"], ["b"], ["1"], [1, 2], [1.0, 1.5], [True]]
# `one` has single values, and `many` has lists too.
MIXED = [
    {"one": [*SINGLE, None][at % 16], "many": [*LISTS, None, *SINGLE][at % 22]} for at in range(44)
]


def documents(rows):
    return [
        Document(
            f"Refund {at}.",
            id=str(uuid4()),
            metadata={"at": at} | {key: value for key, value in row.items() if value is not None},
        )
        for at, row in enumerate(rows)
    ]


def found(retriever, filter, top_k=100, how="invoke", config=None):
    state = QUESTION | {"filter": filter, "policy": {"top_k": top_k}}
    update = getattr(nodes.retrieve(retriever, follow_leads=False), how)(state, config)
    evidence = (asyncio.run(update) if how == "ainvoke" else update)["evidence"]
    return sorted(passage["metadata"]["at"] for passage in evidence)


def expected(rows, filter):
    return [at for at, each in enumerate(documents(rows)) if compile_filter(filter)(each.metadata)]


@pytest.fixture(scope="module")
def database(postgres_url):
    return postgres_url.replace("postgresql:", "postgresql+psycopg:")


@pytest.fixture(scope="module")
def store_of(request):
    def make(name, rows, how="invoke"):
        held, words = documents(rows), WordEmbeddings(32)
        if name == "faiss":
            return FAISS.from_documents(held, words)
        if name == "qdrant":
            return QdrantVectorStore.from_documents(held, words, location=":memory:")
        if name == "pgvector":
            where = {"connection": request.getfixturevalue("database")}
            where |= {"collection_name": uuid4().hex, "engine_args": {"poolclass": NullPool}}
            PGVector(words, **where).add_documents(held)
            return PGVector(words, async_mode=how == "ainvoke", **where)
        store = memory_chroma(words) if name == "chroma" else InMemoryVectorStore(words)
        store.add_documents(held)
        return store

    return make


PGVECTOR = pytest.param("pgvector", marks=pytest.mark.server)
every_store = pytest.mark.parametrize("name", ["chroma", "faiss", "memory", "qdrant", PGVECTOR])
both_ways = pytest.mark.parametrize("how", ["invoke", "ainvoke"])


@every_store
@both_ways
def test_a_store_gives_the_documents_that_a_corpus_gives(store_of, name, how):
    corpus = Corpus(embedder=WordEmbeddings())
    corpus.add(documents(STAFF))
    ours = found(corpus.as_retriever(), CASE_17)
    assert len(ours) == 8
    assert found(store_of(name, STAFF, how).as_retriever(), CASE_17, how=how) == ours


def filters(name):
    values = st.sampled_from(SINGLE)
    bounds = [v for v in SINGLE if not (isinstance(v, str) and name in ("chroma", "qdrant"))]
    equal = st.one_of(
        values,
        st.dictionaries(
            st.sampled_from(["$eq", "$ne", "$contains", "$not_contains"]), values, min_size=1
        ),
        st.dictionaries(st.sampled_from(["$in", "$nin"]), st.lists(values, max_size=3), min_size=1),
    )
    ranges = st.dictionaries(
        st.sampled_from(["$gt", "$gte", "$lt", "$lte"]),
        st.sampled_from(bounds),
        min_size=1,
        max_size=2,
    )
    fields = {"one": equal | ranges, "many": equal if name == "chroma" else equal | ranges}
    return st.recursive(
        st.one_of(*(st.fixed_dictionaries({key: each}) for key, each in fields.items()))
        | st.fixed_dictionaries({}, optional=fields),
        lambda inner: st.dictionaries(
            st.sampled_from(["$and", "$or"]), st.lists(inner, min_size=1, max_size=3), min_size=1
        ),
        max_leaves=3,
    )


@every_store
def test_any_filter_means_what_it_means_in_a_corpus(store_of, name):
    retriever = store_of(name, MIXED).as_retriever()

    @settings(max_examples=150)
    @given(filters(name))
    def agrees(filter):
        assert found(retriever, filter) == expected(MIXED, filter)

    agrees()


@pytest.mark.parametrize("operator", ["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"])
@pytest.mark.parametrize("fraction", [1.5, -1.5])
def test_chroma_does_not_round_a_fraction_to_compare_it_with_integers(store_of, operator, fraction):
    filter = {"one": {operator: fraction}}
    assert found(store_of("chroma", MIXED).as_retriever(), filter) == expected(MIXED, filter)


@every_store
@both_ways
@pytest.mark.parametrize("search_type", ["similarity", "mmr"])
def test_a_selective_filter_finds_documents_far_down_the_ranking(store_of, name, how, search_type):
    rows = [{"rare": at % 50 == 49} for at in range(200)]
    retriever = store_of(name, rows, how).as_retriever(search_type=search_type)
    assert found(retriever, {"rare": True}, top_k=4, how=how) == [49, 99, 149, 199]


TENANT_A = {
    "chroma": {"tenant": "A"},
    "faiss": {"tenant": ["A", "C"]},
    "memory": lambda document: document.metadata["tenant"] == "A",
    "pgvector": {"tenant": {"$ilike": "a"}},
    "qdrant": models.Filter(
        should=[models.FieldCondition(key="metadata.tenant", match=models.MatchValue(value="A"))]
    ),
}


@every_store
def test_a_stores_own_filter_holds_with_the_calls(store_of, name):
    retriever = store_of(name, STAFF).as_retriever(search_kwargs={"filter": TENANT_A[name]})
    assert found(retriever, CASE_17) == expected(STAFF, CASE_17 | {"tenant": "A"})
    assert found(retriever, {"tenant": "B"}) == []
    assert found(retriever, {"$and": [{}]}) == expected(STAFF, {"tenant": "A"})


def test_a_faiss_filter_that_can_no_longer_be_read_is_refused(store_of, monkeypatch):
    retriever = store_of("faiss", STAFF).as_retriever(search_kwargs={"filter": TENANT_A["faiss"]})
    monkeypatch.delattr(FAISS, "_create_filter_func")
    with pytest.raises(InputError, match="can't be joined"):
        found(retriever, CASE_17)


@every_store
@pytest.mark.parametrize("operator", ["$in", "$nin"])
def test_a_long_list_of_values_is_applied(store_of, name, operator):
    rows = [{"group": "g7"}, {"group": ["g1100", "x"]}, {"group": "x"}]
    filter = {"group": {operator: [f"g{number}" for number in range(1200)]}}
    assert found(store_of(name, rows).as_retriever(), filter) == expected(rows, filter)


@pytest.mark.parametrize("name", ["faiss", "memory", "qdrant", PGVECTOR])
def test_a_field_that_holds_an_object_equals_nothing(store_of, name):
    retriever = store_of(name, [{"owner": {"name": "x"}}, {"owner": "x"}]).as_retriever()
    assert [found(retriever, {"owner": {each: "x"}}) for each in ("$ne", "$eq")] == [[0], [1]]


@every_store
def test_integers_too_long_for_a_float_are_told_apart(store_of, name):
    rows = [{"user": 2**60}, {"user": 2**60 + 1}]
    assert found(store_of(name, rows).as_retriever(), {"user": 2**60 + 1}) == [1]


@pytest.mark.parametrize("name", ["chroma", "faiss", "memory", "qdrant"])
@pytest.mark.parametrize("field", ["file.type", "año fiscal"])
def test_a_fields_name_is_not_a_path(store_of, name, field):
    assert found(store_of(name, [{field: "x"}, {field: "y"}]).as_retriever(), {field: "y"}) == [1]


@pytest.mark.parametrize(
    ("name", "filter", "why"),
    [
        ("chroma", {"one": {"$gte": "2024-01-01"}}, "only numbers"),
        ("qdrant", {"one": {"$gte": "2024-01-01"}}, "only numbers"),
        ("chroma", {"many": {"$gte": 1}}, "'many' holds lists"),
        ("chroma", {"one": {"$lt": float("inf")}}, "isn't finite"),
        ("qdrant", {'a"b': 1}, "quotation mark"),
        pytest.param("pgvector", {"file-type": "pdf"}, "letters", marks=pytest.mark.server),
    ],
)
@both_ways
def test_a_filter_that_a_store_cannot_honour_is_an_error(store_of, name, filter, why, how):
    retriever = store_of(name, MIXED, how).as_retriever()
    for each in (retriever, retriever.with_fallbacks([RunnableLambda(lambda query: [])])):
        with pytest.raises(InputError, match=f"can't apply a filter: .*{why}"):
            found(each, filter, how=how)


class PlainValues(VectorStore):
    """A store that we don't know, and that reads an operator as a value."""

    def similarity_search(self, query, k=4, filter=None):
        wanted = (filter or {}).items()
        return [d for d in documents(STAFF) if all(d.metadata.get(f) == v for f, v in wanted)][:k]

    from_texts = None


@both_ways
def test_an_unknown_store_that_silently_finds_too_little_is_an_error(how):
    retriever, runs = PlainValues().as_retriever(), RunCollectorCallbackHandler()
    hits = found(retriever, {"tenant": "A"}, how=how, config={"callbacks": [runs]})
    assert hits == expected(STAFF, {"tenant": "A"})
    [search] = runs.traced_runs
    assert {each.metadata["tenant"] for each in search.outputs["documents"]} == {"A"}
    with pytest.raises(InputError, match=r"PlainValues can't apply a filter: it left out"):
        found(retriever, CASE_17, how=how)


class DemandsAFilter(PlainValues):
    def similarity_search(self, query, k, filter):
        return super().similarity_search(query, k, filter)


@both_ways
def test_an_unknown_store_may_skip_lists_or_demand_a_filter(how):
    single = [at for at, row in enumerate(STAFF) if row.get("team") == "hr"]
    assert found(PlainValues().as_retriever(), {"team": "hr"}, how=how) == single
    assert found(DemandsAFilter().as_retriever(), {"tenant": "Z"}, how=how) == []


class Translating(InMemoryVectorStore):
    def similarity_search(self, query, k=4, filter=None):
        tenant = filter["tenant"]
        return super().similarity_search(query, k, filter=lambda d: d.metadata["tenant"] == tenant)


class Named(InMemoryVectorStore):
    name = "staff"


@pytest.mark.parametrize("subclass", [Translating, Named])
def test_a_subclass_of_a_store_gets_the_form_of_filter_that_its_search_takes(subclass):
    store = subclass.from_documents(documents(STAFF), WordEmbeddings())
    assert found(store.as_retriever(), {"tenant": "A"}) == expected(STAFF, {"tenant": "A"})


@pytest.mark.server
@both_ways
def test_pgvectorstore_filters_single_values_and_refuses_a_list_that_it_misses(database, how):
    engine, table = PGEngine.from_connection_string(database), f"table_{how}"
    engine.init_vectorstore_table(table, 32, metadata_columns=[Column("year", "INTEGER")])
    store = PGVectorStore.create_sync(engine, WordEmbeddings(32), table, metadata_columns=["year"])
    rows = [{"team": t, "year": y} for t in ("hr", "it", None) for y in (2022, 2024, None)]
    store.add_documents(documents(rows))
    for filter in (CASE_17, {"team": {"$ne": "hr"}}, {"year": {"$nin": [2022]}}):
        assert found(store.as_retriever(), filter, how=how) == expected(rows, filter)
    store.add_texts(["Refunds for all."], [{"team": ["hr", "it"]}])
    with pytest.raises(InputError, match="left out"):
        found(store.as_retriever(), {"team": "hr"}, how=how)
