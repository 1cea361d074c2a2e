"""Graphs of the user's own: their nodes, keys, wiring and instructions."""

import asyncio
import json
import operator
from typing import Annotated

import pytest
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from examples import by_hand
from selfrag_graph import (
    InputError,
    Policy,
    Request,
    Stepper,
    as_tool,
    build_graph,
    build_long_graph,
    nodes,
)
from selfrag_graph.backends import ChatBackend
from selfrag_graph.retrievers import public
from selfrag_graph.testing import FakeBackend
from tests.backends.test_joint import ANSWER, PASSED, calls
from tests.fakes import QUESTION, REFUNDS, SHIPPING, Script, documents, entry_of, path_of

THREAD = {"configurable": {"thread_id": "1"}}
HISTORY = {"history": [("user", "Hi"), ("assistant", "Hello")]}


def shop(query, filter):
    return documents(SHIPPING, REFUNDS)


@pytest.fixture
def chat(provider):
    provider.script |= {"joint_draft": ANSWER, "joint_check": PASSED}
    return ChatBackend(provider.model())


def test_wired_by_hand_an_answer_takes_two_calls_and_has_the_stock_graphs_confidence(chat):
    ours, stock = (build(shop, chat).invoke(QUESTION) for build in (by_hand.build, build_graph))
    assert (ours["usage"]["calls"], ours["confidence"]) == (2, pytest.approx(0.98 * 0.9))
    assert ours["sentences"] == stock["sentences"]


def test_wired_by_hand_a_decision_goes_to_the_role_that_its_node_was_given(chat, provider):
    steps = [nodes.retrieve(shop), nodes.joint_draft(chat), nodes.grade(chat), nodes.draft(chat)]
    steps += [nodes.joint_check(chat), nodes.support(chat), nodes.utility(lambda request: 1)]
    graph = StateGraph(nodes.State).add_sequence(steps).add_edge(START, "retrieve").compile()
    [rated] = graph.invoke(QUESTION)["utility"]
    assert (rated["verdict"]["probabilities"], len(calls(provider))) == ({"1": 1}, 2)


def test_a_joint_node_names_what_it_needs():
    with pytest.raises(InputError, match="chat model"):
        nodes.joint_draft(FakeBackend())


def asked_about_each(state):
    return [Request(question=state["question"], passages=[each]) for each in state["evidence"]]


def screens(judge):
    async def side_by_side(state):
        await asyncio.gather(*map(judge.ainvoke, asked_about_each(state)))

    return {
        "a batch": lambda state: judge.batch(asked_about_each(state)) and None,
        "one by one": lambda state: [*map(judge.invoke, asked_about_each(state))] and None,
        "side by side": side_by_side,
        "a runnable": RunnableLambda(lambda state: judge.batch(asked_about_each(state)) and {}),
    }


@pytest.mark.parametrize("most", [None, 4])
@pytest.mark.parametrize("how", screens(None))
def test_a_users_node_is_counted_traced_and_held_to_the_budget(how, most):
    fake = FakeBackend()
    graph = build_graph(
        lambda query, filter: [f"Refunds take {n} days in shop {n}." for n in range(5)],
        fake,
        policy=Policy(max_calls=most),
        after={"retrieve": nodes.node(screens(fake.judge("relevance"))[how], "screen")},
    )
    result = asyncio.run(graph.ainvoke(QUESTION))
    made, entry = sum(map(len, fake.requests.values())), entry_of(result, "screen")
    assert result["usage"]["calls"] == made
    if most:
        assert (made <= most, result["reason"], entry["stopped"]) == (True, "budget", "max_calls")
    else:
        assert (entry["cost"]["calls"], len(entry["replies"])) == (5, 5)


def test_no_answer_goes_out_past_a_node_that_the_budget_stopped():
    judge = FakeBackend().judge("relevance")

    def vet(state):
        judge.batch(asked_about_each(state) * 10)

    result = Script(policy={"max_calls": 9}, options={"after": {"draft": vet}}).run()
    assert (result["reason"], result["sentences"]) == ("budget", [])


class Planned(nodes.State, total=False):
    plan: str
    seen: Annotated[list[str], operator.add]


def for_the_plan(state: nodes.State):
    kept = [passage for passage in state["evidence"] if state["plan"] in passage["text"]]
    return {"evidence": kept, "seen": [passage["id"] for passage in state["evidence"]]}


@pytest.mark.parametrize("build", [build_graph, build_long_graph])
def test_a_node_after_another_reads_and_writes_the_users_own_keys(build):
    found = documents("Refunds take 9 days on Basic.", "Refunds take 2 days on Pro.")
    options = {"state_schema": Planned, "after": {"retrieve": for_the_plan}}
    graph = build(lambda q, f: found, FakeBackend(), policy=Policy(max_sentences=1), **options)
    result = graph.invoke(QUESTION | {"plan": "Pro"})
    assert result["answer"].startswith("Refunds take 2 days on Pro.")
    assert (result["plan"], result["seen"]) == ("Pro", ["doc1", "doc2"])
    assert path_of(result)[2:5] == ["retrieve", "for_the_plan", "grade"]


