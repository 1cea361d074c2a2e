"""Review, the filter and the threshold hold however a run reaches its end."""

import asyncio
import json
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from selfrag_graph import InputError, Policy, as_tool, build_graph, build_long_graph, nodes
from selfrag_graph.testing import FakeBackend
from tests.fakes import QUESTION, Script
from tests.integrations.test_tool import ASKED, agent_with

THREAD = {"configurable": {"thread_id": "1"}}
DAYS = {"north": "Refunds take 5 days.", "south": "Refunds take 7 days."}
SOUTH = {"filter": {"shop": "south"}}


def search(query, filter):
    return [DAYS[filter["shop"]]] if filter else [*DAYS.values()]


def backend():
    return FakeBackend(utility=4)  # a confidence of 0.75


def by_hand(policy, *, review=True, begin=True, checkpointer=None):
    fake = backend()
    steps = [
        *([nodes.begin(policy)] if begin else []),
        nodes.retrieve(search),
        nodes.draft(fake.writer("writer")),
        nodes.support(fake.judge("support")),
        nodes.utility(fake.judge("utility")),
    ]
    graph = StateGraph(nodes.State).add_sequence([(step.name, step) for step in steps])
    graph.add_edge(START, steps[0].name).add_node("take", lambda state: {"chosen": 0})
    graph.add_edge("utility", "take").add_node("finish", nodes.finish())
    graph.add_node("review", nodes.review(fake.judge("support"))).add_edge("review", "finish")
    waits = review and policy.review != "never"
    return graph.add_edge("take", "review" if waits else "finish").compile(checkpointer)


def take_the_first(state):
    return {"route": "finish", "chosen": 0}


class Desk(TypedDict):
    question: str
    answer: str
    policy: str


def parent_of(graph, checkpointer, state=Desk):
    return StateGraph(state).add_node("ask", graph).add_edge(START, "ask").compile(checkpointer)


def stock(policy, build=build_graph, **options):
    return build(search, backend(), policy=policy, **options)


WAYS = {
    "stock": lambda policy, saver: stock(policy, checkpointer=saver),
    "long": lambda policy, saver: stock(policy, build_long_graph, checkpointer=saver),
    "by hand": lambda policy, saver: by_hand(policy, checkpointer=saver),
    "replaced": lambda p, saver: stock(p, checkpointer=saver, replace={"select": take_the_first}),
    "in a parent": lambda policy, saver: parent_of(stock(policy), saver),
    "as a tool": lambda policy, saver: agent_with(as_tool(stock(policy)), checkpointer=saver),
}


def sent(graph, input, how, context):
    """All that reaches the asker."""
    if how == "invoke":
        result = graph.invoke(input, THREAD, context=context)
        return str([result.get("answer"), [message.text for message in result.get("messages", [])]])
    modes = ["custom", "messages"]
    chunks = graph.stream(input, THREAD, context=context, stream_mode=modes, subgraphs=True)
    return str([data if mode == "custom" else data[0].text for _, mode, data in chunks])


@pytest.mark.parametrize("how", ["invoke", "stream"])
@pytest.mark.parametrize("way", WAYS)
class TestEachWay:
    def run(self, way, how, policy, context=SOUTH):
        self.graph = WAYS[way](policy, InMemorySaver())
        return sent(self.graph, ASKED if way == "as a tool" else QUESTION, how, context)

    def test_the_filter_holds(self, way, how):
        said = self.run(way, how, Policy())
        assert ("7 days" in said, "5 days" in said) == (True, False)
        with pytest.raises(InputError, match="requires a filter"):
            self.run(way, how, Policy(require_filter=True), None)

    def test_the_threshold_holds(self, way, how):
        said = self.run(way, how, Policy(min_confidence=0.9))
        assert ("7 days" in said, "could not find" in said) == (False, True)

    def test_review_holds(self, way, how):
        assert "7 days" not in self.run(way, how, Policy(review="always", stream_drafts=True))
        assert "7 days" in sent(self.graph, Command(resume="approve"), how, SOUTH)


