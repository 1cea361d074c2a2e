"""Write a trained model's folder: its weights, manifest and card."""

import json
from pathlib import Path
from typing import Any

import torch

from selfrag_graph.backends.reflection.source import MANIFEST, Source
from selfrag_graph.errors import InputError
from selfrag_graph.models.pretrained import quiet
from selfrag_graph.training.balancing import balance

_PURPOSES = {
    "critic": "It judges with Self-RAG's reflection tokens, and wasn't trained to write.",
    "generator": "It writes answers, and judges them with Self-RAG's reflection tokens.",
}


def save_model(
    out: Path, model: Any, tokenizer: Any, manifest: dict[str, Any], weights: Any = None
) -> None:
    """Save an adapter or a full model. The manifest is written last, and marks it as complete."""
    with quiet():
        if hasattr(model, "merge_and_unload"):
            trained = [name for name, weight in model.named_parameters() if weight.requires_grad]
            halved = weights | {name: weights[name].to(torch.float16) for name in trained}
            model.save_pretrained(out, state_dict=halved)
        else:
            model.save_pretrained(out, state_dict=weights)
            tokenizer.save_pretrained(out)
    if manifest:
        (out / "README.md").write_text(_model_card(manifest), encoding="utf-8")
        (out / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")


def export(source: Source, out: Path) -> None:
    """Save the model with any adapter merged in, and its tokenizer, for vLLM or llama.cpp."""
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} is not an empty folder: choose another --out")
    codec = source.codec()  # refuses a model that lacks the tokens
    # In single precision, since half would round away much of a small adapter's change.
    model = source.model("float32")
    balance(model, codec)
    save_model(out, model, source.tokenizer(), source.manifest)


def _model_card(manifest: dict[str, Any]) -> str:
    settings = manifest["settings"]
    method = "every weight" if settings["full"] else f"a LoRA adapter of rank {settings['rank']}"
    base = manifest.get("adapts", settings["base"])
    earlier = f"Training went on from the adapter `{settings['base']}`. " * ("adapts" in manifest)
    held_out = "\n".join(
        f"| {name} | {group['agreement']:.1%} | {group['commonest']:.1%} | {group['examples']} |"
        for name, group in manifest["held_out"].items()
    )
    return f"""\
---
base_model: {base}
tags: [self-rag]
---

# A Self-RAG {manifest["stage"]}

`{base}` ({manifest["parameters"] / 1e6:,.0f} million parameters), with {method} \
trained by `selfrag train {manifest["stage"]}`. {_PURPOSES[manifest["stage"]]} \
Name it as `reflection:FOLDER`.

## Training data

{earlier}{manifest["lines"]:,} lines from {", ".join(manifest["files"])}: \
{manifest["tokens"]:,} tokens, \
counting once what lines share. `reflection.json` has the settings and the loss.

{manifest.get("notes") or "The terms of the base model and of this data apply to the model too."}

## Agreement with held-out labels

On questions left out of training, and beside what always giving the commonest label would score.

| token group | agreement | commonest label | examples |
|---|---|---|---|
{held_out or "| too few questions to hold any out | | | |"}
"""
