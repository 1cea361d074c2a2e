"""Give each role to the backend, model or function that the user chose for it."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

from selfrag_graph.backends.chat import ChatBackend
from selfrag_graph.backends.chat.client import is_chat_model
from selfrag_graph.backends.specs import backend_from, takes_model_kwargs
from selfrag_graph.errors import InputError
from selfrag_graph.roles import LABELS, ROLES, Backend, JudgeLike, WriterLike

BackendLike = str | BaseChatModel | Backend
RoleLike = BackendLike | JudgeLike | WriterLike


class Resolver:
    """Builds each backend once, and only if a role needs it."""

    def __init__(
        self,
        default: BackendLike,
        urls: Mapping[str, str | None] | None = None,
        model_kwargs: Mapping[str, Any] | None = None,
        **limits: Any,
    ) -> None:
        if not is_backend(default):
            raise InputError(
                f"a backend is a spec, a chat model or a Backend, not {type(default).__name__}: "
                "give a function to one role, such as writer="
            )
        self._default = default
        self._urls, self._model_kwargs, self._limits = urls or {}, model_kwargs, limits
        self._built: dict[str | int, Backend] = {}

    def role(self, name: Any, choice: Any = None) -> Any:
        """Take the role from the backend chosen, or from the default. A function stays as it is."""
        if not is_backend(choice):
            return choice
        backend = self._backend(choice)
        return backend.judge(name) if name in LABELS else backend.writer(name)

    def roles(self, *choices: Any) -> dict[str, Any]:
        """The choices are in the order of `ROLES`."""
        return {name: self.role(name, c) for name, c in zip(ROLES, choices, strict=True)}

    def _backend(self, choice: Any) -> Backend:
        choice = self._default if choice is None else choice
        key = choice if isinstance(choice, str) else id(choice)
        if key not in self._built:
            if isinstance(choice, str):
                loading = self._model_kwargs if takes_model_kwargs(choice) else None
                self._built[key] = backend_from(
                    choice, base_url=self._urls.get(choice), model_kwargs=loading, **self._limits
                )
            else:
                self._built[key] = ChatBackend(choice) if is_chat_model(choice) else choice
        return self._built[key]


def is_backend(choice: Any) -> bool:
    if choice is None or is_chat_model(choice):
        return True
    return isinstance(choice, str | Backend) and not isinstance(choice, type)
