"""Metadata filters, with Chroma's operators.

One evaluator serves dense and keyword search, so the two can't disagree. Unlike Chroma's own, it
takes several conditions side by side, and a list-valued field matches when any element does.
"""

import operator
from collections.abc import Callable, Mapping
from typing import Any

from selfrag_graph.errors import InputError

Filter = Mapping[str, Any]
Predicate = Callable[[Mapping[str, Any]], bool]

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "$eq": operator.eq,
    "$contains": operator.eq,
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
_NEGATIONS = {"$ne": "$eq", "$nin": "$in", "$not_contains": "$contains"}


def compile_filter(filter: Filter) -> Predicate:
    """A test of a document's metadata. A malformed filter raises `InputError`."""
    if not isinstance(filter, Mapping):
        raise InputError(f'a filter is an object such as {{"team": "hr"}}, not {filter!r}')
    tests = [_clause(key, value) for key, value in filter.items()]
    return lambda metadata: all(test(metadata) for test in tests)


def restricts(filter: Filter | None) -> bool:
    """Whether a valid filter can exclude a document. `{}` can't, nor `{"$or": [{"a": 1}, {}]}`."""

    def excludes(key: str, value: Any) -> bool:
        if key in ("$and", "$or"):
            return (any if key == "$and" else all)(map(restricts, value))
        return not (isinstance(value, Mapping) and [*value] == ["$nin"] and not value["$nin"])

    return any(excludes(key, value) for key, value in (filter or {}).items())


def _clause(key: str, value: Any) -> Predicate:
    if key in ("$and", "$or"):
        if not isinstance(value, list | tuple) or not value:
            raise InputError(f"{key} in a filter takes a list of one or more filters")
        parts, combine = [compile_filter(part) for part in value], all if key == "$and" else any
        return lambda metadata: combine(part(metadata) for part in parts)
    if str(key).startswith("$"):
        raise InputError(f"unknown filter operator {key}: a filter's keys are fields, $and or $or")
    conditions = value if isinstance(value, Mapping) else {"$eq": value}
    if not conditions:
        raise InputError(f"the filter on {key!r} has no condition")
    tests = [_condition(key, name, operand) for name, operand in conditions.items()]
    return lambda metadata: all(test(metadata) for test in tests)


def _condition(field: str, name: str, operand: Any) -> Predicate:
    positive = _NEGATIONS.get(name, name)
    if positive == "$in":
        if not isinstance(operand, list | tuple):
            raise InputError(f"{name} in the filter on {field!r} takes a list")
        compare, operands = _COMPARISONS["$eq"], list(operand)
    elif positive in _COMPARISONS:
        compare, operands = _COMPARISONS[positive], [operand]
    else:
        known = ", ".join([*_COMPARISONS, "$in", *_NEGATIONS])
        raise InputError(f"unknown operator {name} in the filter on {field!r}: use one of {known}")
    if None in map(_kind, operands):
        raise InputError(
            f"the filter on {field!r} compares with {operand!r}: use a string, a number or a "
            "boolean, or $in with a list of them"
        )

    def test(metadata: Mapping[str, Any]) -> bool:
        held = metadata.get(field)
        found = any(
            _kind(value) == _kind(wanted) and compare(value, wanted)
            for value in (held if isinstance(held, list) else [held])
            for wanted in operands
        )
        return found != (name in _NEGATIONS)

    return test


def _kind(value: Any) -> type | None:
    """Values compare only within a kind: True is not 1, and "2024" is not 2024."""
    if isinstance(value, bool):
        return bool
    if isinstance(value, int | float):
        return float
    return str if isinstance(value, str) else None
