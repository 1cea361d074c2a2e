"""The graph in other processes: behind MCP and LangGraph's server, and on Postgres."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langgraph_sdk import get_sync_client
from mcp import Client, StdioServerParameters

from selfrag_graph import Corpus
from tests.fakes import QUESTION, REFUNDS
from tests.services import answers, free_port, running

pytestmark = [pytest.mark.server, pytest.mark.models]

BIN = Path(sys.executable).parent
REVIEW = """
import json, sys
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command
from selfrag_graph import Corpus, Policy, build_graph
from selfrag_graph.testing import FakeBackend

database, store, decision = sys.argv[1:]
with PostgresSaver.from_conn_string(database) as saver:
    saver.setup()
    policy, thread = Policy(review="always"), {"configurable": {"thread_id": "1"}}
    retriever = Corpus(store).as_retriever()
    graph = build_graph(retriever, FakeBackend(), policy=policy, checkpointer=saver)
    if decision:
        print(json.dumps(graph.invoke(Command(resume=json.loads(decision)), thread)))
    else:
        asked, context = {"question": "How long do refunds take?"}, {"filter": {"team": "shop"}}
        print(json.dumps(graph.invoke(asked, thread, context=context)["__interrupt__"][0].value))
"""


def filled(url):
    secret = Document("Refunds for staff take 1 day.", id="staff", metadata={"team": "hr"})
    public = Document(REFUNDS, id="refunds", metadata={"team": "shop"})
    Corpus(url).add([public, secret])
    return url


@pytest.fixture(scope="module")
def store(chroma_url):
    return filled(f"{chroma_url}#services")


@pytest.fixture
def mcp_command(store, provider):
    served = ["--model", "openai:m", "--base-url", provider.url]
    return [str(BIN / "selfrag"), "mcp", "--store", store, "--filter", '{"team": "shop"}', *served]


async def use_the_tools(server):
    async with Client(server) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["ask", "search", "check"]
        assert "filter" not in json.dumps([tool.input_schema for tool in tools])
        asked = await client.call_tool("ask", QUESTION)
        assert asked.content[0].text == "Refunds take 5 days. [1]\n\n[1] refunds"
        assert asked.structured_content["status"] == "supported"
        found = await client.call_tool("search", {"query": "staff", "filter": {"team": "hr"}})
        assert [hit["id"] for hit in found.structured_content["result"]] == ["refunds"]
        checked = await client.call_tool("check", {"answer": "Refunds take 5 days."})
        [sentence] = checked.structured_content["result"]
        assert [citation["id"] for citation in sentence["citations"]] == ["refunds"]
        refused = await client.call_tool("ask", {"question": " "})
        assert (refused.is_error, "empty" in refused.content[0].text) == (True, True)


def test_an_mcp_client_uses_the_tools_over_stdio_which_carries_only_the_protocol(
    mcp_command, tmp_path
):
    arguments = ["-c", f'"$@" | tee {tmp_path / "stdout"}', "sh", *mcp_command]
    asyncio.run(
        use_the_tools(StdioServerParameters(command="sh", args=arguments, env={**os.environ}))
    )
    lines = (tmp_path / "stdout").read_text().splitlines()
    assert {json.loads(line)["jsonrpc"] for line in lines} == {"2.0"}


def test_an_mcp_client_uses_the_tools_over_http(mcp_command):
    port = free_port()
    with running(
        [*mcp_command, "--http", "--port", str(port)], lambda: answers(f"http://127.0.0.1:{port}")
    ):
        asyncio.run(use_the_tools(f"http://127.0.0.1:{port}/mcp"))


def test_a_review_begun_in_one_process_is_finished_in_another(postgres_url):
    """One database holds both the documents and the checkpoints."""
    url, store = postgres_url, filled(f"{postgres_url}#services")

    def process(decision):
        return json.loads(
            subprocess.check_output([sys.executable, "-c", REVIEW, url, store, decision])
        )

    assert process("")["answer"] == "Refunds take 5 days."
    result = process(json.dumps({"decision": "correct", "answer": "Gift cards are final."}))
    assert (result["status"], result["answer"]) == ("supported", "Gift cards are final.")
    assert [passage["id"] for passage in result["passages"]] == ["refunds"]


def test_langgraphs_server_serves_the_graph(store, provider, pytestconfig, tmp_path):
    shutil.copy(pytestconfig.rootpath / "langgraph.json", tmp_path)
    shutil.copytree(pytestconfig.rootpath / "examples", tmp_path / "examples")
    url = f"http://127.0.0.1:{(port := free_port())}"
    settings = {
        "SELFRAG_STORE": store,
        "SELFRAG_MODEL": "openai:m",
        "SELFRAG_BASE_URL": provider.url,
    }
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    command = [BIN / "langgraph", "dev", "--no-browser", "--no-reload", "--port", str(port)]

    environment = os.environ | settings | offline
    with running(command, lambda: answers(f"{url}/ok"), cwd=tmp_path, env=environment):
        client = get_sync_client(url=url)
        thread, context = client.threads.create()["thread_id"], {"filter": {"team": "shop"}}
        result = client.runs.wait(thread, "selfrag", input=QUESTION, context=context)
    assert (result["status"], result["answer"]) == ("supported", "Refunds take 5 days.")
    assert [passage["id"] for passage in result["passages"]] == ["refunds"]
