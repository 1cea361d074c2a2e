"""Get a usable reply from a chat model, or raise an error that says why there is none.

The provider's SDK retries a request that fails. The client sends a new request only for what the
SDK can't mend: a refused option, a prompt that is too long, or a reply that is empty or broke off.
"""

import asyncio
import threading
from collections.abc import Callable, Mapping
from contextlib import aclosing, closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast
from weakref import WeakKeyDictionary

from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError, ModelAPIError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, BaseMessageChunk
from langchain_core.runnables import Runnable, RunnableConfig, RunnableWithFallbacks, ensure_config
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable

from selfrag_graph.backends.chat import adapters
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.failures import (
    broke_off,
    explained,
    is_passing,
    is_too_long,
    status_of,
)
from selfrag_graph.backends.chat.identity import identity_of
from selfrag_graph.backends.chat.options import Attempt, BoundModel, Judging, ModelOptions
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.base.wrappers import (
    Part,
    StandIns,
    is_configurable,
    is_deferred_model,
    reached,
    walk,
)
from selfrag_graph.errors import InputError, ModelError, TooLongError
from selfrag_graph.models.providers import is_tested_client
from selfrag_graph.roles import Cost
from selfrag_graph.roles.labels import visible_so_far
from selfrag_graph.text.sentences import split_sentences

__all__ = ["Client", "Exchange", "Render", "is_chat_model"]

Render = Callable[[float], list[BaseMessage]]
"""Builds the messages with a share of the passages' text: 0.8 cuts off a fifth."""

_LANGCHAINS_FAKES = "langchain_core.language_models.fake_chat_models"
_SHARES = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03, 0.01)
_TRIES, _FIRST_WAIT = 3, 0.25
_USUAL_LIMIT = 1024
_STOPPED_BY = {
    "refusal": "gave a refusal in place of a reply",
    "content_filter": "was stopped by a content filter",
    "error": "failed while it replied",
}
_AGAIN = "ask again"
"""Returned in place of a reply. An error would move on to the user's fallback."""


def is_chat_model(model: object) -> bool:
    """Recognize a chat model, also inside any of LangChain's wrappers."""
    if not isinstance(model, Runnable):
        return False
    wrappers = (RunnableBindingBase, RunnableWithFallbacks, DynamicRunnable)
    first = next(part for part in walk(model, BaseChatModel) if not isinstance(part, wrappers))
    return isinstance(first, BaseChatModel) or is_deferred_model(first)


@dataclass
class _Task:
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


class _InFlight:
    """A limit on the calls in flight. It holds over all threads, and again in each event loop."""

    def __init__(self, most: int) -> None:
        self._most, self.threads = most, threading.Semaphore(most)
        self._loops: WeakKeyDictionary[Any, asyncio.Semaphore] = WeakKeyDictionary()

    @property
    def tasks(self) -> asyncio.Semaphore:
        return self._loops.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(self._most))


