"""Metadata filters, with Chroma's operators.

One evaluator serves dense and keyword search, so the two can't disagree. Unlike Chroma's own, it
takes several conditions side by side, and a list-valued field matches when any element does.
"""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from selfrag_graph.errors import InputError

Filter = Mapping[str, Any]
Predicate = Callable[[Mapping[str, Any]], bool]

RANGES: dict[str, Callable[[Any, Any], Any]] = {
    "$gt": operator.gt,
    "$gte": operator.ge,
    "$lt": operator.lt,
    "$lte": operator.le,
}
_NEGATIONS = ["$ne", "$nin", "$not_contains"]
_OPERATORS = ["$eq", "$contains", *RANGES, "$in", *_NEGATIONS]


class OneOf(NamedTuple):
    """The field has one of the values, or if `negated` none of them."""

    field: str
    values: list[Any]
    negated: bool = False


class Range(NamedTuple):
    """The field has a value beyond a bound, which is a number or a string."""

    field: str
    operator: str
    bound: Any


class Group(NamedTuple):
    """All of the parts hold (`$and`), or any of them (`$or`)."""

    operator: str
    parts: list["Clause"]


Clause = OneOf | Range | Group

EVERYTHING = Group("$and", [])
NOTHING = Group("$or", [])


def parse_filter(filter: Filter) -> Clause:
    """Check a filter and simplify it. A malformed one raises `InputError`.

    Unless the result is `EVERYTHING` or `NOTHING`, each group in it has two parts or more, and
    each `OneOf` has a value.
    """
    if not isinstance(filter, Mapping):
        raise InputError(f'a filter is an object such as {{"team": "hr"}}, not {filter!r}')
    return _group("$and", (_clause(key, value) for key, value in filter.items()))


def compile_filter(filter: Filter) -> Predicate:
    """A test of a document's metadata. A malformed filter raises `InputError`."""
    return _predicate(parse_filter(filter))


def restricts(filter: Filter | None) -> bool:
    """Whether a filter can exclude a document. `{}` can't, nor `{"$or": [{"a": 1}, {}]}`."""
    return parse_filter(filter or {}) != EVERYTHING


def unbound(retriever: Any, filter: Filter | None = None) -> tuple[Any, Filter | None]:
    """The retriever under any `bind`, `with_config` or `with_retry`, and the whole filter."""
    from langchain_core.runnables.base import RunnableBindingBase  # slow, and a store needs none

    while isinstance(retriever, RunnableBindingBase):
        if own := retriever.kwargs.get("filter"):
            filter = {"$and": [own, filter or {}]}
        retriever = retriever.bound
    return retriever, filter


def kind_of(value: Any) -> type | None:
    """Values compare only within a kind: True is not 1, and "2024" is not 2024."""
    if isinstance(value, bool):
        return bool
    if isinstance(value, int | float):
        return float
    return str if isinstance(value, str) else None


def _group(name: str, clauses: Iterable[Clause]) -> Clause:
    neutral, decisive = (EVERYTHING, NOTHING) if name == "$and" else (NOTHING, EVERYTHING)
    parts = [clause for clause in clauses if clause != neutral]
    if decisive in parts:
        return decisive
    return parts[0] if len(parts) == 1 else Group(name, parts)


def _clause(key: object, value: Any) -> Clause:
    if not isinstance(key, str):  # no stored field has it, so $ne on it would allow everything
        raise InputError(f"a field's name in a filter is a string, not {key!r}")
    if key in ("$and", "$or"):
        if not isinstance(value, list | tuple) or not value:
            raise InputError(f"{key} in a filter takes a list of one or more filters")
        return _group(key, map(parse_filter, value))
    if key.startswith("$"):
        raise InputError(f"unknown filter operator {key}: a filter's keys are fields, $and or $or")
    conditions = value if isinstance(value, Mapping) else {"$eq": value}
    if not conditions:
        raise InputError(f"the filter on {key!r} has no condition")
    return _group("$and", (_condition(key, name, operand) for name, operand in conditions.items()))


def _condition(field: str, name: str, operand: Any) -> Clause:
    if name not in _OPERATORS:
        known = ", ".join(_OPERATORS)
        raise InputError(f"unknown operator {name} in the filter on {field!r}: use one of {known}")
    takes_list, negated = name in ("$in", "$nin"), name in _NEGATIONS
    if takes_list and not isinstance(operand, list | tuple):
        raise InputError(f"{name} in the filter on {field!r} takes a list")
    values = list(operand) if takes_list else [operand]
    if None in map(kind_of, values):
        raise InputError(
            f"the filter on {field!r} compares with {operand!r}: use a string, a number or a "
            "boolean, or $in with a list of them"
        )
    if name in RANGES:
        if not isinstance(operand, bool):
            return Range(field, name, operand)
        values = [value for value in (False, True) if RANGES[name](value, operand)]
    if not values:
        return EVERYTHING if negated else NOTHING
    return OneOf(field, values, negated)


def _predicate(clause: Clause) -> Predicate:
    if isinstance(clause, Group):
        parts, combine = [*map(_predicate, clause.parts)], all if clause.operator == "$and" else any
        return lambda metadata: combine(part(metadata) for part in parts)
    if isinstance(clause, Range):
        compare, operands, negated = RANGES[clause.operator], [clause.bound], False
    else:
        compare, operands, negated = operator.eq, clause.values, clause.negated

    def test(metadata: Mapping[str, Any]) -> bool:
        held = metadata.get(clause.field)
        found = any(
            kind_of(value) == kind_of(wanted) and compare(value, wanted)
            for value in (held if isinstance(held, list) else [held])
            for wanted in operands
        )
        return found != negated

    return test
