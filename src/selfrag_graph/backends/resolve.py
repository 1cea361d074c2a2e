"""Give each role to the backend, model or function that the user chose for it."""

from collections.abc import Mapping
from typing import Any

from langchain_core.language_models import BaseChatModel

from selfrag_graph.backends.chat import ChatBackend
from selfrag_graph.backends.chat.client import is_chat_model
from selfrag_graph.backends.specs import backend_from
from selfrag_graph.errors import InputError
from selfrag_graph.roles import LABELS, Backend, JudgeLike, JudgeName, WriterLike, WriterName

__all__ = ["BackendLike", "Resolver", "RoleLike", "is_backend"]

BackendLike = str | BaseChatModel | Backend
RoleLike = BackendLike | JudgeLike | WriterLike


class Resolver:
    """Builds each backend once, and only if a role needs it."""

    def __init__(
        self, default: BackendLike, urls: Mapping[str, str | None] | None = None, **limits: Any
    ) -> None:
        if not is_backend(default):
            raise InputError(
                f"a backend is a spec, a chat model or a Backend, not {type(default).__name__}: "
                "give a function to one role, such as writer="
            )
        self._default = default
        self._urls, self._limits = urls or {}, limits
        self._built: dict[str | int, Backend] = {}

    def judge(self, name: JudgeName, choice: Any = None) -> JudgeLike:
        return self._backend(choice).judge(name) if is_backend(choice) else choice

    def writer(self, name: WriterName, choice: Any = None) -> WriterLike:
        return self._backend(choice).writer(name) if is_backend(choice) else choice

    def roles(self, **choices: Any) -> dict[str, Any]:
        """Resolve each role that is named. A choice of None means the default backend."""
        named: dict[Any, Any] = choices
        return {n: (self.judge if n in LABELS else self.writer)(n, c) for n, c in named.items()}

    def _backend(self, choice: Any) -> Backend:
        choice = self._default if choice is None else choice
        key = choice if isinstance(choice, str) else id(choice)
        if key not in self._built:
            if isinstance(choice, str):
                self._built[key] = backend_from(
                    choice, base_url=self._urls.get(choice), **self._limits
                )
            else:
                self._built[key] = ChatBackend(choice) if is_chat_model(choice) else choice
        return self._built[key]


def is_backend(choice: Any) -> bool:
    return (
        choice is None
        or is_chat_model(choice)
        or (isinstance(choice, str | Backend) and not isinstance(choice, type))
    )
