"""Load models from the Hugging Face hub or from a folder."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from selfrag_graph.errors import ModelError

T = TypeVar("T")


def fetch(name: str, load: Callable[[bool], T]) -> T:
    """Call `load(local_files_only)`, going to the network only for what isn't on disk."""
    with suppress(Exception):  # each library has its own way to say "not in the cache"
        return load(True)
    try:
        return load(False)
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise ModelError(
            f"can't load the model {name} ({cause}): "
            "check its name, and that huggingface.co can be reached on first use"
        ) from error
