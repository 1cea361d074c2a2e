"""Run the multilingual embedder, a BERT, on NumPy: it needs only the safetensors weights."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from selfrag_graph.models.onnx import Encoder, MeanPooledEmbeddings

MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class BertEmbeddings(MeanPooledEmbeddings):
    model = MULTILINGUAL_EMBEDDER

    @staticmethod
    def load_encoder(path: Callable[[str], str]) -> Encoder:
        config = json.loads(Path(path("config.json")).read_bytes())
        weights = load_file(path("model.safetensors"))
        return lambda tokens: _encode(tokens.ids, config, weights)


def _encode(ids: list[int], config: dict[str, Any], weights: dict[str, Any]) -> Any:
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
    return x
