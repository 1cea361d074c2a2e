"""A BERT sentence encoder on NumPy, for a model that is published without ONNX weights."""

import json
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from selfrag_graph.models.hub import fetch

__all__ = ["MULTILINGUAL_EMBEDDER", "BertEmbeddings"]

MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

Matrix = NDArray[np.float32]

_MAX_TOKENS = 256
_LOADING = threading.Lock()


class BertEmbeddings(Embeddings):
    """A mean-pooled `BertModel` from the hub."""

    def __init__(self, model: str = MULTILINGUAL_EMBEDDER) -> None:
        self.model = model

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        with _LOADING:
            tokenizer, config, weights = _load(self.model)
        mean = _encode(tokenizer.encode(text).ids, config, weights).mean(axis=0)
        return list((mean / np.linalg.norm(mean)).tolist())


def _encode(ids: list[int], config: dict[str, Any], weights: dict[str, Matrix]) -> Matrix:
    def linear(x: Any, name: str) -> Any:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x: Any, name: str) -> Any:
        spread = np.sqrt(x.var(-1, keepdims=True) + config["layer_norm_eps"])
        scaled = (x - x.mean(-1, keepdims=True)) / spread
        return scaled * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    def by_head(x: Any) -> Any:
        return x.reshape(len(ids), config["num_attention_heads"], -1).swapaxes(0, 1)

    x = norm(
        weights["embeddings.word_embeddings.weight"][ids]
        + weights["embeddings.position_embeddings.weight"][: len(ids)]
        + weights["embeddings.token_type_embeddings.weight"][0],
        "embeddings",
    )
    for layer in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
        query, key, value = (
            by_head(linear(x, f"{layer}.attention.self.{part}"))
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) * query.shape[-1] ** -0.5
        attention = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (attention @ value / attention.sum(-1, keepdims=True)).swapaxes(0, 1)
        output = f"{layer}.attention.output"
        x = norm(x + linear(mixed.reshape(x.shape), f"{output}.dense"), output)
        wide = linear(x, f"{layer}.intermediate.dense")
        gelu = wide * (1 + np.tanh(0.7978845608 * wide * (1 + 0.044715 * wide * wide))) / 2
        x = norm(x + linear(gelu, f"{layer}.output.dense"), f"{layer}.output")
    return np.asarray(x)


@cache
def _load(model: str) -> tuple[Any, dict[str, Any], dict[str, Matrix]]:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    def load(local_files_only: bool) -> tuple[Any, dict[str, Any], dict[str, Matrix]]:
        def path(file: str) -> str:
            return hf_hub_download(model, file, local_files_only=local_files_only)

        tokenizer = Tokenizer.from_file(path("tokenizer.json"))
        tokenizer.enable_truncation(_MAX_TOKENS)
        tokenizer.no_padding()
        config = json.loads(Path(path("config.json")).read_bytes())
        return tokenizer, config, load_file(path("model.safetensors"))

    return fetch(model, load)
