"""What a stock chat interface gets from LangGraph's server."""

import json
import os
import sys
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

from tests.services import answers, free_port, running

GRAPH = """
import os
from selfrag_graph import build_graph
from selfrag_graph.backends import backend_from

model = backend_from("openai:m", base_url=os.environ["MODEL_URL"])
graph = build_graph(lambda query, filter: ["Refunds take 5 days."], model)
"""


@pytest.mark.server
def test_messages_mode_has_the_checked_answer_and_no_draft(provider, tmp_path):
    (tmp_path / "served.py").write_text(GRAPH)
    settings = {"dependencies": ["."], "graphs": {"selfrag": "./served.py:graph"}}
    (tmp_path / "langgraph.json").write_text(json.dumps(settings))
    url = f"http://127.0.0.1:{(port := free_port())}"
    offline = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    program = Path(sys.executable).with_name("langgraph")
    command = [program, "dev", "--no-browser", "--no-reload", "--port", str(port)]
    environment = os.environ | offline | {"MODEL_URL": provider.url}

    with running(command, lambda: answers(f"{url}/ok"), cwd=tmp_path, env=environment):
        client = get_sync_client(url=url)
        thread = client.threads.create()["thread_id"]
        for mode in ("messages-tuple", "messages"):
            asked = {"messages": [{"type": "human", "content": "How long do refunds take?"}]}
            events = client.runs.stream(thread, "selfrag", input=asked, stream_mode=mode)
            kinds = ("messages", "messages/partial", "messages/complete")
            sent = [event.data[0] for event in events if event.event in kinds]
            [reply] = [message["content"] for message in sent if message["type"] != "human"]
            assert reply.startswith("Refunds take 5 days. [1]\n\nSources:")
        chat = client.threads.get_state(thread)["values"]["messages"]
    assert [message["type"] for message in chat] == ["human", "ai"] * 2
