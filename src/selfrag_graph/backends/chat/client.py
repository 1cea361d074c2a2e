"""One exchange with a chat model: retries, a prompt that is too long, and what it cost."""

import asyncio
import json
import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableLambda

from selfrag_graph.backends.chat.capping import Capped
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.errors import InputError, ModelError, TooLongError
from selfrag_graph.models.providers import without_secrets
from selfrag_graph.models.retries import Patience, is_retryable
from selfrag_graph.roles import Cost
from selfrag_graph.roles.labels import visible

__all__ = ["Client", "Exchange", "Render", "is_chat_model"]

logger = logging.getLogger(__name__)

Render = Callable[[float], list[BaseMessage]]
"""Builds the messages with a given share of the passages' text."""

_SHARES = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03, 0.01)
_TOO_LONG = re.compile(r"context (?:size|length|window)|prompt is too long", re.IGNORECASE)
_REFUSED = (400, 403, 422)
_RETRIES_IF_CUT_SHORT = 2
_USUAL_LIMIT = 1024
_SLEEP: Runnable[float, None] = RunnableLambda(
    lambda seconds: time.sleep(seconds), afunc=lambda seconds: asyncio.sleep(seconds), name="wait"
)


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
        """Each token with its log-probability and its rivals', in OpenAI's shape."""
        logprobs = self.message.response_metadata.get("logprobs")
        return list(logprobs.get("content") or []) if isinstance(logprobs, dict) else []

    @property
    def note(self) -> str | None:
        return None if self.share == 1 else f"passages cut to {self.share:.0%} to fit the context"


class Client:
    """Finds out once which of a judge's options the provider takes."""

    def __init__(self, model: Runnable[Any, Any], retries: int, max_concurrency: int) -> None:
        self._chat = _unwrapped(model)
        self._bound = getattr(model, "kwargs", {})
        # These would stream whenever the graph does, and then lose usage and hide a dropped line.
        whole = re.search("openai|anthropic", self._chat._llm_type)
        self._model = Capped(model.bind(stream=False) if whole else model, max_concurrency)
        self._retries = retries
        named = getattr(self._chat, "model_name", None) or getattr(self._chat, "model", None)
        self.name = named if isinstance(named, str) else type(self._chat).__name__
        url = getattr(self._chat, "openai_api_base", None)
        heat = self._bound.get("temperature", getattr(self._chat, "temperature", None))
        where = f" at {without_secrets(url)}" if isinstance(url, str) else ""
        self.identity = f"{self.name}{where}{f', temperature {heat}' if heat else ''}"
        self.remote = self._chat._llm_type != "transformers"
        self._refused: set[str] = set()
        self._has_given_logprobs = False
        self._learning = Lock()

    def write(self, render: Render) -> Steps[Exchange]:
        """An exchange without sampling, unless the user has set a temperature."""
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
        """An exchange that asks for log-probabilities, no sampling and at most `limit` tokens.

        A model that can be held to given `replies` is.
        """
        fields = type(self._chat).model_fields
        wanted = {"temperature": 0, "max_tokens": limit, "replies": replies}
        basic = {k: v for k, v in wanted.items() if k in fields and k not in self._refused}
        full = dict(basic)
        if "logprobs" in fields and "logprobs" not in self._refused:
            full |= {"logprobs": True, "top_logprobs": 20}
        ladder = [full, *([basic] if basic != full else []), *([{}] if basic else [])]

        exchange = yield from self._exchange(render, ladder)
        if exchange.cut_off and not exchange.text:  # the model thinks first, and needs the room
            self._forgo("max_tokens")
        elif exchange.tokens:
            self._has_given_logprobs = True
        elif exchange.text and not self._has_given_logprobs:
            self._forgo("logprobs")
        return exchange

    def _exchange(self, render: Render, ladder: list[dict[str, Any]]) -> Steps[Exchange]:
        """Send the messages, with the first options on the ladder that aren't refused."""
        calls = rung = cuts = 0
        patience = Patience(self._retries)
        while True:
            calls += 1
            try:
                message = yield from call(self._model, render(_SHARES[cuts]), **ladder[rung])
                break
            except (InputError, ModelError):
                raise
            except Exception as error:
                if isinstance(error, ContextOverflowError) or _TOO_LONG.search(str(error)):
                    cuts += 1
                    if cuts == len(_SHARES) or render(_SHARES[-1]) == render(1.0):
                        raise TooLongError(
                            f"the question and the instructions don't fit the context of "
                            f"{self.name}: shorten them, or give the model a larger context"
                        ) from error
                elif getattr(error, "status_code", None) in _REFUSED and rung + 1 < len(ladder):
                    rung += 1
                elif _may_pass(error) and (wait := patience.wait_after(error)) is not None:
                    yield from call(_SLEEP, wait)
                else:
                    raise ModelError(self._explain(error)) from error

        for option in ladder[0].keys() - ladder[rung].keys():
            self._forgo(option)
        used = message.usage_metadata or {}
        tokens = {key: used.get(key, 0) for key in ("input_tokens", "output_tokens")}
        return Exchange(message, Cost(calls=calls, **tokens), _SHARES[cuts])

    def _ended_early(self, exchange: Exchange) -> bool:
        """Cut off far short of its limit. A reply that reached the limit would do so again."""
        limit = self._bound.get("max_tokens") or getattr(self._chat, "max_tokens", None)
        used = exchange.message.usage_metadata
        stopped = exchange.reason in ("length", "max_tokens")
        return stopped and used is not None and used["output_tokens"] < (limit or _USUAL_LIMIT) / 2

    def _forgo(self, option: str) -> None:
        with self._learning:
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


def _may_pass(error: Exception) -> bool:
    if "insufficient_quota" in str(error):  # a 429 that waiting doesn't mend
        return False
    if isinstance(status := getattr(error, "status_code", None), int):
        return is_retryable(status)
    broken = isinstance(error, TimeoutError | ConnectionError | json.JSONDecodeError)
    return broken or getattr(error, "is_retryable", False)


def is_chat_model(model: object) -> bool:
    """Also true of one wrapped by `bind`, `with_config`, `with_retry` or `with_fallbacks`."""
    return isinstance(_unwrapped(model), BaseChatModel)


def _unwrapped(model: Any) -> Any:
    while isinstance(model, Runnable) and not isinstance(model, BaseChatModel):
        inner = vars(model).get("bound") or vars(model).get("runnable")
        if inner is None:
            break
        model = inner
    return model