class Client:
    """Calls a chat model, which may be inside wrappers such as `with_fallbacks`."""

    def __init__(self, model: Part, retries: int, max_concurrency: int) -> None:
        self._model, self._retries, self._in_flight = model, retries, _InFlight(max_concurrency)
        self.configurable = any(map(is_configurable, walk(model, BaseChatModel)))
        """Whether a call may choose another model than the one that `identity` names."""
        self._defaults = defaults = _default_models(model)
        self._adapted = {id(m.chat): adapters.adapted(m.chat, retries) for m in defaults}
        self._options: dict[str, ModelOptions] = {}
        self.name = defaults[0].name if defaults else "the configured model"
        self.identity = " or ".join(map(identity_of, defaults)) or self.name
        self.remote = not defaults or any(m.chat._llm_type != "transformers" for m in defaults)
        self.scripted = any(type(m.chat).__module__ == _LANGCHAINS_FAKES for m in defaults)
        """Whether it gives a list of replies in order, whatever it is asked."""

    def write(self, render: Render, watch: Callable[[str], None] | None = None) -> Steps[Exchange]:
        """Ask for a text, at temperature 0 unless the user has set one or the model reasons.

        With `watch`, the reply streams, and `watch` gets all of it that is visible each time that
        it grows. A new request starts again from shorter text.
        """
        return self._exchange(render, _Task(watch=watch))

    def judge(
        self, render: Render, limit: int, replies: list[str] | None, *, logprobs: bool = True
    ) -> Steps[Exchange]:
        """Ask for a verdict of at most `limit` tokens after any thinking, with log-probabilities.

        A model that supports it may only give one of `replies`, such as "yes" or "no".
        """
        return self._exchange(render, _Task(judging=Judging(limit, replies, logprobs)))

    def _exchange(self, render: Render, task: _Task) -> Steps[Exchange]:
        shares, reply = list(_SHARES), _AGAIN
        while reply is _AGAIN:
            try:
                reply = yield from call(self._runnable(task), render(shares[0]))
            except (InputError, ModelError):
                raise
            except Exception as error:
                name, chat = (
                    (task.asked[0].name, task.asked[0].chat) if task.asked else (self.name, None)
                )
                if not is_too_long(error):
                    raise explained(error, name, chat) from error
                del shares[0]
                if not shares or render(shares[-1]) == render(1.0):
                    raise TooLongError(
                        f"the question and the instructions don't fit the context of {name}: "
                        "shorten them, or give it a larger context"
                    ) from error
        if not isinstance(reply, Exchange):  # from a fallback that is no chat model
            reply = Exchange(AIMessage(reply) if isinstance(reply, str) else reply, model=self.name)
        task.show(reply.text)
        return replace(reply, cost=task.cost, share=shares[0])

    def _runnable(self, task: _Task) -> Part:
        """The user's wrappers, with a request in place of each model, so each gets its options."""
        if isinstance(self._model, BaseChatModel):
            return self._request(task, self._model, {})
        return StandIns(BaseChatModel, partial(self._request, task), []).within(self._model)

    def _request(self, task: _Task, chat: Part, bound: Mapping[str, Any], *_: Any) -> Part:
        if not isinstance(chat, BaseChatModel):  # such as a function among the alternatives
            return chat
        model = BoundModel(chat, bound)
        identity = self.identity if chat is self._model else identity_of(model)
        options = self._options.get(identity) or self._options.setdefault(
            identity, ModelOptions(model)
        )
        chat, retries = self._adapted.get(id(chat)) or adapters.adapted(chat, self._retries)
        task.asked.append(model)
        task.cost += Cost(calls=1)
        request = _Request(BoundModel(chat, bound), options, task, self._in_flight, bool(retries))
        if not retries:
            return request
        return request.with_retry(
            retry_if_exception_type=(_PassingError,),
            stop_after_attempt=retries + 1,
            exponential_jitter_params={"initial": _FIRST_WAIT, "jitter": _FIRST_WAIT},
        )


class _PassingError(ModelAPIError):
    """Marks an error for LangChain's `with_retry`, where an SDK has no retries of its own."""


@dataclass(eq=False)
class _Request(Runnable[list[BaseMessage], Any]):
    """One request to one model. It gives an `Exchange`, or `_AGAIN`."""

    model: BoundModel
    options: ModelOptions
    task: _Task
    in_flight: _InFlight
    retried: bool

    def __post_init__(self) -> None:
        self._attempt = self.task.attempts.setdefault(self.options, Attempt())
        self._settings = self.options.choose(self.model, self.task.judging, self._attempt)
        # Left alone, a client streams whenever the graph does, and counts no tokens on a server.
        if not self.task.watch:
            self._settings["streaming"] = False
        elif self.model.has("stream_usage") and self.options.may_send(
            "stream_usage", self._attempt
        ):
            self._settings["stream_usage"] = True
        self._reply: Any = None
        self._logprobs: list[Any] = []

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
        began = self._reply is not None and not is_too_long(error)
        if began or broke_off(error):
            return self._again(error)
        if self.options.give_way(self.model, self._settings, error, self._attempt):
            if status_of(error) is None:  # the client library refused it, and sent nothing
                self.task.cost += Cost(calls=-1)
            return _AGAIN
        if self.retried and is_passing(error):
            raise _PassingError(str(error)) from error
        raise error

    def _again(self, error: Exception) -> str:
        self._attempt.faults += 1
        if self._attempt.faults >= _TRIES:
            raise error
        return _AGAIN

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


def _default_models(model: Part) -> list[BoundModel]:
    """List the models that a call with no configuration may reach, fallbacks last."""
    found = []
    try:
        for chat, bound in reached(model, BaseChatModel, {}):
            found.append(BoundModel(chat, bound))
    except InputError as error:  # `init_chat_model()` has no model until a call names one
        if not isinstance(error.__cause__, TypeError):
            raise
    return found


def _named_after_its_node(config: RunnableConfig | None) -> RunnableConfig:
    config = ensure_config(config)
    node = config["metadata"].get("langgraph_node")
    return {**config, "run_name": node} if node else config
