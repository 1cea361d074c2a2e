"""Reach the models or retrievers inside LangChain's wrappers, such as `bind` or an ensemble.

A wrapper that the user wrote may keep state, so it is never opened or copied.
"""

from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import (
    Runnable,
    RunnableConfig,
    RunnableLambda,
    RunnableWithFallbacks,
    run_in_executor,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable

from selfrag_graph.errors import InputError, validating

Part = Runnable[Any, Any]
Whole = TypeVar("Whole", bound=Part)
SetUp = Callable[[Any, dict[str, Any], tuple[Part, ...]], Part]
"""Takes a part, the keywords of its call and the wrappers around it, and gives what to run."""

TRANSPARENT = (RunnableBindingBase, RunnableWithFallbacks)
"""The wrappers that return what the part inside returns, such as `bind` and `with_retry`."""

_LANGCHAIN = ("langchain_core", "langchain_classic", "langchain_community")


def is_builtin(thing: object) -> bool:
    return type(thing).__module__.partition(".")[0] in _LANGCHAIN


def is_configurable(part: object) -> bool:
    """Whether a call's `configurable` chooses what runs."""
    return isinstance(part, DynamicRunnable) or is_deferred_model(part)


def is_deferred_model(part: object) -> bool:
    """Recognize `init_chat_model(configurable_fields=...)`, which has no public class or method."""
    return type(part).__name__ == "_ConfigurableModel" and hasattr(type(part), "_model")


def walk(part: Part, kind: type) -> Iterator[Part]:
    """Yield a runnable and all inside it, outermost first. Those of the `kind` aren't opened."""
    yield part
    for inner in [] if isinstance(part, kind) else parts_of(part):
        yield from walk(inner, kind)


def holds(part: Part, kind: type) -> bool:
    return any(isinstance(each, kind) for each in walk(part, kind))


def chat_models(
    part: Any, config: RunnableConfig
) -> Iterator[tuple[BaseChatModel, dict[str, Any]]]:
    """Yield each model that may answer a call with this config, with its bound keywords."""
    bound = {}
    if isinstance(part, RunnableBindingBase):
        bound, config = dict(part.kwargs), merge_configs(part.config, config)
    if isinstance(part, BaseChatModel):
        yield part, bound
    elif is_configurable(part):
        yield from chat_models(*_chosen(part, config))
    elif isinstance(part, TRANSPARENT):
        for inner in parts_of(part):
            yield from ((chat, own | bound) for chat, own in chat_models(inner, config))


@dataclass
class StandIns:
    """Replaces each part of a `kind` inside wrappers by what `set_up` makes of it for a call."""

    kind: type
    set_up: SetUp
    errors: list[Exception]
    """Gets whatever a stand-in raises, since a wrapper such as `with_fallbacks` may catch it."""

    def within(self, part: Part, around: tuple[Part, ...] = ()) -> Part:
        """Copy the wrappers, with the stand-ins in place."""
        if isinstance(part, self.kind):
            return _StandIn(part, self, around)
        if self.kind is BaseChatModel:  # a model inside a chain is that chain's own business
            leads_on = isinstance(part, TRANSPARENT) or is_configurable(part)
        else:
            leads_on = holds(part, self.kind)
        if leads_on and is_configurable(part):
            return _StandIn(part, self, around)
        return with_parts(part, partial(self.within, around=(*around, part))) if leads_on else part


class _StandIn(Runnable[Any, Any]):
    """Sets a part up when it is called: only then are its keywords and its config known."""

    def __init__(self, part: Part, stand_ins: StandIns, around: tuple[Part, ...]) -> None:
        self._part, self._stand_ins, self._around = part, stand_ins, around
        self.name = part.get_name()

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_part"), name)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **given: Any) -> Any:
        try:
            ready, config = self._ready(config, given)
            return ready.invoke(input, config)
        except Exception as error:
            self._stand_ins.errors.append(error)
            raise

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **given: Any) -> Any:
        try:
            ready, config = await run_in_executor(None, self._ready, config, given)
            return await ready.ainvoke(input, config)
        except Exception as error:
            self._stand_ins.errors.append(error)
            raise

    def _ready(self, config: Any, given: dict[str, Any]) -> tuple[Part, RunnableConfig | None]:
        part = self._part
        if is_configurable(part):
            part, config = _chosen(part, config)
            if (wrapped := self._stand_ins.within(part, self._around)) is not part:
                return wrapped.bind(**given), config
        return self._stand_ins.set_up(part, given, self._around), config


def parts_of(part: Part) -> list[Part]:
    """The runnables directly inside that can be replaced. Those that a lambda calls can't."""
    is_open = is_builtin(part) or isinstance(part, (*TRANSPARENT, DynamicRunnable))
    if not is_open or isinstance(part, RunnableLambda):
        return []
    return [inner for value in vars(part).values() for inner in _runnables_in(value)]


def with_parts(part: Whole, change: Callable[[Part], Part]) -> Whole:
    """Copy a runnable, with `change` applied to each runnable directly inside."""
    part = copy(part)
    attributes = vars(part)
    for name, value in attributes.items():
        if not (changed := [*map(change, _runnables_in(value))]):
            continue
        if isinstance(value, dict):
            attributes[name] = dict(zip(value, changed, strict=True))
        else:
            attributes[name] = changed[0] if isinstance(value, Runnable) else type(value)(changed)
    return part


def _chosen(part: Any, config: RunnableConfig) -> tuple[Part, RunnableConfig]:
    if isinstance(part, DynamicRunnable):
        return part.prepare(config)
    try:
        with validating("model in `configurable`"):  # pydantic's own report would show the key
            return part._model(config), config
    except Exception as error:
        raise InputError(f"can't set up the model that `configurable` names: {error}") from error


def _runnables_in(value: Any) -> list[Part]:
    """The value if it is a runnable, or its items if it is a list, a tuple or a dict of them."""
    items = value.values() if type(value) is dict else value
    if type(value) not in (dict, list, tuple):
        items = [value]
    # `all` stops at the first item of a long list of documents.
    return list(items) if all(isinstance(item, Runnable) for item in items) else []
