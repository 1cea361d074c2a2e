"""Judges and writers: what a node asks, and what it gets back."""

from selfrag_graph.roles.base import Backend, Judge, Role, Writer
from selfrag_graph.roles.functions import JudgeLike, WriterLike, as_judge, as_writer
from selfrag_graph.roles.labels import LABELS, ROLES, JudgeName, WriterName
from selfrag_graph.roles.messages import Cost, Draft, Reply, Request, Segment, Verdict

__all__ = [
    "LABELS",
    "ROLES",
    "Backend",
    "Cost",
    "Draft",
    "Judge",
    "JudgeLike",
    "JudgeName",
    "Reply",
    "Request",
    "Role",
    "Segment",
    "Verdict",
    "Writer",
    "WriterLike",
    "WriterName",
    "as_judge",
    "as_writer",
]
