"""What a command leaves unloaded."""

import subprocess
import sys

from tests.providers.server import Server

PROGRAM = """
import sys
from selfrag_graph.cli.startup import start_fast
start_fast()
from selfrag_graph import Request
from selfrag_graph.backends import backend_from
import selfrag_graph.cli.ask

def verdict(name):
    judge = backend_from(f"openai:{name}", base_url=sys.argv[1]).judge("support")
    return judge.invoke(Request(question="?", passages=["Yes."], draft="Yes.")).source

assert verdict("m") == "tokens"
unused = ["torch", "transformers", "anthropic", "botocore", "ollama", "openai.types.batch"]
unused += ["selfrag_graph.backends.local", "selfrag_graph.backends.reflection"]
assert not (loaded := sys.modules.keys() & unused), loaded

assert verdict("gpt-5.3-codex") == "tokens"  # on the Responses API
import langsmith.types
import openai
from openai.types import *
assert openai.types.responses.Response and langsmith.types.Run and Batch
assert not hasattr(openai.types, "Absent")
"""


def test_an_api_model_loads_only_what_it_uses_and_the_rest_loads_when_named():
    with Server() as server:
        done = subprocess.run([sys.executable, "-c", PROGRAM, server.url], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
