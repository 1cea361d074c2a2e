"""The critic: one encoder that judges relevance, support and utility, and points at lines.

It is an entailment model from the hub, with an adapter that `recipes/critic.py` trains. The package
has the adapter and the model's graph, which ONNX Runtime runs.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from safetensors.numpy import load_file

from selfrag_graph.backends.local.models import shipped
from selfrag_graph.models.hub import once, tokenizer_of, tokens_of
from selfrag_graph.models.weightless import Encoder

BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MODEL = "selfrag-critic"
ADAPTER, GRAPH = "critic.safetensors", "critic.onnx"
MAX_TOKENS = 500
QUANTISED = ("proj.weight", "attention.output.dense.weight", "intermediate.dense.weight")
"""The last product of each layer stays in floats: a few of its inputs are far too large."""

SUPPORT = ("full", "partial", "none", "empty")
"""`empty` is for a sentence that claims nothing."""
POINTERS = ("backs", "answers", "belongs")
"""What a token may do: back a claim, answer a question, or belong in a follow-up spelled out."""


class Input(NamedTuple):
    ids: list[int]
    places: list[slice]
    """Where the tokens are of each line or word that may be pointed at."""


class Output(NamedTuple):
    support: dict[str, float]
    answers: float
    """The log-odds that the text answers the question."""
    points: dict[str, list[float]]
    """For each of `POINTERS`, each place's log-odds."""


def run(given: Input) -> Output:
    support, answers, by_token = _run(tuple(given.ids))
    points = np.array([by_token[place].mean(0) for place in given.places]).reshape(-1, 3)
    return Output(
        dict(zip(SUPPORT, np.exp(support).tolist(), strict=True)),
        float(answers),
        dict(zip(POINTERS, points.T.tolist(), strict=True)),
    )


def tokens(text: str) -> list[int]:
    return tokens_of(BASE, text)


def marks() -> tuple[int, int]:
    """The token that starts an input, and the one that ends each of its two halves."""
    return tokenizer_of(BASE).token_to_id("[CLS]"), tokenizer_of(BASE).token_to_id("[SEP]")


@lru_cache(maxsize=256)  # the grader, the writer and the judges ask the same of it
def _run(ids: tuple[int, ...]) -> list[Any]:
    return _load()([*ids])


@once
def _load() -> Encoder:
    return Encoder(BASE, shipped(GRAPH), load_file(shipped(ADAPTER)), QUANTISED)
