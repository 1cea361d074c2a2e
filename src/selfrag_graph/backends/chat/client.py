"""Get a usable reply from a chat model, or raise an error that says why there is none.

The provider's SDK retries a request that fails. The client sends a new request only for what the
SDK can't mend: a refused option, a prompt that is too long, or a reply that is empty or broke off.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.configurable import DynamicRunnable

from selfrag_graph.backends.chat import adapters
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.failures import explained, is_too_long
from selfrag_graph.backends.chat.identity import identity_of
from selfrag_graph.backends.chat.options import BoundModel, Judging, ModelOptions
from selfrag_graph.backends.chat.request import AGAIN, InFlight, ModelRequest, Task
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.base.wrappers import (
    TRANSPARENT,
    Part,
    StandIns,
    chat_models,
    is_configurable,
    is_deferred_model,
    walk,
)
from selfrag_graph.errors import InputError, ModelError, TooLongError
from selfrag_graph.roles import Cost

Render = Callable[[float], list[BaseMessage]]
"""Builds the messages with a share of the passages' text: 0.8 cuts off a fifth."""

_LANGCHAINS_FAKES = "langchain_core.language_models.fake_chat_models"
_SHARES = (1.0, 0.8, 0.6, 0.45, 0.3, 0.2, 0.1, 0.03, 0.01)


def is_chat_model(model: object) -> bool:
    """Recognize a chat model, also inside any of LangChain's wrappers."""
    if not isinstance(model, Runnable):
        return False
    wrappers = (*TRANSPARENT, DynamicRunnable)
    first = next(part for part in walk(model, BaseChatModel) if not isinstance(part, wrappers))
    return isinstance(first, BaseChatModel) or is_deferred_model(first)


class Client:
    """Calls a chat model, which may be inside wrappers such as `with_fallbacks`."""

    def __init__(self, model: Part, retries: int, max_concurrency: int) -> None:
        self._model, self._retries, self._in_flight = model, retries, InFlight(max_concurrency)
        self.configurable = any(map(is_configurable, walk(model, BaseChatModel)))
        """Whether a call may choose another model than the one that `identity` names."""
        defaults = _default_models(model)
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
        return self._exchange(render, Task(watch=watch))

    def judge(
        self, render: Render, limit: int, replies: list[str] | None, *, logprobs: bool = True
    ) -> Steps[Exchange]:
        """Ask for a verdict of at most `limit` tokens after any thinking, with log-probabilities.

        A model that supports it may only give one of `replies`, such as "yes" or "no".
        """
        return self._exchange(render, Task(judging=Judging(limit, replies, logprobs)))

    def _exchange(self, render: Render, task: Task) -> Steps[Exchange]:
        shares = list(_SHARES)
        reply: Any = AGAIN
        while reply is AGAIN:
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
        return Exchange(reply.message, task.cost, shares[0], reply.model)

    def _runnable(self, task: Task) -> Part:
        """The user's wrappers, with a request in place of each model, so each gets its options."""
        if isinstance(self._model, BaseChatModel):
            return self._request(task, self._model, {})
        return StandIns(BaseChatModel, partial(self._request, task), []).within(self._model)

    def _request(self, task: Task, chat: Part, bound: Mapping[str, Any], *_: Any) -> Part:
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
        request = ModelRequest(BoundModel(chat, bound), options, task, self._in_flight, retries)
        return request.with_its_retries()


def _default_models(model: Part) -> list[BoundModel]:
    """List the models that a call with no configuration may reach, fallbacks last."""
    found = []
    try:
        for chat, bound in chat_models(model, {}):
            found.append(BoundModel(chat, bound))
    except InputError as error:  # `init_chat_model()` has no model until a call names one
        if not isinstance(error.__cause__, TypeError):
            raise
    return found
