"""The chat backend against a real llama-server, through both providers' clients."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

from selfrag_graph import (
    Answer,
    GroundingMiddleware,
    Policy,
    build_graph,
    build_long_graph,
    build_plain_graph,
)
from selfrag_graph.cli import main
from tests.fakes import QUESTION, REFUNDS, documents, entry_of, path_of

pytestmark = [pytest.mark.server, pytest.mark.usefixtures("same_day")]

# The model is tiny, so these tests ask that its verdicts be read, not that they be wise.
TRUSTING = Policy(
    gate="always", min_relevance=0, min_utility=-1, max_rewrites=0, max_redrafts=0, calls="separate"
)


@pytest.fixture
def url(chat_server):
    return chat_server


def openai(url):
    return ChatOpenAI(model="m", base_url=f"{url}/v1", api_key="-", temperature=0, max_tokens=100)


def anthropic(url):
    return ChatAnthropic(model="m", base_url=url, api_key="-", temperature=0, max_tokens=100)


def refunds(query, filter):
    return documents(REFUNDS)


def verdicts_in(result):
    judged = [*entry_of(result, "grade")["passages"]]
    judged += [c for node in ("support", "utility") for c in entry_of(result, node)["checks"]]
    return [entry["verdict"] for entry in judged]


@pytest.mark.parametrize(("client", "source"), [(openai, "tokens"), (anthropic, "stated")])
def test_every_verdict_is_read_and_decides_the_result(url, client, source):
    result = build_graph(refunds, client(url), policy=TRUSTING).invoke(QUESTION)
    assert {verdict["source"] for verdict in verdicts_in(result)} == {source}
    checks = [check["verdict"]["probabilities"] for check in entry_of(result, "support")["checks"]]
    backed = all(check.get("full", 0) >= TRUSTING.min_support for check in checks)
    assert result["status"] == ("supported" if backed else "abstained")
    assert result["usage"]["input_tokens"] > 300


@pytest.mark.parametrize("client", [openai, anthropic])
def test_a_draft_that_is_backed_is_answered_and_cited(url, client):
    policy = TRUSTING.replace(on_unsupported="remove")
    graph = build_graph(refunds, client(url), support="critics", policy=policy)
    answer = Answer.model_validate(graph.invoke(QUESTION))
    assert (answer.status, "5 days" in answer.answer) == ("supported", True)
    assert "Refunds take 5 days." in [citation.quote for citation in answer.citations]


def test_judges_tokens_stay_out_of_an_async_stream(url):
    async def events():
        graph = build_graph(refunds, openai(url), policy=TRUSTING)
        return [e async for e in graph.astream(QUESTION, stream_mode=["messages", "values"])]

    modes, values = zip(*asyncio.run(events()), strict=True)
    assert set(modes) == {"values"}
    assert {verdict["source"] for verdict in verdicts_in(values[-1])} == {"tokens"}


@pytest.mark.parametrize("client", [openai, anthropic])
def test_passages_are_cut_to_the_servers_context(url, client):
    long = documents(REFUNDS, "Bikes are blue. " * 400)
    result = build_plain_graph(lambda query, filter: long, client(url)).invoke(QUESTION)
    assert "cut to" in entry_of(result, "draft")["drafts"][0]["note"]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_command_line_reaches_the_server_with_no_key(url, provider, handbook_path, capsys):
    served = ["--model", f"{provider}:m", "--base-url", f"{url}/v1", "--set", "top_k=1"]
    assert main(["ask", QUESTION["question"], "--docs", str(handbook_path), *served, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert entry_of(result, "gate")["verdict"]["source"] != "unreadable"
    assert "draft" in path_of(result)


def test_a_long_answer_is_written_and_gated_sentence_by_sentence(url):
    policy = TRUSTING.replace(gate="auto", retrieval_threshold=0, max_sentences=2)
    graph = build_long_graph(refunds, openai(url), support="critics", policy=policy)
    result = graph.invoke(QUESTION)
    assert (result["status"], "5 days" in result["answer"]) == ("supported", True), result["trace"]
    assert entry_of(result, "gate_segment")["paths"][0]["verdict"]["source"] == "tokens"


def test_a_small_model_that_cannot_follow_the_joint_prompts_falls_back_to_separate_calls(url):
    # Whether it stumbles on the format varies with the server's cache, so it stops at any signal.
    model = openai(url).model_copy(update={"stop": [":", "_", "[passage"]})
    result = build_graph(refunds, model, policy=TRUSTING.replace(calls="auto")).invoke(QUESTION)
    assert any("unreadable" in entry for entry in result["trace"])
    assert {check["verdict"]["source"] for check in entry_of(result, "support")["checks"]} == {
        "tokens"
    }


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
def test_the_middleware_passes_a_real_models_true_answer_and_withholds_its_made_up_one(url, how):
    agent = create_agent(
        openai(url),
        system_prompt="Answer in one short sentence.",
        middleware=[GroundingMiddleware()],
        checkpointer=InMemorySaver(),
    )

    def reply(question):
        """The model is too small to call a tool, and answers only the last message it sees."""
        call = AIMessage("", tool_calls=[{"name": "policy", "args": {}, "id": "1"}])
        result = ToolMessage(f"Refunds take 5 days.\n\n{question}", tool_call_id="1")
        input = {"messages": [("user", question), call, result]}
        run = getattr(agent, how)(input, {"configurable": {"thread_id": question}})
        *earlier, last = (runner.run(run) if how == "ainvoke" else run)["messages"]
        assert len(earlier) == 3
        return last.text, last.response_metadata["selfrag"]

    with asyncio.Runner() as runner:  # the client's connections belong to one event loop
        text, found = reply(QUESTION["question"])
        assert ("5 days" in text, found["status"]) == (True, "supported"), text
        text, found = reply("What is the capital of France?")
        assert ("Paris" in text, found["redrafts"]) == (False, 1), text
