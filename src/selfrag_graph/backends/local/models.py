"""What the local models share: their files, and loading each once."""

import json
import math
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from selfrag_graph.errors import TooLongError

_MAX_QUESTION = 360
_LOADING = threading.RLock()

P = ParamSpec("P")
T = TypeVar("T")


def check_question(tokens: list[int]) -> None:
    if len(tokens) > _MAX_QUESTION:
        raise TooLongError(
            f"the question is too long for the local models ({_MAX_QUESTION} tokens at most): "
            "shorten it, or use a chat model"
        )


def once(load: Callable[P, T]) -> Callable[P, T]:
    """Like `functools.cache`, but threads that ask at the same time wait for one load."""
    cached: Any = cache(load)

    def locked(*arguments: P.args, **options: P.kwargs) -> T:
        with _LOADING:
            return cast(T, cached(*arguments, **options))

    return locked


def shipped(file: str) -> str:
    """The path of a file that a script in `recipes/` wrote."""
    return str(Path(__file__).parent / "fitted" / file)


@cache
def fitted(name: str) -> dict[str, Any]:
    return dict(json.loads(Path(shipped(f"{name}.json")).read_text()))


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2
