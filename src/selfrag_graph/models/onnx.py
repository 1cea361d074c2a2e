"""Embed text on the CPU without torch, by default on ONNX Runtime."""

import os
from abc import abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from selfrag_graph.models.hub import hub_file, loading, once

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"

Encoder = Callable[[Any], Any]
"""Takes a tokenizer's `Encoding`, and returns an array with a vector for each token."""

_MAX_TOKENS = 256


class MeanPooledEmbeddings(Embeddings):
    """Embeds a text as the mean of its tokens' vectors, scaled to length 1."""

    model: str

    @staticmethod
    @abstractmethod
    def load_encoder(path: Callable[[str], str]) -> Encoder:
        """Load the model. `path("config.json")` gives the local path of that file of it."""

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # One at a time: on a CPU, padding costs more than batching saves.
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        tokenizer, encoder = _load(self.model, self.load_encoder)
        mean = encoder(tokenizer.encode(text)).mean(axis=0)
        return list((mean / np.linalg.norm(mean)).tolist())


class OnnxEmbeddings(MeanPooledEmbeddings):
    """Takes a hub name, or a folder with `onnx/model.onnx` and `tokenizer.json`."""

    def __init__(self, model: str = DEFAULT_EMBEDDER) -> None:
        self.model = model

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # A text for each core: cores that share one text spend a third of their time waiting.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        with ThreadPoolExecutor(cores) as pool:
            return list(pool.map(self.embed_query, texts))

    @staticmethod
    def load_encoder(path: Callable[[str], str]) -> Encoder:
        session = open_session(path("onnx/model.onnx"), threads=1)

        def encode(tokens: Any) -> Any:
            offered = {
                "input_ids": tokens.ids,
                "attention_mask": tokens.attention_mask,
                "token_type_ids": tokens.type_ids,
            }
            inputs = {i.name: np.array([offered[i.name]], np.int64) for i in session.get_inputs()}
            return session.run(None, inputs)[0][0]

        return encode


def open_session(path: str, threads: int = 0, weights: dict[str, Any] | None = None) -> Any:
    """Load an ONNX file to run on the CPU, by default on every core. Threads may share it."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Idle threads that spin would take cores from the models that run next.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    values = [*map(onnxruntime.OrtValue.ortvalue_from_numpy, (weights or {}).values())]
    if weights:  # for those that the file leaves out
        options.add_external_initializers([*weights], values)
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


@once
def _load(model: str, load_encoder: Callable[..., Encoder]) -> tuple[Any, Encoder]:
    from tokenizers import Tokenizer

    with loading(model):
        tokenizer = Tokenizer.from_file(hub_file(model, "tokenizer.json"))
        tokenizer.enable_truncation(_MAX_TOKENS)
        tokenizer.no_padding()
        return tokenizer, load_encoder(partial(hub_file, model))
