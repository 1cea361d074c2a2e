"""What a question has spent of the policy's `max_calls` and `max_seconds`."""

from typing_extensions import TypedDict

__all__ = ["Budget", "calls_in", "charged", "merged"]


class Budget(TypedDict, total=False):
    calls: dict[str, int]
    """Model calls so far, by node."""
    seconds: float
    """Nodes that run side by side count once, and a pause between nodes doesn't count."""
    exhausted: bool
    """Whether a node has stopped for want of calls or time."""


def calls_in(budget: Budget) -> int:
    return sum(budget.get("calls", {}).values())


def charged(budget: Budget, node: str, calls: int, seconds: float, exhausted: bool) -> Budget:
    """Add one run of a node. Its calls are given alone, so as not to overwrite another node's."""
    return {
        "calls": {node: budget.get("calls", {}).get(node, 0) + calls},
        "seconds": budget.get("seconds", 0.0) + seconds,
        "exhausted": exhausted,
    }


def merged(old: Budget, new: Budget) -> Budget:
    """Combine the updates of nodes that may run side by side. An empty one starts afresh."""
    if not (old and new):
        return new
    return {
        "calls": old["calls"] | new["calls"],
        "seconds": max(old["seconds"], new["seconds"]),
        "exhausted": old["exhausted"] or new["exhausted"],
    }