def test_a_reranker_leaves_the_two_calls_as_they_are(chat, provider):
    def reverse(state):
        return {"evidence": state["evidence"][::-1]}

    graph = build_graph(lambda q, f: [REFUNDS, SHIPPING], chat, after={"retrieve": reverse})
    assert graph.invoke(QUESTION)["answer"] == "Refunds take 5 days."
    assert calls(provider) == ["joint_draft", "joint_check"]


@pytest.mark.parametrize(
    "name",
    ["begin", "follow_up", "gate", "grade", "draft", "support", "utility", "select", "finish"],
)
def test_a_node_may_follow_any_other_and_each_decision_is_still_made_once(name):
    plain = path_of(Script().run(QUESTION | HISTORY))
    path = path_of(Script(options={"after": {name: lambda state: {}}}).run(QUESTION | HISTORY))
    assert path[path.index(name) + 1] == f"after_{name}"
    assert sorted(path) == sorted([*plain, f"after_{name}"])


def test_a_passage_that_a_node_drops_after_grading_is_not_answered_from(chat, provider):
    def drop(state):
        kept = [passage for passage in state["evidence"] if passage["text"] != REFUNDS]
        return {"evidence": [passage | {"grade": "relevant"} for passage in kept]}

    provider.script["writer"] = "NO_ANSWER"
    result = build_graph(shop, chat, after={"grade": drop}).invoke(QUESTION)
    assert (result["status"], "5 days" in result["answer"]) == ("abstained", False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"after": {"search": print}}, "there is no node 'search'"),
        ({"after": {"grade": "rerank"}}, "a node is a function"),
        ({"state_schema": dict}, r"subclass of nodes\.State"),
    ],
)
def test_wiring_that_cannot_work_is_refused_when_it_is_built(options, message):
    with pytest.raises(InputError, match=message):
        Script(options=options)


def test_a_stepper_sets_any_key():
    options = {"state_schema": Planned, "after": {"retrieve": for_the_plan}}
    script = Script(options=options)
    walk = Stepper(script.graph, QUESTION | {"plan": "Shipping"}).until("gate")
    assert walk.set(query="money back", plan="Refunds").finish().status == "supported"
    assert script.asked["retriever"] == [("money back", None)]
    with pytest.raises(InputError, match="no key 'plans'"):
        walk.set(plans="Pro")


FRENCH = "Answer in French."
INSTRUCTED = {
    "context": lambda graph: graph.invoke(QUESTION, context={"instructions": FRENCH}),
    "system": lambda graph: graph.invoke({"messages": [("system", FRENCH), ("user", "Refunds?")]}),
    "tool": lambda graph: as_tool(graph, context={"instructions": FRENCH}).invoke(QUESTION),
}


@pytest.mark.parametrize("how", INSTRUCTED)
@pytest.mark.parametrize("policy", [Policy(), Policy(calls="separate")])
def test_a_calls_instructions_reach_the_writer_alone(chat, provider, how, policy):
    graph = build_graph(shop, chat, policy=policy, instructions="Be brief.")
    INSTRUCTED[how](graph)
    told = {role: json.dumps(body) for role, body in provider.requests if FRENCH in str(body)}
    assert [*told] == ["writer" if policy.calls == "separate" else "joint_draft"]
    assert all("Be brief." in sent for sent in told.values())
    provider.requests.clear()
    graph.invoke(QUESTION)
    assert FRENCH not in str(provider.requests)


def chat_of(graph, *turns, **options):
    for turn in turns:
        result = graph.invoke({"messages": turn}, THREAD, **options)
    return [m.text if m.type == "human" else m.type for m in result["messages"]]


def threaded(**roles):
    return Script(options={"checkpointer": InMemorySaver()}, **roles)


@pytest.mark.parametrize(
    "second",
    [
        [("user", "How long?")],
        [{"type": "human", "content": "How long?", "id": "m2"}],
        [("user", "Refunds?"), ("assistant", "Refunds take 5 days."), ("user", "How long?")],
    ],
)
def test_a_thread_keeps_its_whole_chat(second):
    script = threaded()
    assert chat_of(script.graph, [("user", "Refunds?")], second) == [
        "Refunds?",
        "ai",
        "How long?",
        "ai",
    ]
    history = [message.content for message in script.asked["writer"][-1].history]
    assert history == ["Refunds?", "Refunds take 5 days."]
    assert len(script.graph.get_state(THREAD).values["messages"]) == 4


def test_a_threads_earlier_messages_are_not_streamed_again():
    graph = threaded().graph
    for said in ("Refunds?", "How long?"):
        sent = [*graph.stream({"messages": [("user", said)]}, THREAD, stream_mode="messages")]
        assert [message.type for message, _ in sent] == ["ai"]


