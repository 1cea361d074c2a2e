"""The graph's nodes. Each is a runnable from `State` to an update, usable in a graph of your own.

A node that decides where to go next writes that node's name to `state["route"]`.
"""

from selfrag_graph.core.state import State
from selfrag_graph.nodes.abstain import abstain
from selfrag_graph.nodes.begin import begin
from selfrag_graph.nodes.direct import direct
from selfrag_graph.nodes.draft import draft
from selfrag_graph.nodes.finish import finish
from selfrag_graph.nodes.follow_up import follow_up
from selfrag_graph.nodes.gate import gate
from selfrag_graph.nodes.grade import grade
from selfrag_graph.nodes.joint import joint_check, joint_draft
from selfrag_graph.nodes.own import node
from selfrag_graph.nodes.parts import next_part
from selfrag_graph.nodes.retrieve import retrieve
from selfrag_graph.nodes.review import review
from selfrag_graph.nodes.rewrite import rewrite
from selfrag_graph.nodes.routes import add_routes
from selfrag_graph.nodes.segments.draft import draft_segment
from selfrag_graph.nodes.segments.gate import gate_segment
from selfrag_graph.nodes.segments.prune import prune
from selfrag_graph.nodes.segments.retrieve import retrieve_segment
from selfrag_graph.nodes.select import select
from selfrag_graph.nodes.support import support
from selfrag_graph.nodes.utility import utility

__all__ = [
    "State",
    "abstain",
    "add_routes",
    "begin",
    "direct",
    "draft",
    "draft_segment",
    "finish",
    "follow_up",
    "gate",
    "gate_segment",
    "grade",
    "joint_check",
    "joint_draft",
    "next_part",
    "node",
    "prune",
    "retrieve",
    "retrieve_segment",
    "review",
    "rewrite",
    "select",
    "support",
    "utility",
]
