"""`top_k` and a filter reach the retrievers inside LangChain's wrappers."""

import asyncio
import threading

import pytest
from langchain_classic.retrievers import (
    ContextualCompressionRetriever,
    EnsembleRetriever,
    MergerRetriever,
    MultiQueryRetriever,
    MultiVectorRetriever,
    ParentDocumentRetriever,
)
from langchain_community.retrievers import KNNRetriever
from langchain_core.documents import BaseDocumentCompressor, Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langchain_core.stores import InMemoryStore
from langchain_core.vectorstores import InMemoryVectorStore, VectorStoreRetriever
from langchain_text_splitters import CharacterTextSplitter

from selfrag_graph import Corpus, InputError, nodes
from tests.chroma import memory_chroma
from tests.fakes import QUESTION, WordEmbeddings

DOCUMENTS = [
    Document(
        f"Refund {at}.", id=str(at), metadata={"tenant": "AB"[at % 2], "year": 2024 + at // 30}
    )
    for at in range(60)
]

pytestmark = pytest.mark.parametrize("how", ["invoke", "ainvoke"])


class Reranker(BaseDocumentCompressor):
    saw: list = []  # noqa: RUF012

    def compress_documents(self, documents, query, callbacks=None):
        self.saw.append(len(documents))
        return documents[::-1]


class Broken(BaseRetriever):
    def _get_relevant_documents(self, query, **options):
        raise ConnectionError


def nearest(k=2):
    """Has `k` only as a field and takes no filter, as `BM25Retriever` does."""
    return KNNRetriever.from_documents(DOCUMENTS, WordEmbeddings(), k=k)


class Wide(BaseRetriever):
    def _get_relevant_documents(self, query, k=50):
        return DOCUMENTS[:k]


def reranked(inner):
    return ContextualCompressionRetriever(base_compressor=Reranker(), base_retriever=inner)


WRAPPERS = {
    "retry": lambda inner: inner.with_retry(),
    "fallbacks": lambda inner: inner.with_fallbacks([Broken()]),
    "as a fallback": lambda inner: Broken().with_fallbacks([inner]),
    "fields": lambda inner: inner.configurable_fields(tags=ConfigurableField("tags")),
    "alternatives": lambda inner: (
        Broken()
        .configurable_alternatives(ConfigurableField("which"), other=inner)
        .with_config(configurable={"which": "other"})
    ),
    "ensemble": lambda inner: EnsembleRetriever(retrievers=[inner, inner.with_retry()]),
    "merger": lambda inner: MergerRetriever(retrievers=[inner]),
    "compression": reranked,
    "multi-query": lambda inner: MultiQueryRetriever.from_llm(
        inner, FakeListChatModel(responses=["refunds\nrefunds"])
    ),
    "chain": lambda inner: RunnableLambda(str.lower) | inner | RunnableLambda(list),
    "nested": lambda inner: reranked(EnsembleRetriever(retrievers=[inner])).with_fallbacks([inner]),
}


@pytest.fixture(scope="module")
def store():
    store = memory_chroma()
    store.add_documents(DOCUMENTS)
    return store


@pytest.fixture(scope="module")
def corpus():
    corpus = Corpus(embedder=WordEmbeddings())
    corpus.add(DOCUMENTS)
    return corpus


def found(retriever, how, filter=None, top_k=9, config=None):
    state = QUESTION | {"filter": filter, "policy": {"top_k": top_k}}
    update = getattr(nodes.retrieve(retriever), how)(state, config)
    evidence = (asyncio.run(update) if how == "ainvoke" else update)["evidence"]
    return [(each["metadata"]["tenant"], each["metadata"]["year"]) for each in evidence]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", ["store", "corpus"])
def test_top_k_and_both_filters_reach_a_wrapped_retriever(store, corpus, wrapper, kind, how):
    own = {"k": 2, "filter": {"tenant": "A"}}
    inner = store.as_retriever(search_kwargs=own) if kind == "store" else corpus.as_retriever(**own)
    retriever = WRAPPERS[wrapper](inner)
    before = retriever.invoke("refunds")
    assert [tenant for tenant, _ in found(retriever, how)] == ["A"] * 9
    assert found(retriever, how, {"year": {"$gt": 2024, "$lt": 2030}}) == [("A", 2025)] * 9
    assert retriever.invoke("refunds") == before


@pytest.mark.parametrize(
    "first_stage",
    [
        lambda store, corpus: store.as_retriever(search_kwargs={"k": 50}),
        lambda store, corpus: store.as_retriever().bind(k=50),
        lambda store, corpus: corpus.as_retriever(k=50),
        lambda store, corpus: nearest(k=50),
        lambda store, corpus: Wide(),
    ],
)
def test_a_reranker_keeps_its_wider_first_stage(store, corpus, first_stage, how):
    retriever = reranked(first_stage(store, corpus))
    assert len(found(retriever, how, top_k=2)) == 2
    assert retriever.base_compressor.saw == [50]


def test_top_k_reaches_a_field_and_the_candidates_of_mmr(store, how):
    assert len(found(EnsembleRetriever(retrievers=[nearest()]), how)) == 9
    assert len(found(store.as_retriever(search_type="mmr"), how, top_k=25)) == 25


class Translating(VectorStoreRetriever):
    def _get_relevant_documents(self, query, *, run_manager, **options):
        tenant = options["filter"]["tenant"]
        return self.vectorstore.similarity_search(
            query, options["k"], filter=lambda hit: hit.metadata["tenant"] == tenant
        )

    async def _aget_relevant_documents(self, query, *, run_manager, **options):
        return self._get_relevant_documents(query, run_manager=run_manager, **options)


def test_a_subclass_of_a_stores_retriever_gets_k_and_the_filter_as_written(how):
    store = InMemoryVectorStore.from_documents(DOCUMENTS, WordEmbeddings())
    hits = found(Translating(vectorstore=store), how, {"tenant": "B"})
    assert [tenant for tenant, _ in hits] == ["B"] * 9


class Labelling(BaseRetriever):
    """Filters on a field that it adds itself, and that the store doesn't have."""

    inner: object
    model: object = None

    def _get_relevant_documents(self, query, **options):
        assert options == {"filter": {"plan": "free"}}
        hits = self.inner.invoke(query, k=3, filter={"tenant": "B"})
        return [
            Document(hit.page_content, metadata=hit.metadata | {"plan": "free"}) for hit in hits
        ]


@pytest.mark.parametrize("wrap", [lambda it: it, WRAPPERS["retry"], reranked])
def test_a_users_wrapper_reads_the_filter_from_its_keyword_arguments(store, wrap, how):
    model = FakeListChatModel(responses=[]).configurable_fields(tags=ConfigurableField("tags"))
    retriever = wrap(Labelling(inner=store.as_retriever(), model=model))
    assert [tenant for tenant, _ in found(retriever, how, {"plan": "free"})] == ["B"] * 3


class Stateful(BaseRetriever):
    """Counts its calls, and sets its retriever's filter before each."""

    k: int = 2
    calls: int = 0

    def __init__(self, inner):
        super().__init__()
        self._inner, self._lock = inner, threading.Lock()

    def _get_relevant_documents(self, query):
        assert isinstance(self._inner, VectorStoreRetriever)
        with self._lock:
            self.calls += 1
            self._inner.search_kwargs = {"k": self.k, "filter": {"tenant": "B"}}
            return self._inner.invoke(query)


@pytest.mark.parametrize("wrap", [lambda it: it, reranked])
def test_a_users_wrapper_is_called_itself_and_keeps_its_state(store, wrap, how):
    retriever = Stateful(store.as_retriever())
    assert [tenant for tenant, _ in found(wrap(retriever), how)] == ["B"] * 2
    assert retriever.calls == 1
    with pytest.raises(InputError, match="Stateful can't apply a filter"):
        found(wrap(retriever), how, {"year": 2025})


def test_each_store_of_an_ensemble_keeps_its_own_filter_in_its_own_form(store, how):
    other = InMemoryVectorStore.from_documents(DOCUMENTS, WordEmbeddings())
    of_a = store.as_retriever(search_kwargs={"filter": {"tenant": "A"}})
    of_one = other.as_retriever(search_kwargs={"filter": lambda hit: hit.id in ("1", "59")})
    hits = found(EnsembleRetriever(retrievers=[of_a, of_one]), how, {"year": 2025}, top_k=30)
    assert sorted(hits) == [("A", 2025)] * 15 + [("B", 2025)]


def test_a_filter_from_the_calls_config_holds_with_the_calls_filter(store, how):
    inner = store.as_retriever().configurable_fields(search_kwargs=ConfigurableField("search"))
    config = {"configurable": {"search": {"filter": {"tenant": "B"}}}}
    assert found(reranked(inner), how, {"year": 2025}, config=config) == [("B", 2025)] * 9


@pytest.mark.parametrize("other", [nearest(), RunnableLambda(lambda query: DOCUMENTS)])
def test_an_ensemble_with_a_member_that_cannot_filter_is_refused(store, other, how):
    with pytest.raises(InputError, match="can't apply a filter"):
        found(EnsembleRetriever(retrievers=[store.as_retriever(), other]), how, {"year": 2025})


def test_parents_are_filtered_only_if_their_children_have_their_metadata(how):
    parts = {"vectorstore": memory_chroma(), "docstore": InMemoryStore()}
    parents = ParentDocumentRetriever(child_splitter=CharacterTextSplitter(), **parts)
    parents.add_documents(DOCUMENTS)
    assert found(parents, how, {"tenant": "B", "year": 2025}) == [("B", 2025)] * 9
    assert len(found(MultiVectorRetriever(**parts), how)) == 9
    with pytest.raises(InputError, match="may lack"):
        found(MultiVectorRetriever(**parts), how, {"year": 2025})
