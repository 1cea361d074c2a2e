"""Models, loaded once in a process and shared by its threads."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any

from selfrag_graph.errors import TooLongError
from selfrag_graph.models.concurrency import SharedTokenizer, model_slot
from selfrag_graph.models.hub import fetch
from selfrag_graph.models.pretrained import TURN, device, for_inference, load_tokenizer, quiet

_MAX_TOKENS = 512
_MIN_ROOM = 48
_OVERLAP = 128


@contextmanager
def using(name: str, head: str) -> Iterator[tuple[Any, Any]]:
    """A model's tokenizer and the model, as transformers' `AutoModelFor{head}`. Don't nest it."""
    with TURN:
        import torch

        loaded = _load(name, head)
    with model_slot(), torch.inference_mode():
        yield loaded


def pair_windows(tokenizer: Any, question: str, text: str) -> list[Any]:
    """Cut the text into overlapping windows, and tokenize each with the whole question."""
    room = _MAX_TOKENS - len(tokenizer(question, " ", verbose=False).input_ids)
    if room < _MIN_ROOM:
        raise TooLongError(
            f"the question is too long for the local models ({_MAX_TOKENS - _MIN_ROOM} tokens at "
            "most): shorten it, or use a chat model"
        )
    windows = tokenizer(
        question,
        text,
        truncation="only_second",
        max_length=_MAX_TOKENS,
        stride=min(_OVERLAP, room // 3),
        return_overflowing_tokens=True,
    )
    return list(windows.encodings)


def tensors(tokenizer: Any, window: Any) -> dict[str, Any]:
    """One of `pair_windows` as a model's inputs."""
    import torch

    inputs = {"input_ids": window.ids, "token_type_ids": window.type_ids}
    wanted = inputs.keys() & tokenizer.model_input_names
    return {name: torch.tensor([inputs[name]], device=device()) for name in wanted}


@cache
def fitted(name: str) -> dict[str, Any]:
    """The weights that `recipes/fit.py` wrote for a judge."""
    return dict(json.loads((files(__package__) / "fitted" / f"{name}.json").read_text()))


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


@cache
def _load(name: str, head: str) -> tuple[Any, Any]:
    import torch
    import transformers

    def load(local_files_only: bool) -> tuple[Any, Any]:
        where = {"local_files_only": local_files_only}
        config = transformers.AutoConfig.from_pretrained(name, **where)
        kind = "Seq2SeqLM" if head == "CausalLM" and config.is_encoder_decoder else head
        # Half precision is far slower than single on most processors.
        dtype = "auto" if kind == "CausalLM" and device() != "cpu" else torch.float32
        model = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
            name, dtype=dtype, **where
        )
        return SharedTokenizer(load_tokenizer(name, local_files_only)), for_inference(model)

    with quiet():
        tokenizer, model = fetch(name, load)
    if head == "SequenceClassification":
        _finish_only_the_first_token(model)
    return tokenizer, model


def _finish_only_the_first_token(model: Any) -> None:
    """Skip most of the last layer's work: a BERT classifier reads only the first token."""
    after_attention = model.base_model.encoder.layer[-1].attention.output
    after_attention.register_forward_pre_hook(lambda _, states: tuple(s[:, :1] for s in states))
