"""Write a filter in a vector store's own form, so that it means there what it means in a corpus.

LangChain's self-query translators can't: each lacks some of the operators, and they keep a store's
own rules for lists, missing fields and kinds of number.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from langchain_core.utils.iter import batch_iterate

from selfrag_graph.base.filters import (
    RANGES,
    Clause,
    Filter,
    Group,
    OneOf,
    Range,
    compile_filter,
    kind_of,
    parse_filter,
)
from selfrag_graph.base.passage import plain_json
from selfrag_graph.retrievers.query import UnfitFilter

Where = dict[str, Any]

FAISS = "langchain_community.FAISS"
_CHROMA = ("langchain_chroma.Chroma", "langchain_community.Chroma")
_IN_MEMORY = "langchain_core.InMemoryVectorStore"
_PGVECTOR = "langchain_postgres.PGVector"
_PGVECTOR_STORE = ("langchain_postgres.PGVectorStore", "langchain_postgres.AsyncPGVectorStore")
_QDRANT = "langchain_qdrant.QdrantVectorStore"

_CHROMA_SAMPLE = 200
_LONGEST_GROUP = 100  # SQLite, under Chroma, refuses a chain of 1,000 conditions
_EXACT_IN_A_FLOAT = 2**53


def class_name(kind: type) -> str:
    """`package.Class`, to tell a class without importing a package that may be missing."""
    return f"{kind.__module__.partition('.')[0]}.{kind.__name__}"


def searches_as(store: object, *names: str) -> bool:
    """Whether the store is a `package.Class`, and no subclass has changed how it searches."""
    for base in type(store).__mro__:
        if class_name(base) in names:
            return True
        if any("search" in attribute for attribute in vars(base)):
            return False
    return False


def native_filter(store: Any, filter: Filter, own: Any) -> Any:
    """Join a filter to the store's `own`, which is in the store's form already, or is None.

    The filter is neither `EVERYTHING` nor `NOTHING`: most stores have no way to say those.
    """
    clause, allowed = parse_filter(filter), compile_filter(filter)
    if searches_as(store, _IN_MEMORY):
        return lambda hit: (not own or own(hit)) and allowed(plain_json(hit.metadata))
    if searches_as(store, FAISS):
        if isinstance(own, Mapping):  # no public method reads one of its dicts as a function
            if not hasattr(store, "_create_filter_func"):
                raise UnfitFilter.of(store, "its own filter is a dict, which can't be joined")
            own = store._create_filter_func(own)
        return lambda metadata: (not own or own(metadata)) and allowed(plain_json(metadata))
    if searches_as(store, _QDRANT):
        from qdrant_client import models

        return models.Filter(must=[*([own] if own else []), _qdrant(store, clause)])

    where: Filter = filter
    if searches_as(store, *_CHROMA):
        _refuse_ranges_over_lists(store, clause)
        where = _where(store, clause, _chroma)
    elif searches_as(store, _PGVECTOR):
        where = _where(store, clause, _pgvector)
    elif searches_as(store, *_PGVECTOR_STORE):
        where = _where(store, clause, _pgvector_store)
    if own and not isinstance(own, Mapping):
        raise UnfitFilter.of(store, "it has one of its own, in a form that can't be joined")
    return {"$and": [own, where]} if own else where


def is_known(store: Any) -> bool:
    """Whether a filter is written in the store's own form. Any other gets it as it is."""
    return searches_as(store, *_CHROMA, _IN_MEMORY, FAISS, _QDRANT, _PGVECTOR, *_PGVECTOR_STORE)


def is_exact(store: Any, filter: Filter) -> bool:
    """Whether the native filter is known to mean the same, whatever the documents hold."""
    if searches_as(store, *_CHROMA):
        return not any(_ranges(parse_filter(filter)))
    return searches_as(store, _IN_MEMORY, FAISS, _QDRANT, _PGVECTOR)


def _where(store: Any, clause: Clause, condition: Callable[[Any, OneOf | Range], Where]) -> Where:
    if isinstance(clause, Group):
        return _join(clause.operator, [_where(store, part, condition) for part in clause.parts])
    values = clause.values if isinstance(clause, OneOf) else [clause.bound]
    if not all(math.isfinite(value) for value in values if isinstance(value, float)):
        raise UnfitFilter.of(store, f"the number compared with {clause.field!r} isn't finite")
    return condition(store, clause)


def _join(operator: str, parts: list[Where]) -> Where:
    if len(parts) > _LONGEST_GROUP:
        batches = batch_iterate(_LONGEST_GROUP, parts)
        return _join(operator, [_join(operator, batch) for batch in batches])
    return parts[0] if len(parts) == 1 else {operator: parts}


def _ranges(clause: Clause) -> Iterator[Range]:
    if isinstance(clause, Range):
        yield clause
    elif isinstance(clause, Group):
        for part in clause.parts:
            yield from _ranges(part)


