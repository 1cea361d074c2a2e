"""A limit on the calls that a model has in flight."""

import asyncio
import threading
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config


class Capped(Runnable[Any, Any]):
    """The limit holds over all threads, and again in each event loop. Calls are named by node."""

    def __init__(self, model: Runnable[Any, Any], most: int) -> None:
        self._model, self._most = model, most
        self._threads = threading.Semaphore(most)
        self._loops: WeakKeyDictionary[Any, asyncio.Semaphore] = WeakKeyDictionary()

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        with self._threads:
            return self._model.invoke(input, _named(config), **options)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **opts: Any) -> Any:
        loop = asyncio.get_running_loop()
        async with self._loops.setdefault(loop, asyncio.Semaphore(self._most)):
            return await self._model.ainvoke(input, _named(config), **opts)


def _named(config: RunnableConfig | None) -> RunnableConfig:
    config = ensure_config(config)
    node = config["metadata"].get("langgraph_node")
    return {**config, "run_name": node} if node else config
