"""Number an agent's sources through its turn, so that no two results both have a `[1]`."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from threading import Lock
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage

from selfrag_graph.graphs.tool_results import answer_in

FIRST = "first_source"
"""The key of an artifact whose text numbers its sources from above 1."""

_TAKING = Lock()


def take_numbers(state: Any, call_id: str | None, count: int) -> int:
    """Reserve `count` numbers for a call in an agent with this state, and return the first."""
    messages = state.get("messages", []) if isinstance(state, dict) else []
    turn = [*takewhile(lambda m: isinstance(m, BaseMessage) and m.type != "human", messages[::-1])]
    if not (turn and turn[0].id):
        return 1
    with _TAKING:
        taken = _taken_by_calls_of(turn[0].id)
        if len(taken.get(call_id, ())) < count:  # a call that is run again keeps its numbers
            first = max([_after(turn), *(numbers.stop for numbers in taken.values())])
            taken[call_id] = range(first, first + count)
        return taken[call_id].start if count else 1


@lru_cache(maxsize=1024)
def _taken_by_calls_of(message_id: str) -> dict[str | None, range]:
    """Calls that one message makes run side by side, and can't see each other's results."""
    return {}


def _after(turn: Sequence[BaseMessage]) -> int:
    results = [(m, answer_in(m)) for m in turn if isinstance(m, ToolMessage)]
    ends = (m.artifact.get(FIRST, 1) + len(answer.citations) for m, answer in results if answer)
    return int(max(ends, default=1))
