"""`selfrag chat`."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from uuid import uuid4

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel

from selfrag_graph.cli import describe, say
from selfrag_graph.cli.assembly import Assembly
from selfrag_graph.cli.display import show_result
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.cli.live import answer_live
from selfrag_graph.errors import InputError, ModelError, StoreError

_HELP = "Ask about the documents. /new starts afresh, and /quit ends."


def run(args: Namespace) -> int:
    """Answer each line of input. A turn that fails is reported, and the conversation goes on."""
    assembly = Assembly(args)
    graph = assembly.graph(corpus_from(args).as_retriever())
    if isinstance(graph, Pregel):
        graph = graph.copy({"checkpointer": InMemorySaver()})
    thread, status = uuid4().hex, 0
    for question in filter(None, map(str.strip, _lines())):
        if question in ("/quit", "/exit"):
            break
        if question == "/new":
            thread = uuid4().hex
            continue
        if question.startswith("/") and question[1:].isalpha():
            print(_HELP, file=sys.stderr)
            continue
        try:
            config = {"configurable": {"thread_id": thread}}
            show_result(answer_live(assembly, graph, question, config), args)
        except (InputError, ModelError, StoreError) as error:
            message, status = describe(error)
            say(f"error: {message}")
    return status


def _lines() -> Iterator[str]:
    if not sys.stdin.isatty():
        yield from sys.stdin
        return
    with suppress(ImportError):
        import readline  # noqa: F401  (gives input() its line editing and history)
    print(_HELP, file=sys.stderr)
    with suppress(EOFError):
        while True:
            yield input("\n> ")
