"""The checker: a model that says whether some lines back a claim, and points at those that do.

It is an entailment model from the hub, with an adapter that `recipes/checker.py` trains.
"""

import re
from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

from selfrag_graph.backends.local.evidence import (
    MAX_WORDS,
    SPARE_WORDS,
    Line,
    chosen,
    lines_in,
)
from selfrag_graph.backends.local.models import once, shipped, tokenizer_of
from selfrag_graph.models.concurrency import model_slot
from selfrag_graph.models.hub import fetch, revision_of
from selfrag_graph.models.pretrained import TURN, device, fastest_dtype, for_inference, quiet
from selfrag_graph.roles import Request
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.tables import row_as_prose

BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MODEL = "selfrag-checker"
FILE = "checker.safetensors"
LABELS = ("full", "partial", "none", "empty")

# In tokens. `_remember_positions` needs inputs to be shorter than the model's 512 positions.
_HEADING, _QUESTION, _BEFORE, _CLAIM, _MAX_TOKENS = 24, 48, 48, 300, 500
_HEADER = re.compile(r".*\|.*\n[-:| \t]+")


class Input(NamedTuple):
    ids: list[int]
    places: list[tuple[Line, slice]]
    """Where each line's tokens are."""


class Finding(NamedTuple):
    probabilities: dict[str, float]
    """One for each of `LABELS`. `empty` is for a sentence that claims nothing."""
    lines: list[tuple[Line, float]]
    """Each line that was read, with the log-odds that it backs the claim."""


def fits(request: Request) -> bool:
    """Whether the claim leaves room for evidence in the model's input."""
    return len(_tokens(claim_in(request))) <= _CLAIM


def examine(request: Request) -> Finding:
    with TURN:
        import torch

        model, heads = _load()
    ids, places = encoded(request)
    with model_slot(), torch.inference_mode():
        states = model.deberta(torch.tensor([ids], device=device())).last_hidden_state
        labels = heads["labels.weight"] @ model.pooler(states)[0].float() + heads["labels.bias"]
        tokens = states[0].float() @ heads["lines.weight"][0] + heads["lines.bias"]
        probabilities = dict(zip(LABELS, labels.softmax(0).tolist(), strict=True))
        return Finding(probabilities, [(line, float(tokens[at].mean())) for line, at in places])


def encoded(request: Request, words: int = MAX_WORDS, spare: int = SPARE_WORDS) -> Input:
    """The chosen lines under their headings, then the question, the sentence before, the claim."""
    claim, question = claim_in(request), request.query
    before = readable(request.earlier[-1].text) if request.earlier else ""
    start, end = (tokenizer_of(BASE).token_to_id(token) for token in ("[CLS]", "[SEP]"))
    asked = [
        *(_tokens("Question:") + _tokens(question)[-_QUESTION:] if question.strip() else []),
        *(_tokens("Before:") + _tokens(before)[:_BEFORE] if before else []),
    ]
    asked += _tokens(f"Answer: {claim}" if asked else claim)
    ids, places, max_tokens = [start], [], _MAX_TOKENS - len(asked)
    lines = chosen(lines_in(request.passages), claim, f"{question} {before}", words, spare)
    for at, its_lines in groupby(lines, lambda line: line.passage):
        heading = request.passages[at].heading
        ids += _tokens(f"{heading}:")[-_HEADING:] if heading else []
        for line in its_lines:
            if piece := _tokens(line.text)[: max(max_tokens - len(ids), 0)]:
                places.append((line, slice(len(ids), len(ids) + len(piece))))
                ids += piece
    return Input([*ids[:max_tokens], end, *asked, end], places)


def claim_in(request: Request) -> str:
    """The sentence without markup. A table's row gets the names from the header before it."""
    claim = request.draft or ""
    if "|" in claim and (header := header_before(request)):
        spans = split_sentences(f"{header}\n{claim}")
        claim = row_as_prose(spans[-1], spans) or claim
    return " ".join(readable(claim).split())


def header_before(request: Request) -> str | None:
    """The last table header among the sentences before the claim."""
    headers = [each.text for each in request.earlier if _HEADER.fullmatch(each.text)]
    return headers[-1] if headers else None


def _tokens(text: str) -> list[int]:
    return list(tokenizer_of(BASE).encode(text, add_special_tokens=False).ids)


@once
def _load() -> tuple[Any, dict[str, Any]]:
    """The hub's model with the adapter merged in, and the two heads' weights."""
    import torch
    from safetensors.torch import load_file
    from transformers import AutoModelForSequenceClassification

    def load(offline: bool) -> Any:
        return AutoModelForSequenceClassification.from_pretrained(
            BASE, revision=revision_of(BASE), local_files_only=offline, dtype=torch.float32
        )

    with quiet():
        model = fetch(BASE, load).requires_grad_(False)
    adapter = {name: weight.float() for name, weight in load_file(shipped(FILE)).items()}
    for name, layer in model.named_modules():
        if f"{name}.up" in adapter:
            layer.weight += adapter.pop(f"{name}.up") @ adapter.pop(f"{name}.down")
    model = for_inference(model.to(fastest_dtype()))
    for layer in model.deberta.encoder.layer:
        for projection in (layer.attention.self.query_proj, layer.attention.self.key_proj):
            projection.forward = _remember_positions(projection.forward)
    return model, {name: weight.to(device()) for name, weight in adapter.items()}


def _remember_positions(project: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """DeBERTa projects its 512 fixed positions anew in each pass, which is a third of the work."""
    kept: list[Any] = []

    def forward(states: Any) -> Any:
        if states.shape[-2] < 512:
            return project(states)
        if not kept:
            kept.append(project(states))
        return kept[0]

    return forward
