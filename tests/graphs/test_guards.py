"""Filters, review and thresholds hold unless a caller names them."""

import asyncio

import pytest
from langchain_classic.retrievers import ContextualCompressionRetriever
from langchain_classic.retrievers.document_compressors import DocumentCompressorPipeline
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import ConfigurableField, RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from selfrag_graph import (
    InputError,
    Policy,
    as_tool,
    build_graph,
    build_long_graph,
    build_plain_graph,
    evaluate,
    nodes,
)
from selfrag_graph.testing import FakeBackend
from tests.chroma import memory_chroma
from tests.fakes import QUESTION, REFUNDS, Script
from tests.integrations.test_tool import ASKED, agent_with

THREAD = {"configurable": {"thread_id": "1"}}
LABELLED = [QUESTION | {"answers": ["5 days"]}]


def chroma():
    rows = [{"tenant": tenant, "year": year} for tenant in "AB" for year in (2024, 2025)]
    texts = [f"Refunds for tenant {row['tenant']} in {row['year']}." for row in rows]
    store = memory_chroma()
    store.add_texts(texts, rows)
    return store


class Compressing(BaseRetriever):
    """Passes its options on, as `ContextualCompressionRetriever` does."""

    base_retriever: object

    def _get_relevant_documents(self, query, **options):
        return self.base_retriever.invoke(query, **options)


class Merging(BaseRetriever):
    retrievers: list

    def _get_relevant_documents(self, query, **options):
        return [hit for each in self.retrievers for hit in each.invoke(query, **options)]


def closure():
    return RunnableLambda(lambda query, **options: of_tenant("A").invoke(query, **options))


def compressed(inner):
    nothing = DocumentCompressorPipeline(transformers=[])
    return ContextualCompressionRetriever(base_compressor=nothing, base_retriever=inner)


def configured():
    inner = chroma().as_retriever().configurable_fields(search_kwargs=ConfigurableField("search"))
    return inner.with_config(configurable={"search": {"filter": {"tenant": "A"}}})


def of_tenant(tenant):
    return chroma().as_retriever(search_kwargs={"filter": {"tenant": tenant}})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: Compressing(base_retriever=inner),
        lambda inner: Merging(retrievers=[Compressing(base_retriever=inner)]).with_retry(),
        lambda _: Compressing(base_retriever=chroma().as_retriever().bind(filter={"tenant": "A"})),
        compressed,
        lambda _: compressed(configured()),
    ],
)
@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_a_wrapped_retriever_keeps_its_own_filter(wrap, how):
    graph = build_graph(wrap(of_tenant("A")), FakeBackend())
    run = getattr(graph, how)(QUESTION, context={"filter": {"year": 2025}})
    result = asyncio.run(run) if how == "ainvoke" else run
    assert [p["metadata"] for p in result["passages"]] == [{"tenant": "A", "year": 2025}]


@pytest.mark.parametrize(
    "retriever",
    [
        lambda: Merging(retrievers=[of_tenant("A"), of_tenant("B")]),
        closure,
        lambda: Compressing(base_retriever=closure()),
        lambda: Compressing(base_retriever=configured()),
    ],
)
def test_a_filter_that_might_replace_another_is_refused(retriever):
    with pytest.raises(InputError, match="can't apply a filter"):
        build_graph(retriever(), FakeBackend()).invoke(QUESTION, context={"filter": {"year": 2025}})


@pytest.mark.parametrize(
    "filter",
    [
        {"$and": [{}]},
        {"$or": [{"team": "shop"}, {}]},
        {"$and": [{"$or": [{"$and": [{}, {}]}, {"team": "shop"}]}]},
        {"team": {"$nin": []}},
    ],
)
def test_a_filter_that_excludes_nothing_is_no_filter(filter):
    script = Script(policy={"require_filter": True})
    with pytest.raises(InputError, match="requires a filter"):
        script.run(context={"filter": filter})
    assert script.run(context={"filter": {"$and": [filter, {"a": 1}]}})["status"] == "supported"


def reviewed(policy=None, build=build_graph, **options):
    options = {"checkpointer": InMemorySaver(), **options}
    return Script(policy=policy or {"review": "always"}, options=options, build=build, utility=4)


@pytest.mark.parametrize("decision", ["approve", {"decision": "correct", "answer": "Five days."}])
@pytest.mark.parametrize("second", [{"question": "And gifts?"}, {"messages": [("user", "Hi")]}])
@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_a_second_question_cannot_take_the_place_of_one_under_review(decision, second, how):
    graph = reviewed().graph

    def run(input):
        result = getattr(graph, how)(input, THREAD)
        return asyncio.run(result) if how == "ainvoke" else result

    [pause] = run(QUESTION)["__interrupt__"]
    with pytest.raises(InputError, match="awaits review"):
        run(second)
    with pytest.raises(InputError, match="awaits review"):
        run(Command(update={"question": "And gifts?"}))
    result = run(Command(resume=decision))
    assert result["question"] == pause.value["question"]
    assert result["review"]["proposed"] == pause.value["answer"]
    assert "__interrupt__" in run(second)


