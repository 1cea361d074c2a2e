"""What a question has cost so far, summed from its trace."""

from selfrag_graph.core.result import Usage
from selfrag_graph.core.state import Json
from selfrag_graph.roles import Cost

__all__ = ["usage_of"]


def usage_of(trace: list[Json]) -> Usage:
    by_role: dict[str, Cost] = {}
    for entry in trace:
        if "cost" in entry:
            by_role[entry["role"]] = by_role.get(entry["role"], Cost()) + Cost(**entry["cost"])
    return Usage(
        **sum(by_role.values(), Cost()).model_dump(),
        by_role=by_role,
        retrievals=sum(entry.get("retrievals", 0) for entry in trace),
        seconds=round(_busy_seconds(trace), 3),
    )


def _busy_seconds(trace: list[Json]) -> float:
    """Nodes side by side count once, and a pause between nodes doesn't count."""
    busy, counted_to = 0.0, 0.0
    for start, seconds in sorted((e["started"], e["seconds"]) for e in trace if "started" in e):
        busy += max(0.0, start + seconds - max(start, counted_to))
        counted_to = max(counted_to, start + seconds)
    return busy
