"""Call a reader that the user brings."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from langchain_core.documents import Document

from selfrag_graph.base.file_warnings import warn
from selfrag_graph.corpus.readers.markdown import content_of
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

CustomReader = Callable[[Path], str | Document | Iterable[Document]]


def read(function: CustomReader, data: bytes, path: Path) -> list[Content]:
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
        warn(path, "has no text, according to your reader")
    return [content._replace(paged="\f" in content.text) for content in contents]


def _contents(documents: list[Document], path: Path) -> list[Content]:
    ids = [document.id for document in documents if document.id]
    if len(set(ids)) < len(ids):
        raise InputError(f"your reader gave two documents of {path} one id: give each its own")
    if len(documents) == 1 and not ids:
        return [Content(documents[0].page_content, documents[0].metadata)]
    return [
        Content(d.page_content, d.metadata, n, d.id or None) for n, d in enumerate(documents, 1)
    ]
