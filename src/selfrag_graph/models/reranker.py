"""Load the shipped reranker: a small cross-encoder that says whether a text answers a question."""

from pathlib import Path
from typing import Any

import numpy as np

from selfrag_graph.models.hub import once, tokenizer_of, tokens_of
from selfrag_graph.models.onnx import open_session

BASE = "cross-encoder/ms-marco-MiniLM-L6-v2"
FILE = "reranker.onnx"


def run(question: list[int], text: list[int]) -> tuple[float, Any]:
    """Return the log-odds that the text answers, and that each token is part of the answer."""
    inputs = {
        "ids": np.array([question + text]),
        "sides": np.array([[0] * len(question) + [1] * len(text)]),
    }
    [answers], [by_token] = _session().run(None, inputs)
    return float(answers), by_token


def tokens(text: str) -> list[int]:
    return tokens_of(BASE, text)


def tokenizer() -> Any:
    return tokenizer_of(BASE)


@once
def _session() -> Any:
    return open_session(str(Path(__file__).parents[1] / "backends/local/fitted" / FILE))
