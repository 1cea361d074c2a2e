"""The jobs of `timings.py`. Given a job's name, this runs it twice and prints both times.

Other imports wait until a job needs them, since they are part of its cold time.
"""

import io
import json
import os
import re
import shlex
import sys
import time
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path
from zlib import crc32

import selfrag_graph as selfrag

QUESTION = "How long does the warranty of the K3 last?"
ANSWER = "lasts 15 months"
MODEL = "--model openai:m --base-url {url}"
GRAPH = f"--store store {MODEL}"
REMOVED = ["8.md", "9.md"]

# Each command's arguments, and what its output must hold. `{new}` is a name not yet used.
COMMANDS = {
    "--help": ("", "usage"),
    "index": ("docs --store {new} --embedder openai:e --base-url {url}", " 0 unchanged"),
    "index, no change": ("docs --store store", " 0 indexed"),
    "list": ("--store store", "7.md"),
    "search": (f"'{QUESTION}' --store store", ANSWER),
    "ask": (f"'{QUESTION}' {GRAPH}", ANSWER),
    "ask, batch": (f"--batch rows.jsonl {GRAPH}", ANSWER),
    "chat": (GRAPH, ANSWER),
    "check": ("--batch rows.jsonl --judge openai:m --base-url {url}", "full"),
    "extract": (f"few --schema schema:Product --out {{new}}.csv {MODEL}", ""),
    "questions": (f"-n {{rows}} --unanswered 0 --out {{new}} {GRAPH}", "Dropped: none"),
    "eval": (f"rows.jsonl --min-right 0.9 {GRAPH}", "right"),
    "calibrate": (f"rows.jsonl --max-error 0.9 --out {{new}} {GRAPH}", "confidence"),
    "train label": (
        "--questions rows.jsonl --store store --teacher openai:m --base-url {url} --out {new}",
        "support",
    ),
    "train annotate": (
        "replies.jsonl --store store --critic openai:m --base-url {url} --out {new}",
        "lines",
    ),
}


def command(name, arguments):
    from selfrag_graph.cli import main

    new, url = f"out{time.time_ns()}", os.environ["SCRIPTED_URL"]
    arguments = arguments.format(new=new, url=url, rows=len(rows()))
    sys.argv[1:] = shlex.split(f"{name.partition(',')[0]} {arguments}")
    sys.stdin = io.StringIO(QUESTION)
    with redirect_stdout(io.StringIO()) as output:
        try:
            status = main()
        except SystemExit as end:
            status = end.code
    assert status == 0
    return output.getvalue()


@cache
def server(name):
    """Start the command in a thread, and return a function that posts JSON to it."""
    import socket
    from threading import Thread
    from urllib.request import ProxyHandler, Request, build_opener

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    thread = Thread(target=command, args=(name, f"--port {port} {GRAPH}"), daemon=True)
    thread.start()
    while socket.socket().connect_ex(("127.0.0.1", port)) and thread.is_alive():
        time.sleep(0.05)

    def post(path, body, headers=()):
        sent = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        url, data = f"http://127.0.0.1:{port}{path}", json.dumps(body).encode()
        return opener.open(Request(url, data, sent | dict(headers)))

    opener = build_opener(ProxyHandler({}))
    return post


def serve():
    return server("serve")("/ask", {"question": QUESTION}).read()


