"""The record of a run, with an entry for each node. What a question has spent is read from it."""

from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import TypedDict

Json = dict[str, Any]


class Entry(TypedDict, total=False):
    """One run of a node. Only `node` is always there: a user's node may give nothing else."""

    node: str
    started: float
    seconds: float
    route: str
    role: str
    cost: Json
    faults: list[str]  # calls that failed while others in their batch went on
    stopped: str  # the budget that ran out
    cut_short: str  # the limit that cost a retry
    uncertified: str  # why the policy's certificate doesn't cover the run
    documents: str  # how much of their text has changed since that certificate

    policy: Json  # begin
    filter: Json | None
    setup: Json
    replies: list[Json]  # a user's node
    verdict: Json  # gate
    need: float
    query: str  # retrieve
    source: str
    new: int
    found: list[str]
    retrievals: int
    read: list[Json]
    passages: list[Json]  # grade
    unreadable: str | None  # the joint calls
    drafts: list[Json]  # the nodes that ask a writer
    offered: list[list[str]]
    feedback: str
    removed: list[str]
    checks: list[Any]  # support, utility and review
    candidates: list[Json]  # select
    votes: dict[str, float]
    chosen: int
    waiting: list[str]  # next_part
    review: Json
    status: str | None  # finish and abstain
    reason: str
    paths: list[Json]  # the long graph's loop
    searches: list[Json]
    beam: list[Json]


def has_stated_labels(trace: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a judge of relevance, support or utility gave a label without probabilities."""
    judged = [each for entry in trace for each in entry.get("passages") or entry.get("checks", [])]
    return any(each["verdict"]["source"] == "stated" for each in judged)
