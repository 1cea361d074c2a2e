"""Read JSON and JSON Lines. Objects with a `text` are documents; other JSON is one document."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from selfrag_graph.base.files import decode, lines_of, parse_json
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError


def read(data: bytes, path: Path) -> Iterable[Content]:
    text = decode(data, path)
    if path.suffix.lower() != ".json":
        lines = ((n, parse_json(line, f"{path}, line {n}")) for n, line in lines_of(text))
        return _rows(lines, path, "line")
    value = parse_json(text, str(path))
    if isinstance(value, dict) and isinstance(value.get("text"), str):
        # A lone object's text may be only the heading of what it holds.
        inner = {key: held for key, held in value.items() if isinstance(held, dict | list)}
        value = {key: held for key, held in value.items() if _is_plain(held)}
        if inner:
            value["text"] = "\n".join([value["text"], "", *_outline(inner, "")]).strip()
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict) and isinstance(item.get("text"), str) for item in items):
        return _rows(enumerate(items, 1), path, "item")
    return [Content("\n".join(_outline(value, "")).strip(), {})]


def _rows(rows: Iterable[tuple[int, Any]], path: Path, unit: str) -> Iterator[Content]:
    first_with: dict[str, int] = {}
    for number, row in rows:
        where = f"{path}, {unit} {number}"
        if not isinstance(row, dict) or not isinstance(row.get("text"), str):
            raise InputError(f'{where} has no "text": a row is {{"id", "title", "text"}}')
        text, id = row.pop("text"), row.pop("id", None)
        if id is not None and (first := first_with.setdefault(id := str(id), number)) != number:
            raise InputError(f"{where} repeats the id {id!r} of {unit} {first}")
        yield Content(text, row, number, id)


def _outline(value: Any, name: str) -> Iterator[str]:
    """Write a paragraph for each object: `{"price": {"eur": 5}}` gives `price > eur: 5`."""
    if _is_plain(value):
        yield f"{name}: {_plain(value)}\n" if name else f"{_plain(value)}\n"
    elif isinstance(value, list):
        for item in value:
            yield from _outline(item, name)
    else:
        fields = [f"{k}: {_plain(v)}" for k, v in value.items() if _is_plain(v) and _plain(v)]
        if fields:
            yield (f"{name} > " if name else "") + ", ".join(fields) + "\n"
        # What lies inside an object is about whatever the object is called.
        called = [value[k] for k in ("name", "title") if isinstance(value.get(k), str)][:1]
        for key, inner in value.items():
            if not _is_plain(inner):
                yield from _outline(inner, " > ".join(filter(None, [name, *called, key])))


def _is_plain(value: Any) -> bool:
    items = value if isinstance(value, list) else [value]
    return not any(isinstance(item, dict | list) for item in items)


def _plain(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
