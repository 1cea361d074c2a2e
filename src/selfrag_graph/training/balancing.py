"""Rescale a model's weights so that it computes the same, and loses less when it is quantised.

A server rounds each layer's input in blocks, where one large channel coarsens its neighbours. So
each channel is scaled down where it is made and up where it is read, until input and weight are of
one size. This is the idea of SmoothQuant (Xiao et al.).
"""

from typing import Any

import torch

from selfrag_graph.backends.reflection.codec import Codec
from selfrag_graph.backends.reflection.tokens import Token, paragraph, prompt
from selfrag_graph.base.passage import Passage

__all__ = ["balance"]

# Which channels are large hardly depends on the text.
_QUESTION = "When did the harbour bridge open, and what did it cost?"
_PASSAGE = Passage(
    title="Harbour bridge",
    text="Work began in 1924 under the engineer Ada Moss. The bridge opened to traffic eight years "
    "later, at a cost of $6.2 million. Today it carries two railway lines, and cyclists may cross "
    "free of charge. It is not open to lorries, which must use the tunnel instead.",
)
_LEAST = 1e-5


@torch.no_grad()
def balance(model: Any, codec: Codec) -> None:
    """Models of another architecture than Llama's are left as they are."""
    if model.config.model_type != "llama" or model.config.mlp_bias:
        return
    model.config.tie_word_embeddings = False
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    readers = {model.model.norm: [model.lm_head]}
    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        readers[layer.input_layernorm] = [attention.q_proj, attention.k_proj, attention.v_proj]
        readers[layer.post_attention_layernorm] = [mlp.gate_proj, mlp.up_proj]
        readers[mlp.up_proj] = [mlp.down_proj]

    inputs = _input_sizes(model, codec, [layers[0] for layers in readers.values()])
    for maker, layers in readers.items():
        scale = (inputs[layers[0]] / _size(torch.cat([layer.weight for layer in layers]))).sqrt()
        scale /= scale.median()
        maker.weight /= scale if maker.weight.ndim == 1 else scale[:, None]
        for layer in layers:
            layer.weight *= scale


def _input_sizes(model: Any, codec: Codec, layers: list[Any]) -> dict[Any, torch.Tensor]:
    pieces = [*paragraph([_PASSAGE]), Token.RELEVANT, "In 1932, for $6.2 million.", Token.FULL]
    ids = [
        *codec.prompt(prompt(_QUESTION)),
        *(id for ids, _ in codec.response(pieces) for id in ids),
    ]
    sizes: dict[Any, torch.Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda own, given: sizes.update({own: _size(given[0][0])}))
        for layer in layers
    ]
    model(torch.tensor([ids], device=model.device))
    for hook in hooks:
        hook.remove()
    return sizes


def _size(rows: torch.Tensor) -> torch.Tensor:
    """Each column's root mean square."""
    return rows.square().mean(0).sqrt().clamp_min(_LEAST)
