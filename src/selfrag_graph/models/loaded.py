"""Transformers models, loaded once in a process and run by one thread at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pprint import pformat
from typing import Any

from selfrag_graph.models.hub import fetch, revision_of
from selfrag_graph.models.pretrained import (
    TURN,
    device,
    for_inference,
    hub_options,
    load_tokenizer,
    quiet,
    with_dtype,
)

_loaded: dict[tuple[str, str], tuple[Any, Any]] = {}


@contextmanager
def using(name: str, model_kwargs: Mapping[str, Any]) -> Iterator[tuple[Any, Any]]:
    """A language model's tokenizer, and the model."""
    with TURN:
        import torch

        key = name, pformat(model_kwargs)
        if key not in _loaded:
            _loaded[key] = _load(name, model_kwargs)
        with torch.inference_mode():
            yield _loaded[key]


def _load(name: str, model_kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
    import torch
    import transformers

    def load(local_files_only: bool) -> tuple[Any, Any]:
        where: dict[str, Any] = {
            "local_files_only": local_files_only,
            "revision": revision_of(name),
            **hub_options(model_kwargs),
        }
        config = transformers.AutoConfig.from_pretrained(name, **where)
        kind = "Seq2SeqLM" if config.is_encoder_decoder else "CausalLM"
        # Half precision is far slower than single on most processors.
        dtype = "auto" if kind == "CausalLM" and device() != "cpu" else torch.float32
        model = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
            name, **where | with_dtype(model_kwargs, dtype)
        )
        return load_tokenizer(name, **where), for_inference(model, model_kwargs)

    with quiet():
        return fetch(name, load)