def _refuse_string_range(store: Any, clause: Range) -> None:
    if isinstance(clause.bound, str):
        why = f"its ranges take only numbers, and {clause.field!r} is compared with a string"
        raise UnfitFilter.of(store, why)


def _refuse_ranges_over_lists(store: Any, clause: Clause) -> None:
    """Chroma's ranges skip lists, and it can't be asked for lists, so look at some documents."""
    if fields := {each.field for each in _ranges(clause)}:
        sample = store.get(limit=_CHROMA_SAMPLE, include=["metadatas"])["metadatas"]
        for field in fields:
            if any(isinstance((metadata or {}).get(field), list) for metadata in sample):
                raise UnfitFilter.of(store, f"its ranges skip lists, and {field!r} holds lists")


def _chroma(store: Any, clause: OneOf | Range) -> Where:
    field = clause.field

    def compared(operator: str, value: Any) -> Where:
        plain = {field: {operator: value}}
        if not isinstance(value, float) or value.is_integer():
            return plain
        # Against a stored integer, Chroma takes 1.5 for 1. So the integer 1 is decided here.
        whole = int(value)
        passes = RANGES[operator](whole, value) if operator in RANGES else operator == "$ne"
        return _join(
            "$or" if passes else "$and", [plain, {field: {"$eq" if passes else "$ne": whole}}]
        )

    if isinstance(clause, Range):
        _refuse_string_range(store, clause)
        return compared(clause.operator, clause.bound)

    # `$eq` sees only single values, and `$contains` only lists, where it tells 2 from 2.0.
    equals, contains = ("$ne", "$not_contains") if clause.negated else ("$eq", "$contains")
    parts = []
    for value in clause.values:
        is_whole = kind_of(value) is float and value == int(value)
        forms = [int(value), float(value)] if is_whole else [value]
        parts += [compared(equals, value), *({field: {contains: form}} for form in forms)]
    return _join("$and" if clause.negated else "$or", parts)


def _pgvector(store: Any, clause: OneOf | Range) -> Where:
    field = clause.field
    if not field.isidentifier():
        raise UnfitFilter.of(store, f"the field {field!r} isn't made of letters, digits and _")
    if isinstance(clause, Range):
        return {field: {clause.operator: clause.bound}}
    # Its `$eq` looks into lists and tells 1 from "1". Its `$in`, `$nin` and `$ne` don't.
    if not clause.negated:
        return _join("$or", [{field: {"$eq": value}} for value in clause.values])

    # Comparing values of two kinds gives NULL, as does its negation, so the other kinds are named.
    kinds: dict[type, list[Where]] = {
        str: [{"$gte": ""}],
        float: [{"$gte": 0}, {"$lt": 0}],
        bool: [{"$gte": False}],
        dict: [{"$like": '{"%'}],
    }

    parts: list[Where] = []
    for kind in kinds:
        if equal := [{field: {"$eq": value}} for value in clause.values if kind_of(value) is kind]:
            others = [{field: test} for each in kinds if each is not kind for test in kinds[each]]
            parts.append({"$or": [{"$not": _join("$or", equal)}, *others]})
    return _join("$and", parts)


def _pgvector_store(store: Any, clause: OneOf | Range) -> Where:
    field = clause.field
    if isinstance(clause, Range):
        return {field: {clause.operator: clause.bound}}
    if not clause.negated:
        return _join("$or", [{field: {"$eq": value}} for value in clause.values])
    differs = _join("$and", [{field: {"$ne": value}} for value in clause.values])
    return {"$or": [differs, {field: {"$exists": False}}]}


def _qdrant(store: Any, clause: Clause) -> Any:
    from qdrant_client import models

    if isinstance(clause, Group):
        parts = [_qdrant(store, part) for part in clause.parts]
        return (
            models.Filter(must=parts) if clause.operator == "$and" else models.Filter(should=parts)
        )
    if '"' in clause.field:
        raise UnfitFilter.of(store, f"the field {clause.field!r} has a quotation mark")
    # Unquoted, a dot or a bracket in a name would lead into a nested value.
    name = clause.field if re.fullmatch(r"[\w-]+", clause.field, re.ASCII) else f'"{clause.field}"'
    key = f"{store.metadata_payload_key}.{name}"
    if isinstance(clause, Range):
        _refuse_string_range(store, clause)
        bounds = {clause.operator.removeprefix("$"): clause.bound}
        return models.FieldCondition(key=key, range=models.Range(**bounds))

    def equals(value: Any) -> Any:
        # A match tells 2 from 2.0, and a range doesn't.
        if isinstance(value, float) or (kind_of(value) is float and abs(value) < _EXACT_IN_A_FLOAT):
            return models.FieldCondition(key=key, range=models.Range(gte=value, lte=value))
        return models.FieldCondition(key=key, match=models.MatchValue(value=value))

    parts = [*map(equals, clause.values)]
    return models.Filter(must_not=parts) if clause.negated else models.Filter(should=parts)
