"""Load transformers models quietly, and prepare them for inference on the best device."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

TURN = threading.RLock()
"""The lock for loading and tokenizing, which aren't thread-safe, and for a model on all cores."""

_FEWEST_TOKENS = 10
_HUB_OPTIONS = ("revision", "subfolder", "token", "cache_dir", "trust_remote_code")
_PLACEMENT = ("device_map", "max_memory", "offload_folder", "cache_dir", "token")


@cache
def device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def load_tokenizer(name: str, **where: Any) -> Any:
    """Load a tokenizer, and refuse the empty one that transformers makes if its files are gone."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(name, **where)
    if len(tokenizer) - len(tokenizer.get_added_vocab()) < _FEWEST_TOKENS:
        raise FileNotFoundError("its tokenizer's files are missing")
    return tokenizer


def hub_options(model_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the loader's options that say where the files are, which a tokenizer needs too."""
    return {name: value for name, value in model_kwargs.items() if name in _HUB_OPTIONS}


def identifying_options(model_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """Pick the loader's options that can change a model's output: `dtype`, but not `device_map`."""
    return {name: value for name, value in model_kwargs.items() if name not in _PLACEMENT}


def with_dtype(model_kwargs: Mapping[str, Any], default: Any) -> dict[str, Any]:
    """Add a `dtype`, unless the user gave one under that name or its older one."""
    return (
        dict(model_kwargs) if "torch_dtype" in model_kwargs else {"dtype": default, **model_kwargs}
    )


def for_inference(model: Any, model_kwargs: Mapping[str, Any] | None = None) -> Any:
    """Move the model to the device, unless its `device_map` or `quantization_config` placed it."""
    placing = ((model_kwargs or {}).get(name) for name in ("device_map", "quantization_config"))
    return (model if any(how is not None for how in placing) else model.to(device())).eval()


def input_device(model: Any) -> Any:
    """Tell where a model's inputs go. One whose first layer is offloaded moves them by itself."""
    return "cpu" if model.device.type == "meta" else model.device


@contextmanager
def quiet() -> Iterator[None]:
    """Hide transformers' progress bars and logs on loading weights. Downloads keep their bars."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
