"""Warn of what a file's text lacks or may have wrong, without a line for each of 500 files."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

logger = logging.getLogger(__name__)

HIDDEN, STRUCK = "hidden text", "struck-out text"

_FILES_IN_FULL = 3
_MAX_NAMES = 10

# For each kind of problem and of file: the messages, and the file that each is about.
_Held = defaultdict[tuple[str, str], dict[str, Path]]
_held: ContextVar[_Held] = ContextVar("held")
_left_out: ContextVar[dict[str, None]] = ContextVar("left_out")


def warn(path: Path, problem: str, *details: object) -> None:
    """Warn of a file: `warn(path, "has no text on page %s", 3)`."""
    message = f"{path} {problem % details}"
    if (held := _held.get(None)) is None:
        logger.warning("%s", message)
    else:
        held[problem, path.suffix.lower()][message] = path


def leave_out(*parts: str) -> None:
    """Note what the file that is being read has, and its text won't: `leave_out("pictures")`."""
    _left_out.get().update(dict.fromkeys(parts))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Give one warning for all that the block leaves out, unless it fails."""
    token = _left_out.set({})
    try:
        yield
        if parts := list(_left_out.get()):
            warn(path, "was read without %s", listed(parts))
    finally:
        _left_out.reset(token)


def listed(names: Sequence[object]) -> str:
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(map(str, names[:_MAX_NAMES])) + more


@contextmanager
def summarized() -> Iterator[list[str]]:
    """Hold warnings back, then log a few of each kind. The list ends up with all of them."""
    messages: list[str] = []
    held: _Held = defaultdict(dict)
    token = _held.set(held)
    try:
        yield messages
    finally:
        _held.reset(token)
        for alike in held.values():
            messages += alike
            for message in list(alike)[:_FILES_IN_FULL]:
                logger.warning("%s", message)
            if rest := list(dict.fromkeys(list(alike.values())[_FILES_IN_FULL:])):
                logger.warning("there are warnings like that for %s", listed(rest))
