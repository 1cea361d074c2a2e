"""Bring what older releases stored up to date, as it is read. Nothing else knows of them."""

from collections.abc import Mapping
from typing import Any


def policy(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """A whole policy of 0.1 has no `calls`, and was tuned with a call for each decision."""
    whole = fields.keys() >= {"version", "group_calls", "abstention"}
    return {"calls": "separate", **fields} if whole else fields


def result(fields: dict[str, Any]) -> dict[str, Any]:
    """Before 0.3, only `unanswered` told that an answer was incomplete."""
    return {"incomplete": bool(fields.get("unanswered")), **fields}
