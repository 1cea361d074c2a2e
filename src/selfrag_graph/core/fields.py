"""Structured values, such as dicts and pydantic models, checked field by field.

Each value is stated in a paragraph of its own, so the support check reads it as it reads any text.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass, replace
from itertools import groupby
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from selfrag_graph.core.claims import Claim
from selfrag_graph.core.result import Sentence
from selfrag_graph.core.scoring import SUPPORTS
from selfrag_graph.text.words import covering

Place = tuple[Any, ...]
"""The names and positions that lead to a value, as `("items", 0, "price")`."""

_COLLECTIONS = (list, set, frozenset, tuple)
_MOST_PASSAGES = 3


class CheckedField(Sentence):
    """One value, with its verdict and quotes. Its `text` is the statement that was checked."""

    text: str = ""
    support: Literal["full", "partial", "none"] = "none"
    path: str = ""
    """Such as `total` or `items.0.price`."""
    value: Any = None
    reason: Literal["not_found", "unsupported", "invalid"] | None = None
    """Why `extract` left it empty."""


def as_text(value: Any) -> str:
    """`{"items": [{"name": "Bolt", "price": 2}]}` ends with "items (Bolt) price: 2"."""
    leaves = _leaves(value)
    return "\n\n".join(" ".join(f"{label} {leaf}".split()) for _, label, leaf in leaves)


def by_field(text: str, claims: list[Claim]) -> list[list[Claim]]:
    """Group the claims of `as_text`. All those of a field get the support of its weakest."""
    groups = []
    for _, group in groupby(claims, lambda claim: text.count("\n\n", 0, claim.span.start)):
        own = [*map(_of_a_value, group)]
        weakest = min((claim.support for claim in own), key=SUPPORTS.index)
        groups.append([replace(claim, support=weakest) for claim in own])
    return groups


def checked_fields(value: Any, text: str, claims: list[Claim]) -> dict[Place, CheckedField]:
    fields = {}
    for (place, _, leaf), own in zip(_leaves(value), by_field(text, claims), strict=True):
        sentences = [claim.as_sentence("") for claim in own if claim.support != "none"]
        fields[place] = CheckedField(
            path=_path(place),
            value=leaf,
            text=text[own[0].span.start : own[-1].span.end],
            support=own[0].support,
            citations=[*dict.fromkeys(each for s in sentences for each in s.citations)],
            derived=[each for sentence in sentences for each in sentence.derived],
        )
    return fields


def sifted(
    value: Any, checked: Mapping[Place, CheckedField], place: Place = ()
) -> tuple[Any, dict[Place, CheckedField]]:
    """Empty what isn't backed. Return the rest, and each field by its place in that.

    A list loses the items that have nothing left, and their fields are numbered after its end.
    """
    if not (children := _children(value)):
        field = checked.get(place, CheckedField(reason="not_found"))
        if field.support == "full" or field.reason:
            return value, {(): field}
        return None, {(): CheckedField(support=field.support, reason="unsupported")}
    parts = {key: sifted(child, checked, (*place, key)) for key, child in children.items()}
    kept: Any = {key: part for key, (part, _) in parts.items()}
    if isinstance(value, tuple):  # whose positions have meanings
        kept = tuple(kept.values())
    elif isinstance(value, _COLLECTIONS):
        left = [key for key in kept if any(_leaves(kept[key]))]
        parts = dict(enumerate(parts[key] for key in sorted(parts, key=lambda k: k not in left)))
        kept = type(value)(kept[key] for key in left)
    elif isinstance(value, BaseModel):
        kept = value.model_copy(update=kept)
    elif not isinstance(value, Mapping):
        kept = replace(value, **kept)
    fields = {(key, *at): f for key, (_, own) in parts.items() for at, f in own.items()}
    return kept, {at: f.model_copy(update={"path": _path(at)}) for at, f in fields.items()}


def _path(place: Place) -> str:
    return ".".join(map(str, place))


def _children(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, BaseModel | Mapping):
        return dict(value)
    if is_dataclass(value):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return dict(enumerate(value)) if isinstance(value, _COLLECTIONS) else None


def _leaves(value: Any, place: Place = (), label: str = "") -> Iterator[tuple[Place, str, Any]]:
    """Each value that isn't empty, with what to call it. A list's record goes by its first text."""
    listed = bool(place) and isinstance(place[-1], int)
    if (children := _children(value)) is None:
        if value is not None and str(value).strip():
            is_item = listed or (place[-1:] == ("name",) and int in map(type, place[-2:]))
            label = f"One of the {label.removesuffix(' name')} is" if is_item else f"{label}:"
            yield place, label, to_jsonable_python(value, fallback=str)
        return
    name = next((each for each in children.values() if listed and type(each) is str), None)
    for key, child in children.items():
        own = "" if isinstance(value, _COLLECTIONS) else re.sub(r"^\W+|_", " ", str(key))
        of = f"({name:.60})" if name and own and child is not name else ""
        yield from _leaves(child, (*place, key), f"{label} {of} {own}".strip())


def _of_a_value(claim: Claim) -> Claim:
    """Only a sentence can claim nothing. A verdict without quotes cites the closest passages."""
    if claim.idle and not claim.span.text.endswith((".", "!", "?")):
        return replace(claim, support="none")
    if claim.verdict.quotes or len(claim.backers) <= _MOST_PASSAGES:
        return claim
    closest = covering(claim.span.text, [each.text for each in claim.backers], _MOST_PASSAGES)
    return replace(claim, backers=[claim.backers[at] for at in closest] or claim.backers)
