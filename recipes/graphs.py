"""Write two ONNX graphs into the package, without their weights: those come from the hub."""

import io

import onnx
import torch
from safetensors.torch import load_file
from torch.nn.functional import linear
from transformers import AutoModelForSequenceClassification

from recipes.network import POSITIONS, WIDTH, Network
from selfrag_graph.backends.local import critic, multilingual
from selfrag_graph.backends.local.models import shipped
from selfrag_graph.models.hub import hub_file
from selfrag_graph.models.weightless import is_given, quantised


class Int8Product(torch.autograd.Function):
    """A product with quantised weights, for which ONNX Runtime quantises the rows too."""

    @staticmethod
    def forward(context, rows, weight, scale):
        return rows @ weight.float() * scale

    @staticmethod
    def symbolic(graph, rows, weight, scale):
        product = graph.op("com.microsoft::DynamicQuantizeMatMul", rows, weight, scale)
        return product.setType(rows.type().with_sizes([None, weight.type().sizes()[1]]))


class Merged(Network):
    """The critic for one input, once its adapter is merged into the hub's weights."""

    def forward(self, words, weights):
        self.base = self.adapter = weights
        return super().forward(words)

    def linear(self, name, states):
        rows, weight = states.flatten(0, -2), self.base[f"{name}.weight"]
        bias, scale = self.base[f"{name}.bias"], self.base.get(f"{name}.weight.scale")
        if scale is None:
            rows = linear(rows, weight, bias)
        elif states.dim() == 2:  # positions, which ONNX Runtime works out once if they are floats
            rows = rows @ weight.float() * scale + bias
        else:  # with one scale for all the tokens, the largest would drown the rest
            size = rows.abs().amax(1, keepdim=True)
            rows = Int8Product.apply(rows / size, weight, scale) * size + bias
        return rows[None] if states.dim() == 3 else rows

    def positions(self, name, start, stop):
        """All are projected before some are taken, so that ONNX Runtime does that only once."""
        return [each[start:stop] for each in super().positions(name, 0, POSITIONS)]


class Traced(torch.nn.Module):
    """Takes the weights as inputs."""

    def __init__(self, function, names):
        super().__init__()
        self.function, self.names = function, names

    def forward(self, words, *weights):
        return self.function(words, dict(zip(self.names, weights, strict=True)))


def export(function, weights, width, file):
    written = io.BytesIO()
    torch.onnx.export(
        Traced(function, [*weights]),
        (torch.ones(1, 8, width), *weights.values()),
        written,
        input_names=["words", *weights],
        dynamic_axes={"words": {1: "tokens"}},
        do_constant_folding=False,
        dynamo=False,
    )
    model = onnx.load_from_string(written.getvalue())
    del model.graph.input[1:]
    for name, weight in weights.items():
        left_out = model.graph.initializer.add(name=name, dims=weight.shape)
        left_out.data_type, left_out.data_location = (
            onnx.helper.np_dtype_to_tensor_dtype(weight.numpy().dtype),
            onnx.TensorProto.EXTERNAL,
        )
        left_out.external_data.add(key="location", value="on the hub")
    onnx.save(model, shipped(file))


def export_critic():
    network = Merged()
    heads = {n: w.detach() for n, w in network.adapter.items() if n.endswith(("weight", "bias"))}
    given = {name: weight.numpy() for name, weight in network.base.items() if is_given(name)}
    given = {n: torch.tensor(w) for n, w in quantised(given, critic.QUANTISED).items()}
    export(network.forward, given | heads, WIDTH, critic.GRAPH)


def export_multilingual():
    stored = load_file(hub_file(multilingual.MODEL, "model.safetensors"))
    model = AutoModelForSequenceClassification.from_pretrained(
        multilingual.MODEL, attn_implementation="eager"
    ).requires_grad_(False)

    def logits(words, weights):
        for name, weight in weights.items():
            layer, _, kind = name.rpartition(".")
            delattr(model.get_submodule(layer), kind)
            setattr(model.get_submodule(layer), kind, weight)
        # Its positions count from 2, and it has one kind of token.
        places = torch.arange(words.shape[1])[None] + 2
        inputs = {"inputs_embeds": words, "position_ids": places, "token_type_ids": 0 * places}
        return model(**inputs, attention_mask=torch.zeros(1, 1, 1, words.shape[1])).logits

    given = {name: weight for name, weight in stored.items() if is_given(name)}
    export(logits, given, model.config.hidden_size, multilingual.GRAPH)


if __name__ == "__main__":
    export_critic()
    export_multilingual()
