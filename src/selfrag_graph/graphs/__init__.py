"""The nodes wired into graphs, and the support check alone."""

from selfrag_graph.graphs.checking import acheck, check
from selfrag_graph.graphs.long import build_long_graph
from selfrag_graph.graphs.plain import build_plain_graph
from selfrag_graph.graphs.short import build_graph

__all__ = ["acheck", "build_graph", "build_long_graph", "build_plain_graph", "check"]
