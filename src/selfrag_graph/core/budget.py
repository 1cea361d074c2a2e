"""What a question has spent of the policy's `max_calls` and `max_seconds`."""

from typing_extensions import TypedDict

from selfrag_graph.core.trace import Entry


class Budget(TypedDict, total=False):
    calls: dict[str, int]
    """Model calls so far, by run of a node. So an update that is applied twice counts once."""
    seconds: float
    """Nodes that run side by side count once, and a pause between nodes doesn't count."""
    exhausted: bool
    """Whether a node has stopped for want of calls or time."""


def calls_in(budget: Budget) -> int:
    return sum(budget.get("calls", {}).values())


def charged(runs: list[Entry], seconds: float = 0.0) -> Budget:
    """The update for these runs of nodes, which began when `seconds` had been spent."""
    paid = [run for run in runs if "cost" in run]
    return {
        "calls": {f"{run['node']} {run.get('started')}": run["cost"]["calls"] for run in paid},
        "seconds": seconds + sum(run.get("seconds", 0.0) for run in runs),
        "exhausted": any("stopped" in run for run in runs),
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