def test_a_changed_filter_drops_the_chat():
    script = threaded()
    chat_of(script.graph, [("user", "Refunds?")], context={"filter": {"team": "hr"}})
    chat = chat_of(script.graph, [("user", "How long?")], context={"filter": {"team": "it"}})
    assert (chat, script.asked["writer"][-1].history) == (["How long?", "ai"], [])


def test_the_message_of_a_turn_that_failed_is_not_taken_for_the_next_question():
    script = threaded(gate=lambda request: 1 // (request.question != "Boom"))
    with pytest.raises(ZeroDivisionError):
        chat_of(script.graph, [("user", "Boom")])
    script = Script(options={"checkpointer": script.graph.checkpointer})
    assert script.run(QUESTION, THREAD)["question"] == QUESTION["question"]


@pytest.mark.parametrize(
    "web", [RunnableLambda(lambda query: [REFUNDS]), lambda q, f: f or [REFUNDS]]
)
def test_a_public_fallback_is_searched_without_the_tenants_filter(web):
    script = Script([], options={"fallback": public(web)})
    result = script.run(context={"filter": {"tenant": "A"}})
    assert [passage["origin"] for passage in result["passages"]] == ["fallback"]
    assert {json.dumps(filter) for _, filter in script.asked["retriever"]} == {'{"tenant": "A"}'}


def test_a_fallback_that_cannot_apply_the_filter_names_the_way_to_make_it_public():
    with pytest.raises(InputError, match=r"retrievers\.public"):
        Script([], options={"fallback": RunnableLambda(lambda query: [REFUNDS])}).run(
            context={"filter": {"tenant": "A"}}
        )


@pytest.mark.parametrize(
    "reply",
    ["OFF_TOPIC", "NO_ANSWER\n`OFF_TOPIC`", "**OFF_TOPIC**\nSEARCH: weather\nRELEVANT: none"],
)
def test_a_question_outside_the_domain_gets_no_further_search(chat, provider, reply):
    provider.script["joint_draft"] = reply
    result = build_graph(shop, chat, domain="a bike shop").invoke({"question": "Will it rain?"})
    assert (result["reason"], result["usage"]["retrievals"]) == ("out_of_scope", 1)
    assert calls(provider) == ["joint_draft"]


def test_a_node_may_drop_the_passage_of_a_draft_that_failed():
    script = Script(
        lambda query: [SHIPPING if query == "refund time" else REFUNDS],
        relevance="relevant",
        writer=lambda r: "Owls." if "Refunds" in r.passages[0].text else "Shipping costs $8.",
        options={"after": {"retrieve": lambda state: {"evidence": state["evidence"][-1:]}}},
    )
    assert script.run()["answer"] == "Shipping costs $8."


def test_a_node_after_the_end_leaves_the_result_whole():
    assert len(Script(options={"after": {"finish": lambda state: {}}}).run()["passages"]) == 2


def test_a_stock_node_may_be_wrapped_and_put_in_its_own_place():
    own = {"next_part": lambda state: nodes.next_part().invoke(state)}
    script = Script(rewriter=FakeBackend(), options={"replace": own})
    asked = {"question": "How long do refunds take, and how long are returns open?"}
    assert script.run(asked)["status"] == "supported"


def test_a_key_that_the_graph_uses_itself_is_not_dropped_in_silence():
    with pytest.raises(InputError, match="uses the key 'source'"):
        Script(options={"state_schema": Planned}).run(QUESTION | {"source": "web"})


def test_a_question_on_a_chats_thread_gets_none_of_its_messages():
    graph = threaded(policy={"require_filter": True}).graph
    chat_of(graph, [("user", "Refunds?")], context={"filter": {"team": "hr"}})
    with pytest.raises(InputError, match="filter"):
        chat_of(graph, [("user", "And gifts?")])
    result = graph.invoke(QUESTION, THREAD, context={"filter": {"team": "it"}})
    assert (result["question"], "messages" in result) == (QUESTION["question"], False)


def test_the_last_system_message_is_the_one_in_force():
    script = threaded()
    chat_of(
        script.graph, *([("system", told), ("user", "Refunds?")] for told in ("French", "Welsh"))
    )
    assert script.asked["writer"][-1].instructions == "Welsh"


def test_a_steppers_changes_add_up_and_leave_the_guards():
    rated = {"Refunds take 5 days.": 4, "Gift cards are final.": 5}
    script = Script(policy={"review": 0.9}, utility=lambda request: rated[request.draft])
    walk = Stepper(script.graph, QUESTION).set(policy={"top_k": 3})
    assert walk.finish("approve").review.decision == "approve"
    edited = walk.edit(0, "Gift cards are final.").set(query="gifts").finish()
    assert (edited.answer, edited.review) == ("Gift cards are final.", None)


def test_a_blind_gate_beside_a_chat_writer_still_greets(chat, provider):
    gate = FakeBackend(gate="no").judge("gate")
    gate.blind, provider.script["joint_draft"] = True, "NO_ANSWER\nRELEVANT: none"
    assert build_graph(shop, chat, gate=gate).invoke({"question": "Hi"})["answer"] == "Hello!"
