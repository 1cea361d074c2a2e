"""Tell when a reader that the user brings has changed."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from enum import Enum
from functools import partial
from pathlib import PurePath
from types import CodeType, FunctionType, MethodType, NoneType
from typing import Any

from pydantic import BaseModel

from selfrag_graph.base.passage import digest

_CONSTANT = (str, bytes, int, float, Enum, PurePath, re.Pattern, NoneType)


def digest_of(function: Callable[..., Any]) -> str:
    """Digest a function's code and settings, alike in every process.

    That takes in its arguments, and the constants and functions of its own module that it names.
    """
    target = function
    while isinstance(target, partial):
        target = target.func
    module, seen = getattr(target, "__module__", None), dict[int, object]()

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
        match value:
            case partial():
                return [describe(value.func), each([value.args, value.keywords], True)]
            case MethodType():
                return each([value.__func__, value.__self__])
            case FunctionType() if value.__module__ == module:
                defaults = each([value.__defaults__, value.__kwdefaults__], True)
                return [value.__name__, defaults, each([value.__code__, *_named_by(value)])]
            case CodeType():
                return [value.co_code, value.co_names, each(value.co_consts)]
            case frozenset() | set() if given or isinstance(value, frozenset):
                return sorted(map(str, each(value)))
            case list() | dict() if given:  # unless it is an argument, it may be a cache or a log
                return each(value.items() if isinstance(value, dict) else value, True)
        if type(value).__module__ == module:  # an object of the user's own class
            return each([*vars(type(value)).values(), *getattr(value, "__dict__", {}).values()])
        if isinstance(value, BaseModel) or is_dataclass(type(value)):  # a library's options
            return [type(value).__qualname__, describe(getattr(value, "__dict__", {}), True)]
        if hasattr(value, "cache_clear"):
            return describe(getattr(value, "__wrapped__", None))
        return getattr(value, "__qualname__", type(value).__qualname__)

    return digest(repr(describe(function)))


def _named_by(function: FunctionType) -> Iterator[Any]:
    """Yield the values that a function takes from outside itself."""
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        yield from map(function.__globals__.get, code.co_names)
