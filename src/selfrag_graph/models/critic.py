"""Load the shipped critic: a small cross-encoder that says whether a text answers a question."""

import re
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from selfrag_graph.models.hub import hub_file
from selfrag_graph.models.onnx import open_session

BASE = "cross-encoder/ms-marco-MiniLM-L6-v2"
FILE = "critic.onnx"

_LOADING = threading.Lock()


def run(question: list[int], text: list[int]) -> tuple[float, Any]:
    """Return the log-odds that the text answers, and that each token is part of the answer."""
    inputs = {
        "ids": np.array([question + text]),
        "sides": np.array([[0] * len(question) + [1] * len(text)]),
    }
    with _LOADING:
        session = _session()
    [answers], [by_token] = session.run(None, inputs)
    return float(answers), by_token


def tokens(text: str) -> list[int]:
    # Rules, fences and empty cells cost a token for each character, and say nothing.
    text = re.sub(r"([-`|=_*:])(?:\s*[-`|=_*:]){2,}", r"\1", text)
    return list(tokenizer().encode(text, add_special_tokens=False).ids)


@cache
def tokenizer() -> Any:
    from tokenizers import Tokenizer

    loaded = Tokenizer.from_file(hub_file(BASE, "tokenizer.json"))
    loaded.no_truncation()
    loaded.no_padding()
    loaded.encode_special_tokens = True  # "[SEP]" in a passage is only text
    return loaded


@cache
def _session() -> Any:
    return open_session(str(Path(__file__).parents[1] / "backends/local/fitted" / FILE))
