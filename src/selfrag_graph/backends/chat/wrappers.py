"""Reach the chat models inside `bind`, `with_retry`, `with_fallbacks` and configurable wrappers."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableConfig, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable

Model = Runnable[Any, Any]

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


@dataclass(frozen=True)
class Inner:
    """A chat model, with the keywords that its wrappers bind."""

    chat: BaseChatModel
    bound: Mapping[str, Any] = field(default_factory=dict)

    def has(self, name: str) -> bool:
        return name in type(self.chat).model_fields

    def get(self, *names: str) -> Any:
        """Return the first of these settings that is bound, or else that the model has."""
        found = (where.get(name) for where in (self.bound, vars(self.chat)) for name in names)
        return next((value for value in found if value is not None), None)

    @property
    def limit_name(self) -> str | None:
        """What this model calls the most tokens that a reply may have."""
        return next(filter(self.bound.__contains__, _LIMITS), next(filter(self.has, _LIMITS), None))

    @property
    def limit(self) -> int | None:
        limit = self.get(*_LIMITS)
        return limit if isinstance(limit, int) and limit > 0 else None  # Ollama's -1 is no limit

    def with_settings(self, settings: Mapping[str, Any]) -> "Inner":
        """Set fields on a copy, since only the class knows how its provider wants each one sent.

        A class of the user's own may keep state, so it is not copied, and gets them as keywords.
        """
        fields = {name: value for name, value in settings.items() if self.has(name)}
        packages = {kind.__module__.partition(".")[0] for kind in type(self.chat).__mro__}
        if not any(name.startswith("langchain_") for name in packages - {"langchain_core"}):
            keywords = {k: v for k, v in fields.items() if k not in ("streaming", "stream_usage")}
            return Inner(self.chat, {**self.bound, **keywords})
        chat = self.chat.model_copy(update=fields) if fields else self.chat
        return Inner(chat, {name: settings.get(name, value) for name, value in self.bound.items()})


def is_chat_model(model: object) -> bool:
    """Recognize a chat model, also inside any of LangChain's wrappers."""
    wrappers = (RunnableBindingBase, RunnableWithFallbacks, DynamicRunnable)
    first = next(part for part in _parts(model) if not isinstance(part, wrappers))
    return isinstance(first, BaseChatModel) or _is_deferred(first)


def is_configurable(model: Model) -> bool:
    """Tell whether a call's `configurable` can change which model answers, or its settings."""
    return any(isinstance(part, DynamicRunnable) or _is_deferred(part) for part in _parts(model))


def default_models(model: Model) -> list[Inner]:
    """List the models that a call with no configuration may reach, fallbacks last."""
    found: list[Inner] = []

    def note(inner: Inner) -> Model:
        found.append(inner)
        return inner.chat

    try:
        replace_models(model, {}, note)
    except TypeError:  # `init_chat_model()` has no model until a call names one
        if not is_configurable(model):
            raise
    return found


def replace_models(
    model: Any,
    config: RunnableConfig,
    replace: Callable[[Inner], Model],
    bound: Mapping[str, Any] | None = None,
) -> Model:
    """Copy the wrappers, and put `replace(inner)` in place of each model that `config` selects."""
    bound = bound or {}
    if isinstance(model, BaseChatModel):
        return replace(Inner(model, bound))
    if isinstance(model, RunnableBindingBase):
        config = model._merge_configs(config)
        inside = replace_models(model.bound, config, replace, {**model.kwargs, **bound})
        return model.model_copy(update={"bound": inside, "kwargs": {}})
    if isinstance(model, RunnableWithFallbacks):
        first, *others = (replace_models(each, config, replace, bound) for each in model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    if isinstance(model, DynamicRunnable):
        return replace_models(*model.prepare(config), replace, bound)
    if _is_deferred(model):
        return replace_models(model._model(config), config, replace, bound)
    plain: Model = model  # such as a function that gives a stock reply, as the last fallback
    return plain


def _parts(model: object) -> Iterator[object]:
    """Yield the model and all that it wraps, without building a client."""
    yield model
    if isinstance(model, RunnableBindingBase):
        yield from _parts(model.bound)
    elif isinstance(model, DynamicRunnable):
        yield from _parts(model.default)
    elif isinstance(model, RunnableWithFallbacks):
        for each in model.runnables:
            yield from _parts(each)


def _is_deferred(model: object) -> bool:
    """Recognize what `init_chat_model(configurable_fields=...)` returns. Its class is private."""
    return type(model).__name__ == "_ConfigurableModel"
