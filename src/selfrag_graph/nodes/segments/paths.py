"""What a path of the beam has said so far."""

from selfrag_graph.core.assessment import assess
from selfrag_graph.core.state import Path
from selfrag_graph.nodes._plumbing.run import NodeRun
from selfrag_graph.roles import Segment

__all__ = ["segments_of"]


def segments_of(path: Path, run: NodeRun) -> list[Segment]:
    assessed = assess(run.state, run.policy, [path])
    return [claim.as_segment() for each in assessed for claim in each.claims]
