"""Ask a model for a verdict or a text, in each of the ways that a graph does."""

import asyncio

from langchain_core.messages import HumanMessage, SystemMessage

from selfrag_graph import Request
from selfrag_graph.backends import ChatBackend
from selfrag_graph.backends.chat.client import Client
from selfrag_graph.base.sync_async import Stepwise
from tests.fakes import REFUNDS

REQUEST = Request(question="How long?", passages=[REFUNDS], draft="Refunds take 5 days.")
ANSWER = "Refunds take 5 days, and they go back to the card that paid."


def run(runnable, input, how="invoke", config=None):
    result = getattr(runnable, how)(input, config)
    return asyncio.run(result) if how == "ainvoke" else result


def verdict(model, how="invoke", config=None):
    backend = model if isinstance(model, ChatBackend) else ChatBackend(model, retries=2)
    return run(backend.judge("support"), REQUEST, how, config)


def render(share):
    return [SystemMessage("You answer."), HumanMessage("Refunds. " * round(100 * share))]


def written(model, how="invoke", watch=None, config=None):
    client = model if isinstance(model, Client) else Client(model, 2, 1)
    return run(Stepwise(lambda _: client.write(render, watch), "write"), None, how, config)
