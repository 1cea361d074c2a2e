"""Tell when a reader that the user brings has changed."""

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import FunctionType, MethodType, NoneType
from typing import Any

from pydantic import BaseModel

from selfrag_graph.base.passage import digest

_CONSTANT = (str, bytes, int, float, Enum, PurePath, re.Pattern, NoneType)


def digest_of(reader: Callable[..., Any]) -> str | None:
    """Digest a reader's source and arguments, and what it names in its own module.

    Return None if it has no source, as when it was typed at a prompt.
    """
    target = inspect.unwrap(reader.func if isinstance(reader, partial) else reader)
    module, seen, sources = getattr(target, "__module__", None), dict[int, object](), []

    def each(values: Iterable[Any], given: bool = False) -> list[Any]:
        return [describe(value, given) for value in values]

    def describe(value: Any, given: bool = False) -> Any:
        if isinstance(value, _CONSTANT):
            return repr(value)
        if isinstance(value, tuple):
            return each(value, given)
        if id(value) in seen:
            return None
        seen[id(value)] = value
        match value := inspect.unwrap(value) if callable(value) else value:
            case partial():
                return [describe(value.func), each([value.args, value.keywords], True)]
            case MethodType():
                return each([value.__func__, value.__self__])
            case FunctionType() if value.__module__ == module:
                sources.append(source := inspect.getsource(value))
                named = [value.__globals__.get(name) for name in re.findall(r"\w+", source)]
                named += [cell.cell_contents for cell in value.__closure__ or ()]
                defaults = each([value.__defaults__, value.__kwdefaults__], True)
                return [source, defaults, each(named)]
            case frozenset() | set() if given or isinstance(value, frozenset):
                return sorted(map(str, each(value)))
            case list() | dict() if given:  # unless it is an argument, it may be a cache or a log
                return each(value.items() if isinstance(value, dict) else value, True)
        if isinstance(value, BaseModel) or is_dataclass(type(value)):  # such as a library's options
            fields = describe(getattr(value, "__dict__", {}), True)
            return [type(value).__qualname__, fields, describe(type(value).__call__)]
        if type(value).__module__ == module:  # an object of the user's own class
            return each([*vars(type(value)).values(), *getattr(value, "__dict__", {}).values()])
        return getattr(value, "__qualname__", type(value).__qualname__)

    try:
        described = repr(describe(reader))
    except (OSError, ValueError):
        return None
    # A lambda's source is its whole line, which doesn't say which of two it is.
    is_one_of_two = getattr(target, "__name__", "") == "<lambda>" and sources[0].count("lambda") > 1
    return digest(described) if sources and not is_one_of_two else None
