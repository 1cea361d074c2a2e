"""Measure any system that turns a question into text, beside this package's graphs."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.pregel import Pregel

from selfrag_graph.base.wrappers import parts_of
from selfrag_graph.core.result import Answer, Usage
from selfrag_graph.errors import InputError

System = Runnable[Any, Any] | Callable[[str], Any]
"""A graph of this package, or a function or runnable from a question to text. None abstains."""


def is_graph(system: Any) -> bool:
    """Tell a graph, wrapped or not, by its taking a `context`."""
    if not (callable(system) or hasattr(system, "invoke")):
        raise InputError(
            f"can't evaluate {type(system).__name__}: give a graph, or a function or runnable "
            "from a question to text"
        )
    if isinstance(system, RunnableLambda) and hasattr(system, "func"):
        return _takes_context(system.func, by_kwargs=True)
    if not hasattr(system, "invoke"):
        return False
    if isinstance(system, Runnable) and (inner := parts_of(system)):
        return is_graph(inner[0])  # the one that gets the input
    held = getattr(system, "__dict__", {})
    # Every runnable's `invoke` has **kwargs, so they count only in a class that holds a graph.
    return _takes_context(system.invoke, any(isinstance(each, Pregel) for each in held.values()))


def _takes_context(function: Callable[..., Any], by_kwargs: bool) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.name == "context" or (by_kwargs and p.kind is p.VAR_KEYWORD) for p in parameters)


def name_of(system: Any) -> str:
    name = system.get_name() if isinstance(system, Runnable) else getattr(system, "__name__", "")
    return name if name.isidentifier() and not name.startswith("Runnable") else "your system"


def answer_of(system: Any, question: str) -> Answer:
    """Ask the system, and time it. The result has no trace, since its steps can't be seen."""
    started = time.perf_counter()
    text = system.invoke(question) if hasattr(system, "invoke") else system(question)
    if inspect.iscoroutine(text):
        text = asyncio.run(text)
    usage = Usage(seconds=round(time.perf_counter() - started, 3))
    text = text.text if isinstance(text, BaseMessage) else "" if text is None else text
    if not isinstance(text, str):
        raise InputError(
            f"{name_of(system)} returned {type(text).__name__}: return the answer's text, or None "
            "to abstain"
        )
    if not text.strip():
        return Answer(question=question, status="abstained", answer="", usage=usage)
    return Answer(question=question, status="unchecked", answer=text, usage=usage)
