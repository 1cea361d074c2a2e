"""Call a reader that the user brings, and tell when it has changed."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, NoneType
from typing import Any

from langchain_core.documents import Document

from selfrag_graph.base.passage import digest
from selfrag_graph.corpus.readers.markdown import content_of
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

logger = logging.getLogger(__name__)

OwnReader = Callable[[Path], str | Document | Iterable[Document]]

_CONSTANT = (str, bytes, int, float, PurePath, re.Pattern, NoneType)


def read(function: OwnReader, data: bytes, path: Path) -> list[Content]:
    try:
        got = function(path)
        whole = isinstance(got, str | bytes | Document) or not isinstance(got, Iterable)
        items: list[Any] = [got] if whole else list(got)
    except Exception as error:
        raise InputError(f"your reader failed on {path}: {error!r:.200}") from error
    if isinstance(got, str):
        contents = [content_of(re.sub(r"\r\n?", "\n", got), path)]
    elif wrong := [type(item).__name__ for item in items if not isinstance(item, Document)]:
        raise InputError(f"your reader must give Markdown or Documents for {path}, not {wrong[0]}")
    else:
        contents = _contents(items, path)
    if any(re.search("[\ud800-\udfff]", content.text) for content in contents):
        raise InputError(f"your reader gave half of a surrogate pair for {path}")
    if not any(content.text.strip() for content in contents):
        logger.warning("your reader found no text in %s", path)
    return contents


def _contents(documents: list[Document], path: Path) -> list[Content]:
    ids = [document.id for document in documents if document.id]
    if len(set(ids)) < len(ids):
        raise InputError(f"your reader gave two documents of {path} one id: give each its own")
    if len(documents) == 1 and not ids:
        return [Content(documents[0].page_content, documents[0].metadata)]
    return [
        Content(d.page_content, d.metadata, n, d.id or None) for n, d in enumerate(documents, 1)
    ]


def digest_of(function: OwnReader) -> str:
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
            case frozenset():
                return sorted(map(str, each(value)))
            case list() | dict() if given:  # unless it is an argument, it may be a cache or a log
                return each(value.items() if isinstance(value, dict) else value, True)
        if hasattr(value, "cache_clear"):
            return describe(getattr(value, "__wrapped__", None))
        if type(value).__module__ == module:  # an object of the user's own class
            return each([*vars(type(value)).values(), *getattr(value, "__dict__", {}).values()])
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
