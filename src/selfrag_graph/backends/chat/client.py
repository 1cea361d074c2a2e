"""Call a chat model: retry, shorten a prompt that is too long, and count the cost."""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig
from tenacity import AsyncRetrying, Retrying

from selfrag_graph.backends.chat.capping import Capped
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.errors import InputError, ModelError, TooLongError
from selfrag_graph.models.providers import without_secrets
from selfrag_graph.models.retries import is_retryable_status, retry_options
from selfrag_graph.roles import Cost
from selfrag_graph.roles.labels import visible

logger = logging.getLogger(__name__)

Render = Callable[[float], list[BaseMessage]]
"""Builds the messages with a share of the passages' text: 0.8 cuts off a fifth."""

_SHARES = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03, 0.01)
_TOO_LONG = re.compile(r"context (?:size|length|window)|prompt is too long", re.IGNORECASE)
_REFUSED = (400, 403, 422)
_RETRIES_IF_CUT_SHORT = 2
_USUAL_LIMIT = 1024


@dataclass(frozen=True)
class Exchange:
    message: AIMessage
    cost: Cost
    share: float

    @property
    def text(self) -> str:
        return visible(self.message.text)

    @property
    def reason(self) -> str:
        about = self.message.response_metadata
        reason = about.get("finish_reason") or about.get("stop_reason") or about.get("done_reason")
        return str(reason).lower()

    @property
    def cut_off(self) -> bool:
        stopped = self.reason in ("length", "max_tokens", "content_filter", "refusal")
        return stopped or self.message.response_metadata.get("status") == "incomplete"

    @property
    def tokens(self) -> list[dict[str, Any]]:
        """Each token with its log-probability and top alternatives, in OpenAI's format."""
        logprobs = self.message.response_metadata.get("logprobs")
        return list(logprobs.get("content") or []) if isinstance(logprobs, dict) else []

    @property
    def note(self) -> str | None:
        return None if self.share == 1 else f"passages cut to {self.share:.0%} to fit the context"