def mcp():
    def call(method, params, headers=()):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return server("mcp --http")("/mcp", body, headers)

    client = {"name": "timings", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    with call("initialize", hello) as reply:
        reply.read()
    session = {"mcp-session-id": reply.headers["mcp-session-id"]}
    return call("tools/call", {"name": "ask", "arguments": {"question": QUESTION}}, session).read()


class ByNames:
    """An instant embedder: a random vector for the product that a text names."""

    def embed_query(self, text):
        from numpy.random import default_rng

        return default_rng(crc32(re.search(r"K\d+", text)[0].encode())).standard_normal(384, "f")

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


def rows():
    return list(map(json.loads, Path("rows.jsonl").read_text().splitlines()))


def fake():
    from selfrag_graph.testing import FakeBackend

    return FakeBackend()


@cache
def corpus():
    return selfrag.Corpus("own", embedder=ByNames())


@cache
def graph(builder="build_graph"):
    return getattr(selfrag, builder)(corpus().as_retriever(), fake())


def ask(builder):
    return graph(builder).invoke({"question": QUESTION})["answer"]


def add():
    return selfrag.Corpus(embedder=ByNames()).add("docs")


def claims():
    """A text with a sentence for each row, and a passage for each sentence."""
    return " ".join(row["claim"] for row in rows()), [row["evidence"][0] for row in rows()]


def backed(request):
    return any(request.draft in passage.text for passage in request.passages)


def check(function):
    return function(*claims(), judge=backed)


def extract(function):
    from schema import Product

    from selfrag_graph.backends import backend_from

    return function(
        Product, Path("few"), backend_from("openai:m", base_url=os.environ["SCRIPTED_URL"])
    )


def awaited(job, function):
    import asyncio

    return asyncio.run(job(function))


def guard():
    from langchain.agents import create_agent
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.messages import AIMessage, ToolMessage

    text, passages = claims()
    call = AIMessage("", tool_calls=[{"name": "search", "args": {}, "id": "1"}])
    result = ToolMessage("\n\n".join(passages), name="search", tool_call_id="1")
    middleware = [selfrag.GroundingMiddleware(backed)]
    agent = create_agent(FakeListChatModel(responses=[text]), middleware=middleware)
    return agent.invoke({"messages": [QUESTION, call, result]})["messages"][-1].text


def langgraph():
    from langgraph.graph import StateGraph

    return StateGraph


def remove():
    return command("remove", f"{REMOVED.pop()} --store store")


BASELINE = "import LangGraph"
JOBS = {
    BASELINE: (langgraph, "StateGraph"),
    **{
        f"selfrag {name}": (partial(command, name, given), wanted)
        for name, (given, wanted) in COMMANDS.items()
    },
    "selfrag serve": (serve, ANSWER),
    "selfrag mcp": (mcp, ANSWER),
    "Corpus.add": (add, "skipped=[]"),
    "Corpus.search": (lambda: corpus().search(QUESTION), ANSWER),
    "build_graph": (lambda: ask("build_graph"), ANSWER),
    "build_long_graph": (lambda: ask("build_long_graph"), ANSWER),
    "build_plain_graph": (lambda: ask("build_plain_graph"), ANSWER),
    "Stepper": (lambda: selfrag.Stepper(graph(), QUESTION).finish().answer, ANSWER),
    "as_tool": (lambda: selfrag.as_tool(graph()).invoke(QUESTION), ANSWER),
    "GroundingMiddleware": (guard, ANSWER),
    "check": (lambda: check(selfrag.check), "support='full'"),
    "acheck": (lambda: awaited(check, selfrag.acheck), "support='full'"),
    "extract": (lambda: extract(selfrag.extract), "Product(months=12)"),
    "aextract": (lambda: awaited(extract, selfrag.aextract), "Product(months=12)"),
    "evaluate": (
        lambda: selfrag.evaluate(graph(), "rows.jsonl").graphs["selfrag"].right,
        "value=1.0",
    ),
    "calibrate": (lambda: selfrag.calibrate(graph(), "rows.jsonl", max_error=0.9), "Certificate"),
    "selfrag remove": (remove, "1 removed"),  # last, since it changes the store
}

if __name__ == "__main__":
    job, wanted = JOBS[sys.argv[1]]
    ends = []
    for _ in ("cold", "warm"):
        output = job()
        ends.append(time.process_time())
        assert wanted in repr(output), output
    print(ends[0], ends[1] - ends[0], file=sys.__stdout__)
