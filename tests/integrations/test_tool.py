import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_tests.integration_tests import ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from selfrag_graph import InputError, as_tool
from tests.fakes import QUESTION, Script

CALL = {"name": "ask_documents", "args": QUESTION, "id": "1", "type": "tool_call"}
ASKED = {"messages": [("user", "Refunds?")]}


class Standard:
    @property
    def tool_constructor(self):
        return as_tool(Script().graph)

    @property
    def tool_invoke_params_example(self):
        return QUESTION


class TestUnit(Standard, ToolsUnitTests):
    pass


class TestIntegration(Standard, ToolsIntegrationTests):
    pass


class Caller(GenericFakeChatModel):
    disable_streaming: bool = True

    def bind_tools(self, tools, **options):
        return self


def agent_with(tool, call=CALL, **options):
    model = Caller(messages=iter([AIMessage("", tool_calls=[call]), "Done."]))
    return create_agent(model, [tool], **options)


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_an_agent_gets_a_short_cited_text_and_the_result_as_its_artifact(how):
    run = getattr(agent_with(as_tool(Script().graph)), how)(ASKED)
    message = (asyncio.run(run) if how == "ainvoke" else run)["messages"][2]
    assert message.content == "Refunds take 5 days. [1]\n\n[1] doc1"
    assert message.artifact["status"] == "supported"


def test_an_abstention_reads_as_one():
    assert as_tool(Script([]).graph).invoke(QUESTION).startswith("NO ANSWER (no_passages)")


@pytest.mark.parametrize("owner", ["tool", "agent"])
def test_the_filter_is_the_hosts_and_never_the_models(owner):
    script, context = Script(), {"filter": {"team": "hr"}}
    tool = as_tool(script.graph, context=context if owner == "tool" else None)
    agent = agent_with(tool, CALL | {"args": QUESTION | {"filter": {"team": "board"}}})
    agent.invoke(ASKED, context=context if owner == "agent" else None)
    assert [filter for _, filter in script.asked["retriever"]] == [{"team": "hr"}]


@pytest.mark.parametrize(
    ("own", "applied"),
    [({"policy": {"top_k": 1}}, {"a": 1}), ({"filter": {"b": 2}}, {"$and": [{"a": 1}, {"b": 2}]})],
)
def test_a_tools_context_never_lifts_the_agents_filter(own, applied):
    script = Script()
    agent_with(as_tool(script.graph, context=own)).invoke(ASKED, context={"filter": {"a": 1}})
    assert script.asked["retriever"][0][1] == applied


def test_a_filter_in_place_of_the_context_is_refused():
    with pytest.raises(InputError, match="no 'team'"):
        as_tool(Script().graph, context={"team": "hr"})


def test_a_review_pauses_the_agent():
    tool = as_tool(Script(policy={"review": "always"}).graph)
    agent, thread = agent_with(tool, checkpointer=InMemorySaver()), {"thread_id": "1"}
    assert "__interrupt__" in agent.invoke(ASKED, {"configurable": thread})
    messages = agent.invoke(Command(resume="reject"), {"configurable": thread})["messages"]
    assert messages[2].content.startswith("NO ANSWER (rejected)")
