"""Rescale a model's weights so that its outputs stay the same, but suffer less from quantisation.

A server rounds each layer's input in blocks, and one large channel costs the rest of its block
their precision. So a large channel is divided by some factor in the layer that produces it, and
multiplied by the same in the layers that consume it. This is the idea of SmoothQuant (Xiao et al.).
"""

from typing import Any

import torch

from selfrag_graph.backends.reflection.codec import Codec
from selfrag_graph.backends.reflection.tokens import parse, prompt
from selfrag_graph.training.lines import TrainingLine

# A sample to measure the channels on. Which ones are large hardly depends on the text.
_QUESTION = "When did the harbour bridge open, and what did it cost?"
_RESPONSE = (
    "[Retrieval]<paragraph>Harbour bridge\nWork began in 1924 under the engineer Ada Moss. The "
    "bridge opened to traffic eight years later, at a cost of $6.2 million. Today it carries two "
    "railway lines, and cyclists may cross free of charge. It is not open to lorries, which must "
    "use the tunnel instead.</paragraph>[Relevant]In 1932, for $6.2 million.[Fully supported]"
)
_EPSILON = 1e-5


@torch.no_grad()
def balance(model: Any, codec: Codec) -> None:
    """Rescale a Llama in place. Leave a model of any other architecture as it is."""
    if model.config.model_type != "llama" or model.config.mlp_bias:
        return
    model.config.tie_word_embeddings = False
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    consumers = {model.model.norm: [model.lm_head]}
    for layer in model.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        consumers[layer.input_layernorm] = [attention.q_proj, attention.k_proj, attention.v_proj]
        consumers[layer.post_attention_layernorm] = [mlp.gate_proj, mlp.up_proj]
        consumers[mlp.up_proj] = [mlp.down_proj]

    inputs = _input_rms(model, codec, [layers[0] for layers in consumers.values()])
    for producer, layers in consumers.items():
        scale = (inputs[layers[0]] / _rms(torch.cat([layer.weight for layer in layers]))).sqrt()
        scale /= scale.median()
        producer.weight /= scale if producer.weight.ndim == 1 else scale[:, None]
        for layer in layers:
            layer.weight *= scale


def _input_rms(model: Any, codec: Codec, layers: list[Any]) -> dict[Any, torch.Tensor]:
    ids = TrainingLine(prompt(_QUESTION), parse(_RESPONSE), ends=False).encode(codec).ids
    sizes: dict[Any, torch.Tensor] = {}
    hooks = [
        layer.register_forward_pre_hook(lambda part, args: sizes.update({part: _rms(args[0][0])}))
        for layer in layers
    ]
    model(torch.tensor([ids], device=model.device))
    for hook in hooks:
        hook.remove()
    return sizes


def _rms(rows: torch.Tensor) -> torch.Tensor:
    """Compute each column's root mean square."""
    return rows.square().mean(0).sqrt().clamp_min(_EPSILON)
