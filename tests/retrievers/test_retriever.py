import asyncio
from uuid import uuid4

import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.vectorstores import InMemoryVectorStore

from selfrag_graph import Corpus, InputError, nodes
from tests.fakes import QUESTION, WordEmbeddings

DOCUMENTS = [
    Document(f"Refunds for {team} in {year}.", id=uuid4().hex, metadata={"team": team, "y": year})
    for team in ("hr", "it")
    for year in range(2020, 2024)
]


class Unfiltered(BaseRetriever):
    def _get_relevant_documents(self, query):
        return DOCUMENTS


class Careless(BaseRetriever):
    def _get_relevant_documents(self, query, **kwargs):
        return DOCUMENTS


def found(retriever, **state):
    return nodes.retrieve(retriever).invoke(QUESTION | state)["evidence"]


def test_top_k_reaches_a_vector_store():
    store = InMemoryVectorStore.from_documents(DOCUMENTS, WordEmbeddings())
    assert len(found(store.as_retriever(), policy={"top_k": 7})) == 7


def test_options_reach_a_retriever_that_is_only_sync():
    class Sync(BaseRetriever):
        def _get_relevant_documents(self, query, k=1, filter=None):
            return [d for d in DOCUMENTS if d.metadata["team"] == filter["team"]][:k]

    state = QUESTION | {"filter": {"team": "it"}}
    assert len(asyncio.run(nodes.retrieve(Sync()).ainvoke(state))["evidence"]) == 4


@pytest.mark.parametrize("retriever", [Unfiltered(), Careless()])
def test_a_retriever_that_ignores_the_filter_is_an_error(retriever):
    assert len(found(retriever)) == 5
    with pytest.raises(InputError, match="can't apply a filter"):
        found(retriever, filter={"team": "hr"})


@pytest.mark.parametrize("bound", [False, True])
def test_a_calls_filter_narrows_the_retrievers_own(bound):
    corpus, own = Corpus(embedder=WordEmbeddings()), {"team": "hr"}
    corpus.add(DOCUMENTS)
    retriever = corpus.as_retriever().bind(filter=own) if bound else corpus.as_retriever(filter=own)
    assert [p["text"] for p in found(retriever, filter={"y": 2021})] == ["Refunds for hr in 2021."]


def test_an_async_function_is_a_retriever():
    async def search(query, filter):
        return [f"{query} {filter}"]

    update = asyncio.run(nodes.retrieve(search).ainvoke({"question": "q", "filter": {"a": 1}}))
    assert update["evidence"][0]["text"] == "q {'a': 1}"


def test_a_function_without_a_filter_argument_is_refused():
    with pytest.raises(InputError, match="query, filter"):
        nodes.retrieve(lambda query: [])


def test_a_corpus_in_place_of_its_retriever_gets_a_hint():
    with pytest.raises(InputError, match="as_retriever"):
        nodes.retrieve(Corpus(embedder=WordEmbeddings()))
