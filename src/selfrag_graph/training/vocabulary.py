"""Give a model the reflection tokens, and choose which of its weights are trained."""

from functools import partial
from typing import Any

import torch
from peft import LoraConfig, get_peft_model

from selfrag_graph.backends.reflection.source import add_tokens, grow_embeddings
from selfrag_graph.backends.reflection.tokens import Token
from selfrag_graph.text.words import words


def add_missing_tokens(model: Any, tokenizer: Any) -> None:
    """Add the reflection tokens that the model lacks, and leave those that it has as they are.

    A new token's embedding starts as the mean of its own words': "[No Retrieval]" starts from "No"
    and "Retrieval". From noise, a short run would barely learn to write the tokens at all.
    """
    vocabulary = tokenizer.get_vocab()
    spellings = {
        token.value: tokenizer.encode(" ".join(["", *words(token.value)]), add_special_tokens=False)
        for token in Token
        if token.value not in vocabulary
    }
    grow_embeddings(model, add_tokens(tokenizer))
    with torch.no_grad():
        for layer in {model.get_input_embeddings(), model.get_output_embeddings()}:
            for text, ids in spellings.items():
                layer.weight[tokenizer.convert_tokens_to_ids(text)] = layer.weight[ids].mean(0)


def with_adapter(model: Any, ids: list[int], rank: int) -> Any:
    """Add LoRA to every linear layer, and make the embeddings of the tokens `ids` trainable."""
    inputs, outputs = model.get_input_embeddings(), model.get_output_embeddings()
    layers = [inputs] if inputs.weight is outputs.weight else [inputs, outputs]
    config = LoraConfig(
        task_type="CAUSAL_LM",
        r=rank,
        lora_alpha=32,
        target_modules="all-linear",
        trainable_token_indices={n: ids for n, layer in model.named_modules() if layer in layers},
    )
    model = get_peft_model(model, config)
    # By default, peft would put all of the resized embeddings in the adapter and each checkpoint.
    model.save_pretrained = partial(model.save_pretrained, save_embedding_layers=False)
    return model
