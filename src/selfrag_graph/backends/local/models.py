"""What the local models share: their files, and the limit on a question."""

import json
import math
from functools import cache
from pathlib import Path
from typing import Any

from selfrag_graph.errors import TooLongError

_MAX_QUESTION = 360


def check_question(tokens: list[int]) -> None:
    if len(tokens) > _MAX_QUESTION:
        raise TooLongError(
            f"the question is too long for the local models ({_MAX_QUESTION} tokens at most): "
            "shorten it, or use a chat model"
        )


def shipped(file: str) -> str:
    """The path of a file that a script in `recipes/` wrote."""
    return str(Path(__file__).parent / "fitted" / file)


@cache
def fitted(name: str) -> dict[str, Any]:
    return dict(json.loads(Path(shipped(f"{name}.json")).read_text()))


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2
