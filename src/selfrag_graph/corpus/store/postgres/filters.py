"""Turn a filter into SQL that allows the same documents as `compile_filter`.

A document's `fields` column is its metadata made comparable: each field is a list of plain values,
and each string is in hex, which keeps its order and lets `jsonb` hold any character.
"""

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from selfrag_graph.base.filters import Clause, Group, Range, kind_of

_COMPARISONS = {"$gt": ">", "$gte": ">=", "$lt": "<", "$lte": "<="}
_INFINITY = 10**400  # JSON has none, and this is beyond any float


def fields_of(metadata: Mapping[str, Any]) -> str:
    lists = {name: held if isinstance(held, list) else [held] for name, held in metadata.items()}
    return json.dumps({_hex(name): _comparable(values) for name, values in lists.items()})


def condition(clause: Clause) -> str:
    """Return SQL on `fields`. Of the filter, only hex, numbers and booleans get into it."""
    if isinstance(clause, Group):
        joint, empty = (" AND ", "true") if clause.operator == "$and" else (" OR ", "false")
        return f"({joint.join(map(condition, clause.parts)) or empty})"
    field = _hex(clause.field)
    if isinstance(clause, Range):
        for bound in _comparable([clause.bound]):
            test = f"@ {_COMPARISONS[clause.operator]} {json.dumps(bound)}"
            return f"""fields @? '$."{field}"[*] ? ({test})'"""
        return "false"
    wanted = ", ".join(f"'{json.dumps({field: [value]})}'" for value in _comparable(clause.values))
    return f"{'NOT ' if clause.negated else ''}fields @> ANY(ARRAY[{wanted}]::jsonb[])"


def _comparable(values: Iterable[Any]) -> list[Any]:
    """Leave out what nothing equals: None, NaN, and nested lists and objects."""
    return [_encoded(value) for value in values if kind_of(value) and value == value]


def _encoded(value: str | float) -> str | float:
    if isinstance(value, str):
        return _hex(value)
    if isinstance(value, float) and math.isinf(value):
        return _INFINITY if value > 0 else -_INFINITY
    # Python compares a large float with an integer by its exact value, not its shortest digits.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _hex(text: str) -> str:
    return text.encode(errors="surrogatepass").hex()