def test_a_graph_with_its_own_checkpointer_is_resumed_inside_another():
    parent = StateGraph(nodes.State).add_node("ask", reviewed().graph).add_edge(START, "ask")
    graph = parent.compile(checkpointer=InMemorySaver())
    assert "__interrupt__" in graph.invoke(QUESTION, THREAD)
    assert graph.invoke(Command(resume="approve"), THREAD)["status"] == "supported"


def test_in_a_graph_wired_by_hand_a_decision_is_not_applied_to_a_later_answer():
    graph = reviewed().graph.builder.compile(checkpointer=InMemorySaver())
    graph.invoke(QUESTION, THREAD)
    graph.invoke({"question": "And gifts?"}, THREAD)
    [pause] = graph.invoke(Command(resume="approve"), THREAD)["__interrupt__"]
    assert (pause.value["question"], "decide again" in pause.value["error"]) == ("And gifts?", True)
    assert graph.invoke(Command(resume="approve"), THREAD)["status"] == "supported"


def test_the_calls_of_a_replaced_node_count_against_the_budget():
    def grade(state):
        update = nodes.grade(lambda request: "relevant").invoke(state)
        return {key: update[key] for key in ("evidence", "trace")}

    result = Script(policy={"max_calls": 4}, options={"replace": {"grade": grade}}).run()
    assert (result["reason"], result["usage"]["calls"]) == ("budget", 3)


def test_a_threads_id_does_not_pass_for_a_checkpointer():
    script = Script(policy={"review": "always"})
    with pytest.raises(InputError, match="checkpointer"):
        script.run(QUESTION, THREAD)
    assert not script.asked


OVERRIDES = [Policy(top_k=3), {"top_k": 3}, Policy.lenient(), Policy().replace(max_rewrites=0)]


@pytest.mark.parametrize("policy", OVERRIDES)
def test_a_calls_policy_leaves_the_guards_that_it_does_not_name(policy):
    context = {"policy": policy}
    assert "__interrupt__" in reviewed().run(QUESTION, THREAD, context=context)
    wary = reviewed({"min_confidence": 0.9})
    assert wary.run(QUESTION, THREAD, context=context)["reason"] == "low_confidence"
    assert evaluate(wary.graph, LABELLED, policy=policy).graphs["selfrag"].abstained.count == 1


def test_a_call_lifts_a_guard_by_naming_it():
    script = reviewed({"review": "always", "min_confidence": 0.9, "min_utility": 0.9})
    context = {"policy": Policy.balanced().replace(review="never", min_confidence=0)}
    assert script.run(QUESTION, THREAD, context=context)["status"] == "supported"


@pytest.mark.parametrize("own", OVERRIDES)
@pytest.mark.parametrize("guarded", ["graph", "agent"])
def test_a_tools_policy_leaves_the_guards_of_the_graph_and_the_agent(own, guarded):
    guard = {"min_confidence": 0.9}
    script = Script(policy=guard if guarded == "graph" else None, utility=4)
    agent = agent_with(as_tool(script.graph, context={"policy": own}))
    messages = agent.invoke(ASKED, context={"policy": guard} if guarded == "agent" else None)
    assert messages["messages"][2].content.startswith("NO ANSWER (low_confidence)")


@pytest.mark.parametrize("guard", [{"review": "always"}, {"review": 0.5}, {"min_confidence": 0.5}])
@pytest.mark.parametrize("where", ["graph", "call"])
def test_the_plain_graph_refuses_a_guard_that_it_cannot_apply(guard, where):
    own, context = (Policy(**guard), {}) if where == "graph" else (None, {"policy": guard})
    graph = build_plain_graph(
        lambda q, f: [REFUNDS], FakeBackend(), policy=own, checkpointer=InMemorySaver()
    )
    with pytest.raises(InputError, match="plain RAG checks nothing"):
        graph.invoke(QUESTION, THREAD, context=context)


@pytest.mark.parametrize(
    "review",
    [
        lambda state: {},
        lambda state: None,
        lambda state: state,
        lambda state, runtime: Command(update={"review": None}),
    ],
)
@pytest.mark.parametrize("build", [build_graph, build_long_graph])
def test_a_replaced_review_that_gives_no_route_releases_nothing(review, build):
    script = reviewed(build=build, replace={"review": review})
    with pytest.raises(InputError, match="review gave no route"):
        script.run(QUESTION, THREAD)
    assert script.graph.get_state(THREAD).values["answer"] is None


def test_a_replaced_review_may_be_async_and_take_what_langgraph_injects():
    async def review(state, config, runtime):
        return {"route": runtime.context["route"]}

    graph = reviewed(replace={"review": review}).graph
    result = asyncio.run(graph.ainvoke(QUESTION, THREAD, context={"route": "finish"}))
    assert result["status"] == "supported"


@pytest.mark.parametrize(
    ("name", "update"),
    [("select", {"route": "finish", "chosen": 0}), ("gate", {"route": "retrieve"})],
)
def test_a_graph_whose_own_node_gives_a_bare_trace_entry_is_evaluated(name, update):
    script = Script(options={"replace": {name: lambda state: update | {"trace": [{"node": name}]}}})
    report = evaluate(script.graph, LABELLED)
    figures = report.graphs["selfrag"]
    assert (figures.right.value, "<table" in report.html()) == (1, True)
    assert all(share.value == 1 for share in figures.nodes.values())
