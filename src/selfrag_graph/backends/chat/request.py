"""Send one request to one chat model, and tell whether its reply can be used."""

import asyncio
import threading
from collections.abc import Callable, Mapping
from contextlib import aclosing, closing
from dataclasses import dataclass, field
from typing import Any, cast
from weakref import WeakKeyDictionary

from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError, ModelAPIError
from langchain_core.messages import BaseMessage, BaseMessageChunk
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config

from selfrag_graph.backends.chat import adapters
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.failures import (
    broke_off,
    is_passing,
    status_of,
)
from selfrag_graph.backends.chat.options import Attempt, BoundModel, Judging, ModelOptions
from selfrag_graph.errors import ModelError
from selfrag_graph.models.providers import is_tested_client
from selfrag_graph.roles import Cost
from selfrag_graph.text.markers import visible_so_far
from selfrag_graph.text.sentences import split_sentences

_TRIES, _FIRST_WAIT = 3, 0.25
_USUAL_LIMIT = 1024
_STOPPED_BY = {
    "refusal": "gave a refusal in place of a reply",
    "content_filter": "was stopped by a content filter",
    "error": "failed while it replied",
}
AGAIN = "ask again"
"""Returned in place of a reply. An error would move on to the user's fallback."""


@dataclass
class Task:
    """One verdict or text, over all the requests and models that it takes."""

    judging: Judging | None = None
    watch: Callable[[str], None] | None = None
    cost: Cost = field(default_factory=Cost)
    asked: list[BoundModel] = field(default_factory=list)
    attempts: dict[ModelOptions, Attempt] = field(default_factory=dict)
    shown: str = ""

    def show(self, text: str) -> None:
        if self.watch and text and text != self.shown:
            self.shown = text
            self.watch(text)


class InFlight:
    """A limit on the calls in flight. It holds over all threads, and again in each event loop."""

    def __init__(self, most: int) -> None:
        self._most, self.threads = most, threading.Semaphore(most)
        self._loops: WeakKeyDictionary[Any, asyncio.Semaphore] = WeakKeyDictionary()

    @property
    def tasks(self) -> asyncio.Semaphore:
        return self._loops.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(self._most))


class _PassingError(ModelAPIError):
    """Marks an error for LangChain's `with_retry`, where an SDK has no retries of its own."""


