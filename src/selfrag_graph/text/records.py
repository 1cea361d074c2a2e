"""JSON as text that can be read and quoted a record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any

# A record repeats its parent's own fields, such as the customer of an invoice, up to this length.
_MAX_CHARS_REPEATED = 200
_SPACE = re.compile(r"\s*")


def by_record(text: str) -> str:
    r"""Decode JSON, and give each record a paragraph. Other text stays as it is.

    `[{"to": "Zo\u00eb"}, {"to": "Al"}]` gives `{"to": "Zoë"}` and `{"to": "Al"}`. `[]` gives "".
    """
    text = text.strip()
    try:
        records = [record for value in _values(text) for record in _records(value)]
        written = "\n\n".join(_written(record) for record in records if record not in ([], {}))
    except (ValueError, RecursionError):
        return text
    return written.encode(errors="replace").decode()  # JSON can hold half of a surrogate pair


def _values(text: str) -> Iterator[Any]:
    """One JSON value, or several in a row: a tool may return one a line."""
    at = 0
    while at < len(text):
        if text[at] not in '[{"':
            raise ValueError("not JSON")
        value, at = json.JSONDecoder(parse_float=_as_written).raw_decode(text, at)
        yield value
        at = space.end() if (space := _SPACE.match(text, at)) else at


def _as_written(number: str) -> float | str:
    """Keep `19.90` or `0.00001` as text, since a float would be shown as 19.9 or 1e-05."""
    return float(number) if repr(float(number)) == number else number


def _records(value: Any) -> list[Any]:
    if isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        return [record for each in value for record in _records(each)]
    if not isinstance(value, dict):
        return [value]
    inner = {key: _records(each) for key, each in value.items()}
    keyed = all(isinstance(each, dict) for each in value.values())  # {"INV-1": {…}, "INV-2": {…}}
    own = {key: value[key] for key, records in inner.items() if len(records) == 1 and not keyed}
    children = [{key: record} for key in inner if key not in own for record in inner[key]]
    if children and len(_written(own)) <= _MAX_CHARS_REPEATED:
        return [own | child for child in children]
    return [own, *children]


def _written(record: Any) -> str:
    if isinstance(record, str):
        return record
    one_line = json.dumps(record, ensure_ascii=False)
    return re.sub(r"(\\\\)|\\[nrt]", lambda escape: escape[1] or " ", one_line)