def jump(state):
    return Command(goto="finish", update={"route": "finish", "chosen": 0})


UNREVIEWED = {
    "no review node": lambda p: by_hand(p, review=False, checkpointer=InMemorySaver()),
    "a jump": lambda p: stock(p, checkpointer=InMemorySaver(), replace={"select": jump}),
    "a jump to the user's finish": lambda p: stock(
        p, checkpointer=InMemorySaver(), replace={"select": jump, "finish": nodes.abstain()}
    ),
}


@pytest.mark.parametrize("review", ["always", 0.9])
@pytest.mark.parametrize("way", UNREVIEWED)
def test_finish_refuses_an_answer_that_lacks_its_review(way, review):
    graph, events = UNREVIEWED[way](Policy(review=review, stream_drafts=True)), []
    with pytest.raises(InputError, match="no reviewer has approved"):
        events += graph.stream(QUESTION, THREAD, stream_mode="custom")
    assert {event["type"] for event in events} == {"progress"}


def test_a_graph_without_begin_still_keeps_to_the_calls_policy():
    graph = by_hand(Policy(), begin=False)
    result = graph.invoke(QUESTION, context={"policy": {"min_confidence": 0.9}})
    assert result["reason"] == "low_confidence"


def echoing():
    return Script(policy={"review": "always"}, gate="no", writer=lambda r: f"On {r.question}").graph


def ask_twice(graph, **options):
    return [
        graph.invoke({"question": question, "policy": "H-17"}, THREAD, **options)["__interrupt__"][
            0
        ]
        for question in ("refunds", "salaries")
    ]


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("depth", [1, 2])
def test_in_a_parent_a_decision_holds_only_for_the_answer_shown(durability, depth, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "threads")) as saver:
        graph = parent_of(echoing() if depth == 1 else parent_of(echoing(), None), saver)

        def run(input):
            return graph.invoke(input, THREAD, durability=durability)

        ask_twice(graph, durability=durability)
        result = run(Command(resume="approve"))
        [pause] = result["__interrupt__"]
        assert ("answer" in result, pause.value["answer"]) == (False, "On salaries")
        assert "could not find" in run(Command(resume={pause.id: "reject"}))["answer"]

        run({"question": "gifts"})
        assert run(Command(resume="approve"))["answer"] == "On gifts"


def test_a_decision_that_names_its_pause_is_not_asked_for_twice():
    graph = parent_of(echoing(), InMemorySaver())
    _, second = ask_twice(graph)
    assert graph.invoke(Command(resume={second.id: "approve"}), THREAD)["answer"] == "On salaries"


def test_a_chats_second_message_is_not_released_on_the_first_ones_approval():
    graph = parent_of(echoing(), InMemorySaver(), MessagesState)

    async def run():
        for said in ("refunds", "salaries"):
            await graph.ainvoke({"messages": [("user", said)]}, THREAD)
        return await graph.ainvoke(Command(resume="approve"), THREAD)

    assert [message.type for message in asyncio.run(run())["messages"]] == ["human", "human"]


def test_an_answer_edited_while_it_waits_is_shown_again():
    graph = stock(Policy(review="always"), checkpointer=InMemorySaver())
    graph.invoke(QUESTION, THREAD, context=SOUTH)
    [draft] = graph.get_state(THREAD).values["candidates"]
    graph.update_state(THREAD, {"candidates": [draft | {"text": "Never."}]}, as_node="select")
    [pause] = graph.invoke(Command(resume="approve"), THREAD)["__interrupt__"]
    assert pause.value["answer"] == "Never."


STRICT = {"min_confidence": 0.9}


