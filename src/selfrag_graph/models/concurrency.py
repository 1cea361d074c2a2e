"""How many local models run at once: one, unless a batch divides the cores between questions."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from selfrag_graph.models.pretrained import TURN, device

__all__ = ["SharedTokenizer", "lane", "side_by_side"]

_lanes: AbstractContextManager[Any] = TURN


def lane() -> AbstractContextManager[Any]:
    """What a thread holds while it runs a model."""
    return _lanes


@contextmanager
def side_by_side(most: int) -> Iterator[int]:
    """Let several models run at once, each on an equal share of the cores. Gives how many may.

    A short text can't keep every core busy, nor can the Python between two models. This changes
    torch's threads for the whole process, so it is for a command and not for a library's caller.
    """
    import torch

    global _lanes
    threads, before = torch.get_num_threads(), _lanes
    even = [count for count in range(1, min(most, threads) + 1) if threads % count == 0]
    count = even[-1] if device() == "cpu" else 1
    if count > 1:
        _lanes = threading.Semaphore(count)
        torch.set_num_threads(threads // count)
    try:
        yield count
    finally:
        _lanes = before
        torch.set_num_threads(threads)


class SharedTokenizer:
    """A call sets a tokenizer's truncation and then uses it, so calls must take turns."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer

    def __call__(self, *texts: Any, **options: Any) -> Any:
        return _locked(self._tokenizer, *texts, **options)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._tokenizer, name)
        return partial(_locked, found) if callable(found) else found


def _locked(method: Any, *arguments: Any, **options: Any) -> Any:
    with TURN:
        return method(*arguments, **options)
