"""Sentence embeddings on ONNX Runtime, which needs no torch."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings

from selfrag_graph.models.hub import fetch

__all__ = ["DEFAULT_EMBEDDER", "OnnxEmbeddings"]

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"

_MAX_TOKENS = 256
_LOADING = threading.Lock()


class OnnxEmbeddings(Embeddings):
    """A mean-pooled encoder: a hub name or a folder with `onnx/model.onnx` and `tokenizer.json`."""

    def __init__(self, model: str = DEFAULT_EMBEDDER) -> None:
        self.model = model

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        # One at a time: on a CPU, padding costs more than batching saves.
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        with _LOADING:
            tokenizer, session = _load(self.model)
        tokens = tokenizer.encode(text)
        offered = {
            "input_ids": tokens.ids,
            "attention_mask": tokens.attention_mask,
            "token_type_ids": tokens.type_ids,
        }
        inputs = {i.name: np.array([offered[i.name]], np.int64) for i in session.get_inputs()}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return list((mean / np.linalg.norm(mean)).tolist())


@cache
def _load(model: str) -> tuple[Any, Any]:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    def load(local_files_only: bool) -> tuple[Any, Any]:
        def path(file: str) -> str:
            if Path(model).is_dir():
                return str(Path(model, file))
            return hf_hub_download(model, file, local_files_only=local_files_only)

        tokenizer = Tokenizer.from_file(path("tokenizer.json"))
        tokenizer.enable_truncation(_MAX_TOKENS)
        tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        # Idle threads that spin would take cores from the models that run next.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        providers = ["CPUExecutionProvider"]
        return tokenizer, onnxruntime.InferenceSession(path("onnx/model.onnx"), options, providers)

    onnxruntime.disable_telemetry_events()
    return fetch(model, load)
