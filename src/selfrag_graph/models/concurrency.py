"""Limit how many local models run at once: one, unless a batch shares out the cores."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from selfrag_graph.models.pretrained import TURN, device

_slots: AbstractContextManager[Any] = TURN


def model_slot() -> AbstractContextManager[Any]:
    """Return the lock or semaphore that a thread must hold while it runs a model."""
    return _slots


@contextmanager
def share_cores(most: int) -> Iterator[int]:
    """Let up to `most` models run at once, and yield how many: on 4 cores, 3 gives 2.

    A short text can't keep every core busy, nor can the Python between two models. This changes
    torch's threads for the whole process, so it is for a command and not for a library's caller.
    """
    import torch

    global _slots
    threads, before = torch.get_num_threads(), _slots
    even = [count for count in range(1, min(most, threads) + 1) if threads % count == 0]
    count = even[-1] if device() == "cpu" else 1
    if count > 1:
        _slots = threading.Semaphore(count)
        torch.set_num_threads(threads // count)
    try:
        yield count
    finally:
        _slots = before
        torch.set_num_threads(threads)


class SharedTokenizer:
    """Locks each call of a tokenizer, since a call sets its truncation and then uses it."""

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
