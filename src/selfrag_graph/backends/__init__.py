"""What stands behind the roles."""

from typing import TYPE_CHECKING, Any

from selfrag_graph.backends.chat import PROMPTS, ChatBackend, Prompt
from selfrag_graph.backends.specs import backend_from

if TYPE_CHECKING:
    from selfrag_graph.backends.reflection import ReflectionBackend

__all__ = ["PROMPTS", "ChatBackend", "Prompt", "ReflectionBackend", "backend_from"]


def __getattr__(name: str) -> Any:
    """The reflection backend loads on first use, since it brings the local backend with it."""
    if name != "ReflectionBackend":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from selfrag_graph.backends.reflection import ReflectionBackend

    return ReflectionBackend
