import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.documents import Document
from langgraph.cache.memory import InMemoryCache

from selfrag_graph import Corpus, InputError, build_graph
from selfrag_graph.testing import FakeBackend
from tests.fakes import QUESTION, REFUNDS, SEPARATE, Script, WordEmbeddings, documents
from tests.provider import Says

# One tenant has more passages, so a result's usage shows whose it is.
DAYS = {"north": [5], "south": [7, 7]}
TENANTS = [*DAYS] * 100


@pytest.fixture
def corpus(tmp_path):
    corpus = Corpus(tmp_path, embedder=WordEmbeddings())
    corpus.add(
        Document(
            f"Refunds take {days} days. Shop {at}.", id=f"{tenant}{at}", metadata={"t": tenant}
        )
        for tenant, each in DAYS.items()
        for at, days in enumerate(each)
    )
    return corpus


def by_threads(graph):
    with ThreadPoolExecutor(len(TENANTS)) as pool:
        return list(
            pool.map(lambda t: graph.invoke(QUESTION, context={"filter": {"t": t}}), TENANTS)
        )


def by_asyncio(graph):
    async def all_at_once():
        runs = (graph.ainvoke(QUESTION, context={"filter": {"t": t}}) for t in TENANTS)
        return await asyncio.gather(*runs)

    return asyncio.run(all_at_once())


@pytest.mark.parametrize("run", [by_threads, by_asyncio])
def test_200_questions_at_once_keep_their_own_passages_and_usage(corpus, run):
    results = run(build_graph(corpus.as_retriever(), FakeBackend()))
    for tenant, result in zip(TENANTS, results, strict=True):
        assert {passage["metadata"]["t"] for passage in result["passages"]} == {tenant}
        assert result["answer"] == f"Refunds take {DAYS[tenant][0]} days."
        assert result["usage"]["calls"] == 2 + 3 * len(DAYS[tenant])


def test_cancelling_a_run_stops_its_calls(provider):
    provider.script["relevance"] = Says("yes", delay=0.3)
    graph = build_graph(lambda q, f: documents(REFUNDS), provider.model(), policy=SEPARATE)

    async def cancelled():
        run = asyncio.create_task(graph.ainvoke(QUESTION))
        while not provider.asked("relevance"):
            await asyncio.sleep(0.01)
        run.cancel()
        await asyncio.wait([run])
        await asyncio.sleep(0.8)
        return run.cancelled()

    assert asyncio.run(cancelled())
    assert [role for role, _ in provider.requests] == ["gate", "relevance"]


@pytest.mark.parametrize(
    "context", [None, {"filter": None}, {"filter": {}}, {"policy": {"require_filter": False}}]
)
def test_a_required_filter_cannot_be_left_out_or_turned_off(context):
    script = Script(policy={"require_filter": True})
    with pytest.raises(InputError, match="requires a filter"):
        script.run(context=context)
    assert script.run(context={"filter": {"t": "north"}})["status"] == "supported"


def test_a_verdict_is_paid_for_once_and_only_for_the_same_passage_model_and_prompts(
    corpus, provider
):
    cache = InMemoryCache()

    def calls(tenant, model=None):
        model = model or provider.model()
        graph = build_graph(corpus.as_retriever(), model, policy=SEPARATE, cache=cache)
        result = graph.invoke(QUESTION, context={"filter": {"t": tenant}})
        assert {passage["metadata"]["t"] for passage in result["passages"]} == {tenant}
        return {role: cost["calls"] for role, cost in result["usage"]["by_role"].items()}

    first = calls("north")
    assert calls("north") == dict.fromkeys(first, 0) | {"writer": 1}
    assert calls("south")["relevance"] == 2
    assert calls("north", provider.model().model_copy(update={"model_name": "other"})) == first


def test_an_unreadable_verdict_is_not_cached(provider):
    provider.script["utility"] = ["eh", "eh", "5"]
    policy, cache = SEPARATE.replace(max_rewrites=0), InMemoryCache()
    graph = build_graph(
        lambda q, f: documents(REFUNDS), provider.model(), cache=cache, policy=policy
    )
    assert [graph.invoke(QUESTION)["status"] for _ in range(2)] == ["abstained", "supported"]


def test_a_question_past_the_limit_is_refused():
    with pytest.raises(InputError, match="max_question_chars"):
        Script().run({"question": "why " * 6000})


@pytest.mark.parametrize("place", ["input", "config"])
def test_a_context_in_the_wrong_place_is_refused(place):
    misplaced = {"context": {"filter": {"t": "north"}}}
    with pytest.raises(InputError, match="argument of its own"):
        Script().run(*([QUESTION | misplaced] if place == "input" else [QUESTION, misplaced]))
