"""Call a chat model: retry, shorten a prompt that is too long, and count the cost."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from tenacity import AsyncRetrying, Retrying

from selfrag_graph.backends.chat.asking import Asking, Task
from selfrag_graph.backends.chat.capping import Cap
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.failures import explain, is_retryable, is_too_long
from selfrag_graph.backends.chat.identity import identity_of, name_of
from selfrag_graph.backends.chat.options import Habits, Judging
from selfrag_graph.backends.chat.wrappers import (
    Inner,
    Model,
    default_models,
    is_chat_model,
    is_configurable,
    replace_models,
)
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.errors import InputError, ModelError, TooLongError
from selfrag_graph.models.providers import building
from selfrag_graph.models.retries import retry_options

__all__ = ["Client", "Exchange", "Render", "is_chat_model"]

Render = Callable[[float], list[BaseMessage]]
"""Builds the messages with a share of the passages' text: 0.8 cuts off a fifth."""

_LANGCHAINS_FAKES = "langchain_core.language_models.fake_chat_models"
_SHARES = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03, 0.01)


class Client:
    """Calls a chat model, and stops sending options that it has refused, such as `logprobs`."""

    def __init__(self, model: Model, retries: int, max_concurrency: int) -> None:
        self._model, self._retries, self._cap = model, retries, Cap(max_concurrency)
        self._habits: dict[str, Habits] = {}
        with building("the chat model"):
            defaults = default_models(model)
        self.name = name_of(defaults[0]) if defaults else "the configured model"
        self.identity = " or ".join(map(identity_of, defaults)) or self.name
        self.remote = not defaults or any(m.chat._llm_type != "transformers" for m in defaults)
        self.scripted = any(type(m.chat).__module__ == _LANGCHAINS_FAKES for m in defaults)
        """Whether it gives a list of replies in order, whatever it is asked."""
        self.configurable = is_configurable(model)
        """Whether a call may choose another model than the one that `identity` names."""

    def write(self, render: Render, watch: Callable[[str], None] | None = None) -> Steps[Exchange]:
        """Ask for a text, at temperature 0 unless the user has set one or the model reasons.

        With `watch`, the reply streams, and `watch` gets all of it that is visible each time that
        it grows. A retry starts again from shorter text.
        """
        return self._exchange(render, Task(watch=watch))

    def judge(
        self, render: Render, limit: int, replies: list[str] | None, *, logprobs: bool = True
    ) -> Steps[Exchange]:
        """Ask for a verdict of at most `limit` tokens after any thinking, with log-probabilities.

        A model that supports it may only give one of `replies`, such as "yes" or "no".
        """
        return self._exchange(render, Task(judging=Judging(limit, replies, logprobs)))

    def _exchange(self, render: Render, task: Task) -> Steps[Exchange]:
        def asking(model: Inner) -> Model:
            habits = self._habits.setdefault(identity_of(model), Habits(name_of(model), model))
            return Asking(model, habits, self._cap, task)

        model = _Retried(self._model, asking, self._retries)
        for share in _SHARES:
            try:
                reply = yield from call(model, render(share))
                break
            except (InputError, ModelError):
                raise
            except Exception as error:
                if not is_too_long(error):
                    raise ModelError(explain(error, task.asked[0])) from error
                if share == _SHARES[-1] or render(_SHARES[-1]) == render(1.0):
                    raise TooLongError(
                        f"the question and the instructions don't fit the context of "
                        f"{name_of(task.asked[0])}: shorten them, or give it a larger context"
                    ) from error
        if not isinstance(reply, Exchange):  # from a fallback that is no chat model
            reply = Exchange(AIMessage(reply) if isinstance(reply, str) else reply, model=self.name)
        task.show(reply.text)
        return replace(reply, cost=task.cost, share=share)


class _Retried(Runnable[Any, Any]):
    """Calls the user's model with `asking` in place of each chat model, and retries a failure."""

    def __init__(self, model: Model, asking: Callable[[Inner], Model], retries: int) -> None:
        self._model, self._asking = model, asking
        self._options = retry_options(retries, is_retryable)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return Retrying(**self._options)(self._chosen(config).invoke, input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Any:
        return await AsyncRetrying(**self._options)(self._chosen(config).ainvoke, input, config)

    def _chosen(self, config: RunnableConfig | None) -> Model:
        with building("the model that `configurable` names"):
            return replace_models(self._model, ensure_config(config), self._asking)
