"""A trained model's folder: weights, manifest and card."""

import json
from pathlib import Path
from typing import Any

import torch

from selfrag_graph.backends.reflection.source import MANIFEST, Source
from selfrag_graph.errors import InputError
from selfrag_graph.models.pretrained import quiet
from selfrag_graph.training.balancing import balance
from selfrag_graph.training.card import card

__all__ = ["export", "save_model"]


def save_model(
    out: Path, model: Any, tokenizer: Any, manifest: dict[str, Any], weights: Any = None
) -> None:
    """The manifest is written last: a folder that has one is whole."""
    with quiet():
        if hasattr(model, "merge_and_unload"):
            trained = [name for name, weight in model.named_parameters() if weight.requires_grad]
            halved = weights | {name: weights[name].to(torch.float16) for name in trained}
            model.save_pretrained(out, state_dict=halved, save_embedding_layers=False)
        else:
            model.save_pretrained(out, state_dict=weights)
            tokenizer.save_pretrained(out)
    if manifest:
        (out / "README.md").write_text(card(manifest), encoding="utf-8")
        (out / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def export(source: Source, out: Path) -> None:
    """The whole model with its tokenizer, as vLLM and llama.cpp's converter read it."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder: choose another --out")
    codec = source.codec()  # refuses a model that lacks the tokens
    # In single precision, since half would round away much of a small adapter's change.
    model = source.model("float32")
    balance(model, codec)
    save_model(out, model, source.tokenizer(), source.manifest)
