"""Models, loaded once in a process and shared by its threads."""

import json
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from pprint import pformat
from typing import Any, ParamSpec, TypeVar, cast

from tokenizers import Tokenizer

from selfrag_graph.errors import TooLongError
from selfrag_graph.models.concurrency import SharedTokenizer, model_slot
from selfrag_graph.models.hub import fetch, hub_file, revision_of
from selfrag_graph.models.pretrained import (
    TURN,
    device,
    for_inference,
    hub_options,
    load_tokenizer,
    quiet,
    with_dtype,
)

_MAX_QUESTION = 360
_LOADING = threading.RLock()
_loaded: dict[tuple[str, str, str], tuple[Any, Any]] = {}

P = ParamSpec("P")
T = TypeVar("T")


@contextmanager
def using(
    name: str, head: str, model_kwargs: Mapping[str, Any] | None = None
) -> Iterator[tuple[Any, Any]]:
    """A model's tokenizer and the model, as transformers' `AutoModelFor{head}`. Don't nest it."""
    with TURN:
        import torch

        key = name, head, pformat(model_kwargs or {})
        if key not in _loaded:
            _loaded[key] = _load(name, head, model_kwargs or {})
    with model_slot(), torch.inference_mode():
        yield _loaded[key]


def check_question(tokens: list[int]) -> None:
    if len(tokens) > _MAX_QUESTION:
        raise TooLongError(
            f"the question is too long for the local models ({_MAX_QUESTION} tokens at most): "
            "shorten it, or use a chat model"
        )


def once(load: Callable[P, T]) -> Callable[P, T]:
    """Like `functools.cache`, but threads that ask at the same time wait for one load."""
    cached: Any = cache(load)

    def locked(*arguments: P.args, **options: P.kwargs) -> T:
        with _LOADING:
            return cast(T, cached(*arguments, **options))

    return locked


@once
def tokenizer_of(name: str) -> Any:
    """A hub model's tokenizer, without transformers. It neither pads nor truncates."""
    loaded = Tokenizer.from_file(hub_file(name, "tokenizer.json"))
    loaded.no_truncation()
    loaded.no_padding()
    loaded.encode_special_tokens = True  # "[SEP]" in a passage is only text
    return loaded


def shipped(file: str) -> str:
    """The path of a file that a script in `recipes/` wrote."""
    return str(Path(__file__).parent / "fitted" / file)


@cache
def fitted(name: str) -> dict[str, Any]:
    return dict(json.loads(Path(shipped(f"{name}.json")).read_text()))


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


def _load(name: str, head: str, model_kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
    import torch
    import transformers

    def load(local_files_only: bool) -> tuple[Any, Any]:
        where: dict[str, Any] = {
            "local_files_only": local_files_only,
            "revision": revision_of(name),
            **hub_options(model_kwargs),
        }
        config = transformers.AutoConfig.from_pretrained(name, **where)
        kind = "Seq2SeqLM" if head == "CausalLM" and config.is_encoder_decoder else head
        # Half precision is far slower than single on most processors.
        dtype = "auto" if kind == "CausalLM" and device() != "cpu" else torch.float32
        model = getattr(transformers, f"AutoModelFor{kind}").from_pretrained(
            name, **where | with_dtype(model_kwargs, dtype)
        )
        return SharedTokenizer(load_tokenizer(name, **where)), for_inference(model, model_kwargs)

    with quiet():
        return fetch(name, load)
