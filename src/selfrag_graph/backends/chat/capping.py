"""A limit on the calls that a backend has in flight."""

import asyncio
import threading
from typing import Any
from weakref import WeakKeyDictionary


class Cap:
    """The limit holds over all threads, and again in each event loop."""

    def __init__(self, most: int) -> None:
        self._most = most
        self.threads = threading.Semaphore(most)
        self._loops: WeakKeyDictionary[Any, asyncio.Semaphore] = WeakKeyDictionary()

    @property
    def tasks(self) -> asyncio.Semaphore:
        return self._loops.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(self._most))