@pytest.mark.parametrize(
    "call",
    [
        lambda graph: graph.invoke(QUESTION, **SOUTH),
        lambda graph: graph.invoke(QUESTION, where=SOUTH["filter"]),
        lambda graph: graph.batch([QUESTION], filters=SOUTH["filter"]),
        lambda graph: graph.bind(policy=STRICT).invoke(QUESTION),
        lambda graph: asyncio.run(graph.ainvoke(QUESTION, review="always")),
        lambda graph: graph.invoke(QUESTION | {"policy": STRICT}),
        lambda graph: graph.invoke(QUESTION | {"policy": Policy(**STRICT)}),
        lambda graph: graph.invoke(QUESTION | SOUTH, context={"filter": None}),
        lambda graph: graph.invoke(QUESTION, {"policy": STRICT}),
        lambda graph: graph.invoke(QUESTION, context=STRICT),
        lambda graph: graph.invoke(QUESTION, context={"review": "always"}),
        lambda graph: graph.invoke(QUESTION | {"instructions": "Be brief."}),
        lambda graph: parent_of(graph, None).invoke(QUESTION | {"policy": STRICT}),
        lambda _: by_hand(Policy()).invoke(QUESTION | {"policy": STRICT}),
        lambda _: by_hand(Policy()).invoke(QUESTION | SOUTH, context={"filter": {"shop": "north"}}),
    ],
)
def test_a_guard_in_the_wrong_place_is_an_error(call):
    with pytest.raises(InputError, match="would be ignored: pass it as context="):
        call(stock(Policy()))


@pytest.fixture(params=["load", "validate", "dict", "written by hand"])
def saved(request, tmp_path):
    text = Policy(top_k=3).model_dump_json()
    loose = '{"top_k": 3, "review": 0.1, "min_confidence": 0.1}'
    (path := tmp_path / "policy.json").write_text(loose if "hand" in request.param else text)
    read = {"validate": Policy.model_validate_json(text), "dict": json.loads(text)}
    return read.get(request.param) or Policy.load(path)


def test_a_saved_policy_never_loosens_the_graphs_guards(saved):
    reviewed = stock(Policy(review="always"), checkpointer=InMemorySaver())
    assert "__interrupt__" in reviewed.invoke(QUESTION, THREAD, context={"policy": saved})
    wary = stock(Policy(**STRICT), checkpointer=InMemorySaver())
    result = wary.invoke(QUESTION, THREAD, context={"policy": saved})
    assert (result["reason"], result["trace"][0]["policy"]["top_k"]) == ("low_confidence", 3)


def test_a_tools_saved_policy_never_loosens_the_agents_guards(saved):
    tool = as_tool(stock(Policy()), context={"policy": saved})
    agent = agent_with(tool, checkpointer=InMemorySaver())
    messages = agent.invoke(ASKED, THREAD, context={"policy": STRICT})["messages"]
    assert messages[2].content.startswith("NO ANSWER (low_confidence)")


def test_a_saved_policy_may_tighten_them(tmp_path):
    (path := tmp_path / "policy.json").write_text(Policy(**STRICT).model_dump_json())
    graph = stock(Policy(min_confidence=0.2))
    assert graph.invoke(QUESTION, context={"policy": Policy.load(path)})["status"] == "abstained"


def test_a_saved_policy_leaves_a_calibrated_threshold_on_its_own_scale(saved):
    graph = stock(Policy(confidence_bias=-3, min_confidence=0.7), checkpointer=InMemorySaver())
    assert graph.invoke(QUESTION, THREAD, context={"policy": saved})["reason"] == "low_confidence"


def test_approval_does_not_lift_the_threshold():
    policy, own = Policy(review="always", **STRICT), {"select": take_the_first}
    graph = stock(policy, checkpointer=InMemorySaver(), replace=own)
    graph.invoke(QUESTION, THREAD)
    assert graph.invoke(Command(resume="approve"), THREAD)["reason"] == "low_confidence"


def test_a_parents_own_keys_are_not_taken_for_misplaced_guards():
    own = {"policy_id": "P-1", "filter_id": 2, "review": "yearly"}
    assert "5 days" in parent_of(stock(Policy()), None).invoke(QUESTION, context=own)["answer"]
