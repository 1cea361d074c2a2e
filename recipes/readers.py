"""Write the reader's ONNX graph into the package. The weights stay on the hub, as its inputs."""

import onnx
import torch
from transformers import AutoModelForQuestionAnswering

from recipes.critic import FITTED
from selfrag_graph.backends.local import reader
from selfrag_graph.models.hub import revision_of


def export(name=reader.MODEL):
    model = AutoModelForQuestionAnswering.from_pretrained(
        name, revision=revision_of(name), attn_implementation="eager"
    )
    path = FITTED / reader.FILE
    torch.onnx.export(
        model,
        (torch.full((1, 8), 5),),
        path,
        input_names=["ids"],
        dynamic_axes={"ids": {1: "tokens"}},
        export_params=False,
        do_constant_folding=False,
        dynamo=False,
    )
    onnx.checker.check_model(path)


if __name__ == "__main__":
    export()
