"""Run a model of the hub on ONNX Runtime. The package has its graph, and the hub its weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors import safe_open

from selfrag_graph.models.hub import hub_file, loading
from selfrag_graph.models.onnx import open_session

_WORDS = "word_embeddings.weight"
_REPLACED = ("classifier.weight", "classifier.bias")  # by the critic's own heads
_LARGEST = 63  # 7 bits: with all 8, sums overflow on processors that lack VNNI


def is_given(weight: str) -> bool:
    """Whether a graph takes that weight. The words' vectors are large, and stay on disk."""
    return weight.endswith(("weight", "bias")) and not weight.endswith((_WORDS, *_REPLACED))


def quantised(weights: Mapping[str, Any], endings: tuple[str, ...]) -> dict[str, Any]:
    """Give the layers with these endings whole numbers for weights, and a scale for each output."""
    weights = dict(weights)
    for name in [each for each in weights if each.endswith(endings)]:
        scale = weights[f"{name}.scale"] = np.abs(weights[name]).max(1) / _LARGEST
        weights[name] = np.rint(weights[name] / scale[:, None]).astype(np.int8).T.copy()
    return weights


class Encoder:
    """Takes tokens. An adapter's `up` and `down` are merged in, and its other weights added."""

    def __init__(
        self,
        name: str,
        graph: str,
        adapter: Mapping[str, Any] | None = None,
        as_int8: tuple[str, ...] = (),
    ) -> None:
        with loading(name):
            file = hub_file(name, "model.safetensors")
            with safe_open(file, "np") as stored:
                names = stored.keys()
                weights = {n: stored.get_tensor(n).astype(np.float32) for n in names if is_given(n)}
            [words] = [each for each in names if each.endswith(_WORDS)]
            self._words = safe_open(file, "np").get_slice(words)
            own = {each: weight.astype(np.float32) for each, weight in (adapter or {}).items()}
            for layer in [each.removesuffix("up") for each in own if each.endswith(".up")]:
                weights[f"{layer}weight"] += own.pop(f"{layer}up") @ own.pop(f"{layer}down")
            self._session = open_session(graph, weights=quantised(weights | own, as_int8))

    def __call__(self, ids: list[int]) -> list[Any]:
        words = np.array([[self._words[id : id + 1][0] for id in ids]], np.float32)
        return [output[0] for output in self._session.run(None, {"words": words})]