@dataclass(eq=False)
class ModelRequest(Runnable[list[BaseMessage], Any]):
    """One request to one model. It gives an `Exchange`, or `AGAIN`."""

    model: BoundModel
    options: ModelOptions
    task: Task
    in_flight: InFlight
    retries: int
    """Those that the model's SDK could not be given."""

    def __post_init__(self) -> None:
        self._attempt = self.task.attempts.setdefault(self.options, Attempt())
        judging, streamed = self.task.judging, bool(self.task.watch)
        self._settings = self.options.choose(self.model, judging, streamed, self._attempt)
        self._reply: Any = None
        self._logprobs: list[Any] = []

    def with_its_retries(self) -> Runnable[Any, Any]:
        if not self.retries:
            return self
        return self.with_retry(
            retry_if_exception_type=(_PassingError,),
            stop_after_attempt=self.retries + 1,
            exponential_jitter_params={"initial": _FIRST_WAIT, "jitter": _FIRST_WAIT},
        )

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        chat, bound, config = *self._prepared(input), _named_after_its_node(config)
        try:
            with self.in_flight.threads:
                if not self.task.watch:
                    self._reply = chat.invoke(input, config, **bound)
                else:
                    with closing(chat.stream(input, config, **bound)) as chunks:
                        for chunk in chunks:
                            self._add(chunk)
        except Exception as error:
            return self._failed(error)
        return self._read()

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        chat, bound, config = *self._prepared(input), _named_after_its_node(config)
        try:
            async with self.in_flight.tasks:
                if not self.task.watch:
                    self._reply = await chat.ainvoke(input, config, **bound)
                else:
                    async with aclosing(chat.astream(input, config, **bound)) as chunks:
                        async for chunk in chunks:
                            self._add(chunk)
        except Exception as error:
            return self._failed(error)
        return self._read()

    @property
    def _limit(self) -> int | None:
        in_body = self._settings.get("extra_body", {}).get("max_tokens")
        return cast(int | None, in_body or self._settings.get("max_tokens", self.model.limit))

    def _prepared(self, messages: list[BaseMessage]) -> tuple[Any, Mapping[str, Any]]:
        if self.model.has("num_ctx") and not self.model.get("num_ctx"):
            self._settings["num_ctx"] = adapters.ollama_context(messages, self._limit)
        ready = self.model.with_settings(self._settings)
        if "logprobs" in self._settings and adapters.uses_responses_api(ready.chat, ready.bound):
            return adapters.with_responses_logprobs(ready.chat, self._logprobs), ready.bound
        return ready.chat, ready.bound

    def _add(self, chunk: BaseMessage) -> None:
        self._reply = chunk if self._reply is None else self._reply + chunk
        self.task.show(visible_so_far(self._reply.text, thinking=self.options.thinks_unannounced))

    def _failed(self, error: Exception) -> str:
        if broke_off(error) or (self._reply is not None and is_passing(error)):
            return self._again(error)
        if self.options.give_way(self.model, self._settings, error, self._attempt):
            if status_of(error) is None:  # the client library refused it, and sent nothing
                self.task.cost += Cost(calls=-1)
            return AGAIN
        if self.retries and is_passing(error):
            raise _PassingError(str(error)) from error
        raise error

    def _again(self, error: Exception) -> str:
        self._attempt.faults += 1
        if self._attempt.faults >= _TRIES:
            raise error
        return AGAIN

    def _read(self) -> Exchange | str:
        reply = Exchange(self._reply, model=self.model.name)
        if self._reply is None or (not reply.stated_reason and self._owes_a_reason()):
            return self._again(IncompleteStreamError("its reply broke off before the end"))
        if self._logprobs:
            reply.message.response_metadata["logprobs"] = self._logprobs
        self.task.cost += reply.tokens_used
        judging, thought = self.task.judging, self.options.thinks
        self.options.learn(reply, bool(judging and judging.logprobs), self._attempt)
        if reply.reason == "context_exceeded":
            raise ContextOverflowError("the reply filled the context")
        if what := _STOPPED_BY.get(reply.reason):
            raise ModelError(f"{reply.model} {what} (finish reason: {reply.stated_reason})")
        if not (fault := self._fault(reply)):
            return reply
        error = ModelError(f"{reply.model} {fault}")
        if reply.cut_off and (self.options.thinks or not self._ended_early(reply)):
            had = self._limit or reply.tokens_used.output_tokens
            if judging and not thought and self._limit != self.model.limit:
                return self._again(error)  # a verdict's short limit no longer applies
            if not self.options.raise_limit(self.model, had, self._attempt):
                raise error
        return self._again(error)

    def _owes_a_reason(self) -> bool:
        """A stream that is dropped can end with no error. It then lacks its reason for ending."""
        chat = self.model.chat
        streamed = isinstance(self._reply, BaseMessageChunk) or type(chat).__name__ == "ChatOllama"
        return streamed and is_tested_client(chat) and chat.require_finish_signal is not False

    def _fault(self, reply: Exchange) -> str | None:
        """Say what makes a reply unusable. A judge's caller deals with one that it can't read."""
        if reply.cut_off and self.options.thinks:
            return "used up its tokens on reasoning: lower its reasoning effort, or raise its limit"
        if self.task.judging:
            return None
        if not reply.text:
            return "kept giving an empty reply"
        if reply.cut_off and self._ended_early(reply):
            return "kept cutting its reply short: check its context and limits"
        if reply.cut_off and len(split_sentences(reply.text)) < 2:
            return "used up its tokens before it finished a sentence: raise its limit"
        return None

    def _ended_early(self, reply: Exchange) -> bool:
        """Tell whether a reply was cut off far below its limit, where a higher one can't help."""
        return 0 < reply.tokens_used.output_tokens < (self._limit or _USUAL_LIMIT) / 2


def _named_after_its_node(config: RunnableConfig | None) -> RunnableConfig:
    config = ensure_config(config)
    node = config["metadata"].get("langgraph_node")
    return {**config, "run_name": node} if node else config