class Client:
    """Calls a chat model, and stops sending options that it has refused, such as `logprobs`."""

    def __init__(self, model: Runnable[Any, Any], retries: int, max_concurrency: int) -> None:
        self._chat = _unwrapped(model)
        self._bound = getattr(model, "kwargs", {})
        kind = self._chat.asdict()["_type"]
        # These would stream whenever the graph does, which loses usage and hides a dropped line.
        streams = re.search("openai|anthropic", kind)
        self._model = Capped(model.bind(stream=False) if streams else model, max_concurrency)
        self._retries = retries
        named = getattr(self._chat, "model_name", None) or getattr(self._chat, "model", None)
        self.name = named if isinstance(named, str) else type(self._chat).__name__
        url = getattr(self._chat, "openai_api_base", None)
        temperature = self._bound.get("temperature", getattr(self._chat, "temperature", None))
        where = f" at {without_secrets(url)}" if isinstance(url, str) else ""
        self.identity = f"{self.name}{where}{f', temperature {temperature}' if temperature else ''}"
        self.remote = kind != "transformers"
        self._refused: set[str] = set()
        self._has_given_logprobs = False
        self._lock = Lock()

    def write(self, render: Render) -> Steps[Exchange]:
        """Ask for a text, at temperature 0 unless the user has set one."""
        unset = getattr(self._chat, "temperature", 0) is None
        unset &= "temperature" not in {*self._refused, *self._bound}
        spent = Cost()
        for _ in range(1 + _RETRIES_IF_CUT_SHORT):
            exchange = yield from self._exchange(render, [{"temperature": 0}] * unset + [{}])
            spent += exchange.cost
            if not self._ended_early(exchange):
                return replace(exchange, cost=spent)
        raise ModelError(f"{self.name} kept cutting its reply short: check its context and limits")

    def judge(self, render: Render, limit: int, replies: list[str] | None) -> Steps[Exchange]:
        """Ask for a verdict of at most `limit` tokens, with log-probabilities, at temperature 0.

        A model that supports it may only give one of `replies`, such as "yes" or "no".
        """
        fields = type(self._chat).model_fields
        wanted = {"temperature": 0, "max_tokens": limit, "replies": replies}
        basic = {k: v for k, v in wanted.items() if k in fields and k not in self._refused}
        full = dict(basic)
        if "logprobs" in fields and "logprobs" not in self._refused:
            full |= {"logprobs": True, "top_logprobs": 20}
        option_sets = [full, *([basic] if basic != full else []), *([{}] if basic else [])]

        exchange = yield from self._exchange(render, option_sets)
        if exchange.cut_off and not exchange.text:  # the model thinks first, and needs the room
            self._stop_sending("max_tokens")
        elif exchange.tokens:
            self._has_given_logprobs = True
        elif exchange.text and not self._has_given_logprobs:
            self._stop_sending("logprobs")
        return exchange

    def _exchange(self, render: Render, option_sets: list[dict[str, Any]]) -> Steps[Exchange]:
        """Send the messages with the first set of options that the provider doesn't refuse."""
        model = _RetryingModel(self._model, self._retries)
        at = cuts = 0
        while True:
            try:
                message = yield from call(model, render(_SHARES[cuts]), **option_sets[at])
                break
            except (InputError, ModelError):
                raise
            except Exception as error:
                if _is_too_long(error):
                    cuts += 1
                    if cuts == len(_SHARES) or render(_SHARES[-1]) == render(1.0):
                        raise TooLongError(
                            f"the question and the instructions don't fit the context of "
                            f"{self.name}: shorten them, or give the model a larger context"
                        ) from error
                elif getattr(error, "status_code", None) in _REFUSED and at + 1 < len(option_sets):
                    at += 1
                else:
                    raise ModelError(self._explain(error)) from error

        for option in option_sets[0].keys() - option_sets[at].keys():
            self._stop_sending(option)
        used = message.usage_metadata or {}
        tokens = {key: used.get(key, 0) for key in ("input_tokens", "output_tokens")}
        return Exchange(message, Cost(calls=model.calls, **tokens), _SHARES[cuts])

    def _ended_early(self, exchange: Exchange) -> bool:
        """Tell whether a reply was cut off far below its limit, so that a retry may help."""
        limit = self._bound.get("max_tokens") or getattr(self._chat, "max_tokens", None)
        used = exchange.message.usage_metadata
        stopped = exchange.reason in ("length", "max_tokens")
        return stopped and used is not None and used["output_tokens"] < (limit or _USUAL_LIMIT) / 2

    def _stop_sending(self, option: str) -> None:
        with self._lock:
            if option == "logprobs" and option not in self._refused:
                logger.warning("%s gives no log-probabilities: using its stated labels", self.name)
            self._refused.add(option)

    def _explain(self, error: Exception) -> str:
        status = getattr(error, "status_code", None)
        url = getattr(getattr(error, "request", None), "url", None)
        where = f"{self.name} at {without_secrets(str(url))}" if url else self.name
        if status == 401:  # the provider's own message may repeat the key
            return f"{where} refused the API key: check it"
        if status == 404:
            return f"{where} was not found: check the model's name and the base URL"
        if url and status is None and "Timeout" in type(error).__name__:
            return f"{where} timed out: check the server, or allow it more time"
        if url and status is None:
            return f"can't reach {where} ({str(error).rstrip('.')}): check that the server is up"
        return f"{where} failed: {' '.join(str(error).split())[:300] or type(error).__name__}"


class _RetryingModel(Runnable[Any, Any]):
    """Retries a model's failed calls, and counts every attempt."""

    def __init__(self, model: Runnable[Any, Any], retries: int) -> None:
        self._model, self.calls = model, 0
        self._options = retry_options(retries, _is_retryable)
        self._options["before"] = self._count

    def invoke(self, input: Any, config: RunnableConfig | None = None, **options: Any) -> Any:
        return Retrying(**self._options)(self._model.invoke, input, config, **options)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **opts: Any) -> Any:
        return await AsyncRetrying(**self._options)(self._model.ainvoke, input, config, **opts)

    def _count(self, _: object) -> None:
        self.calls += 1


def _is_too_long(error: BaseException) -> bool:
    return isinstance(error, ContextOverflowError) or bool(_TOO_LONG.search(str(error)))


def _is_retryable(error: BaseException) -> bool:
    if _is_too_long(error) or "insufficient_quota" in str(error):  # waiting mends neither
        return False
    if isinstance(status := getattr(error, "status_code", None), int):
        return is_retryable_status(status)
    broken = isinstance(error, TimeoutError | ConnectionError | json.JSONDecodeError)
    return broken or getattr(error, "is_retryable", False)


def is_chat_model(model: object) -> bool:
    """Recognize a chat model, also in `bind`, `with_config`, `with_retry` or `with_fallbacks`."""
    return isinstance(_unwrapped(model), BaseChatModel)


def _unwrapped(model: Any) -> Any:
    while isinstance(model, Runnable) and not isinstance(model, BaseChatModel):
        model = vars(model).get("bound") or vars(model).get("runnable")
    return model
