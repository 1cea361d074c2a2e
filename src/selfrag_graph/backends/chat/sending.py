"""Send one request to a chat model, streamed or not, and make sure that all of the reply came."""

from collections.abc import Callable
from contextlib import aclosing, closing
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.messages import BaseMessage, BaseMessageChunk
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from selfrag_graph.backends.chat.capping import Cap
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.wrappers import Inner
from selfrag_graph.models.providers import is_tested_client


@dataclass(eq=False)
class Sending(Runnable[list[BaseMessage], BaseMessage]):
    model: Inner
    cap: Cap
    tags: list[str]
    on_text: Callable[[str], None] | None
    """If given, the reply streams, and this gets all of its text so far after each chunk."""

    def __post_init__(self) -> None:
        # Left alone, a client streams whenever the graph does, and counts no tokens on a server.
        settings = {"stream_usage": True} if self.on_text else {"streaming": False}
        self.model = self.model.with_settings(settings)

    def invoke(
        self, input: list[BaseMessage], config: RunnableConfig | None = None, **_: Any
    ) -> BaseMessage:
        chat, bound, config = self.model.chat, self.model.bound, self._named(config)
        with self.cap.threads:
            if not self.on_text:
                return self._whole(chat.invoke(input, config, **bound))
            reply = None
            with closing(cast(Any, chat.stream(input, config, **bound))) as chunks:
                for chunk in chunks:
                    reply = self._extended(reply, chunk)
            return self._whole(reply)

    async def ainvoke(
        self, input: list[BaseMessage], config: RunnableConfig | None = None, **_: Any
    ) -> BaseMessage:
        chat, bound, config = self.model.chat, self.model.bound, self._named(config)
        async with self.cap.tasks:
            if not self.on_text:
                return self._whole(await chat.ainvoke(input, config, **bound))
            reply = None
            async with aclosing(cast(Any, chat.astream(input, config, **bound))) as chunks:
                async for chunk in chunks:
                    reply = self._extended(reply, chunk)
            return self._whole(reply)

    def _named(self, config: RunnableConfig | None) -> RunnableConfig:
        """Name the call after the graph's node that makes it."""
        config = ensure_config(config)
        config["tags"] = list(dict.fromkeys([*self.tags, *config["tags"]]))
        node = config["metadata"].get("langgraph_node")
        return {**config, "run_name": node} if node else config

    def _extended(self, reply: Any, chunk: BaseMessage) -> BaseMessage:
        longer: BaseMessage = chunk if reply is None else reply + chunk
        if self.on_text:
            self.on_text(longer.text)
        return longer

    def _whole(self, reply: BaseMessage | None) -> BaseMessage:
        """A stream that is dropped can end with no error. It then lacks its reason for ending."""
        chat = self.model.chat
        streamed = isinstance(reply, BaseMessageChunk) or type(chat).__name__ == "ChatOllama"
        owes_reason = (
            streamed and is_tested_client(chat) and chat.require_finish_signal is not False
        )
        if reply is None or (owes_reason and not Exchange(reply).stated_reason):
            raise IncompleteStreamError("its reply broke off before the end")
        return reply
