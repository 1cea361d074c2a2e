"""Options for transformers' loader, and Llama 2's tokenizer, on tiny models."""

import json

import pytest
import torch
from langchain_core.messages import HumanMessage
from transformers import AutoModelForCausalLM, LlamaForCausalLM

from selfrag_graph import InputError
from selfrag_graph.backends import backend_from
from selfrag_graph.backends.prompted import PromptedModel
from tests.providers.calls import REQUEST

pytestmark = pytest.mark.models


@pytest.fixture
def passes(monkeypatch):
    """The model of each forward pass."""
    models, forward = [], LlamaForCausalLM.forward

    def noting(model, *inputs, **options):
        models.append(model)
        return forward(model, *inputs, **options)

    noting.__wrapped__ = forward  # callers read its signature
    monkeypatch.setattr(LlamaForCausalLM, "forward", noting)
    return models


@pytest.mark.parametrize("kind", ["local", "reflection"])
def test_a_dtype_reaches_the_loader_and_the_identity(paper_model, passes, kind):
    judges = [
        backend_from(f"{kind}:{paper_model}", model_kwargs=options).judge("relevance")
        for options in ({"dtype": "bfloat16"}, None, {"device_map": "cpu"})
    ]
    for judge, dtype in zip(judges, [torch.bfloat16, torch.float32, torch.float32], strict=True):
        judge.invoke(REQUEST)
        assert passes[-1].dtype == dtype
    assert judges[0].identity != judges[1].identity == judges[2].identity


@pytest.mark.parametrize("kind", ["local", "reflection"])
@pytest.mark.parametrize("offloaded", ["model.layers.1", "model.embed_tokens"])
def test_a_model_stays_where_its_device_map_put_it(paper_model, passes, tmp_path, kind, offloaded):
    parts = ["embed_tokens", "layers.0", "layers.1", "norm", "rotary_emb"]
    places = dict.fromkeys([*(f"model.{part}" for part in parts), "lm_head"], "cpu")
    options = {"device_map": places | {offloaded: "disk"}, "offload_folder": str(tmp_path)}
    whole, spread = (
        backend_from(f"{kind}:{paper_model}", model_kwargs=each).judge("relevance").invoke(REQUEST)
        for each in (None, options)
    )
    assert {weight.device.type for weight in passes[-1].parameters()} == {"cpu", "meta"}
    assert spread.probabilities == pytest.approx(whole.probabilities, abs=1e-4)


def test_an_adapter_loads_onto_a_device_map(passes):
    whole, placed = (
        backend_from("reflection", model_kwargs=options).judge("relevance").invoke(REQUEST)
        for options in (None, {"device_map": "auto"})
    )
    assert placed.probabilities == pytest.approx(whole.probabilities, abs=1e-3)


def test_the_command_line_passes_them_on(paper_model, passes, selfrag, tmp_path):
    row = {"claim": "Refunds take 5 days.", "evidence": ["They take 5 days."]}
    (batch := tmp_path / "claims.jsonl").write_text(json.dumps(row))
    options = ["--judge", f"reflection:{paper_model}", "--model-kwargs", '{"dtype": "float64"}']
    assert selfrag("check", "--batch", batch, *options)[0] == 0
    assert passes[-1].dtype == torch.float64


@pytest.mark.parametrize("spec", ["critics", "openai:m", "reflection"])
def test_options_that_nothing_would_load_with_are_refused(spec, dead_url):
    with pytest.raises(InputError, match="model_kwargs"):
        backend_from(spec, base_url=dead_url, model_kwargs={"dtype": "auto"})


def test_a_digit_is_read_after_llama_2s_blank(paper_model, paper_tokenizer):
    model = PromptedModel(model_name=str(paper_model), replies=list("12345"))
    [token] = model.invoke([HumanMessage("Rate it:")]).response_metadata["logprobs"]["content"]

    plain = AutoModelForCausalLM.from_pretrained(paper_model)
    blank, *digits = paper_tokenizer.convert_tokens_to_ids(list("▁12345"))
    with torch.no_grad():
        logits = plain(torch.tensor([[*paper_tokenizer.encode("Rate it:"), blank]])).logits
    first, second = logits[0, -2:].softmax(-1)
    expected = (first[digits] + first[blank] * second[digits]).log().tolist()
    assert [rival["logprob"] for rival in token["top_logprobs"]] == pytest.approx(
        expected, abs=1e-3
    )


def test_llama_2s_tokens_spell_the_reply(paper_model):
    reply = PromptedModel(model_name=str(paper_model), max_tokens=8).invoke("Say something.")
    pieces = [token["token"] for token in reply.response_metadata["logprobs"]["content"]]
    assert " " in reply.text
    assert "".join(pieces) == reply.text
