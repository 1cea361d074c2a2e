"""Raise an adapter's logit for [Irrelevant]. It is done in the weights, so every engine agrees.

A third of the training passages are relevant, and far fewer of those that a search finds.
"""

import json

import torch
from safetensors.torch import load_file, save_file

from selfrag_graph import Passage
from selfrag_graph.backends.reflection.source import Source
from selfrag_graph.backends.reflection.tokens import Token, paragraph, prompt

FILE = "adapter_model.safetensors"


def bias_toward_irrelevant(folder, examples, logits):
    """Add about `logits` to the token's logit after a passage.

    The output layer has no bias term, so the token's row is moved along the examples' mean hidden
    state instead.
    """
    source = Source(str(folder.resolve()))
    model, codec = source.model("float32"), source.codec()
    states = []
    for example in examples:
        pieces = codec.response(paragraph(map(Passage.model_validate, example["passages"])))
        ids = [*codec.prompt(prompt(example["question"])), *(id for ids, _ in pieces for id in ids)]
        with torch.no_grad():
            states.append(model.base_model(torch.tensor([ids])).last_hidden_state[0, -1])
    mean = torch.stack(states).mean(0)
    shift = logits * mean / mean.dot(mean)
    moved = torch.stack(states) @ shift
    print(f"[Irrelevant] gains {moved.mean():.2f} ± {moved.std():.2f} logits")

    config = json.loads((folder / "adapter_config.json").read_text())
    [trained] = config["trainable_token_indices"].values()
    weights = load_file(folder / FILE)
    for name in weights:
        if "trainable_tokens" in name:
            weights[name][trained.index(codec.ids[Token.IRRELEVANT])] += shift.half()
    save_file(weights, folder / FILE, metadata={"format": "pt"})
