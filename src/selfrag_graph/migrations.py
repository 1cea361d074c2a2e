"""Bring what older releases stored up to date, as it is read. Nothing else knows of them."""

from collections.abc import Mapping
from typing import Any

_JOINT = {"joint_draft", "joint_check"}


def policy(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """A whole policy of 0.1 has no `calls`, and was tuned with a call for each decision."""
    whole = fields.keys() >= {"version", "group_calls", "abstention"}
    return {"calls": "separate", **fields} if whole else fields


def result(fields: dict[str, Any]) -> dict[str, Any]:
    """Before 0.3, only `unanswered` told that an answer was incomplete."""
    return {"incomplete": bool(fields.get("unanswered")), **fields}


def settings(policy: dict[str, Any]) -> dict[str, Any]:
    """Leave out a field that came later while it has its default, so that stored keys match."""
    return _without(policy, {"max_steps"}) if policy["max_steps"] == 4 else policy


def certified_setup(then: dict[str, Any], now: Mapping[str, Any]) -> dict[str, Any]:
    """A certificate of 0.1 doesn't name `calls`. That matters if the graph `now` can join them."""
    return {"calls": "separate", **then} if then and now.keys() & _JOINT else then


def results_key(setup: dict[str, Any] | None, policy: dict[str, Any], filter: Any) -> list[Any]:
    """What a saved result depends on, spelt as each release did: without what had no effect."""
    unused = {"stream_drafts", "incomplete"}
    joins = policy["calls"] == "auto" and not policy["group_calls"]
    if not (setup and setup.keys() & _JOINT and joins):
        unused.add("calls")
        setup = setup and _without(setup, _JOINT)
    certificate = policy["certificate"] and _without(policy["certificate"], {"covers", "documents"})
    policy = _without(settings(policy), unused) | {"certificate": certificate}
    return [setup, {"policy": policy, "filter": filter}]


def _without(fields: Mapping[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


def prompts(digest: str) -> str:
    """Prompts that are as they were in 0.1 keep its digest, which verdicts are filed under."""
    # The gate's, relevance's, utility's and rewriter's. Any other digest stands for itself.
    return "f923c0ba" if digest in ("0f883800", "3f8c6249", "89af7e5b", "2bc072a0") else digest
