"""The default graph's wiring where one chat model serves several roles with one call.

    begin → retrieve → joint_draft → gate → grade → draft → joint_check → support, utility

The policy's `calls` is read as the question runs, so one graph takes both this path and the usual.
"""

from dataclasses import dataclass, field
from typing import Any, Self

from langgraph.cache.base import BaseCache
from langgraph.graph import END

from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import State
from selfrag_graph.graphs.builder import Builder
from selfrag_graph.graphs.caching import cached
from selfrag_graph.nodes.joint import joint_check, joint_draft
from selfrag_graph.retrievers import RetrieverLike
from selfrag_graph.roles.messages import JointCheck

_NODE_OF = {"relevance": "grade", "writer": "draft", "rewriter": "rewrite"}
_CHECKS = ["support", "utility"]


@dataclass
class Wiring:
    """The edges around the search and the checks. With no joint call, they are the usual ones."""

    drafts: set[str] = field(default_factory=set)
    """The roles that `joint_draft` serves."""
    checks: set[str] = field(default_factory=set)
    """The roles that `joint_check` serves."""

    @classmethod
    def with_joint_calls(
        cls, builder: Builder, retriever: RetrieverLike, cache: BaseCache[Any] | None
    ) -> Self:
        """Add the joint nodes that the builder's roles allow."""
        wiring = cls()
        if {"relevance", "writer"} <= (serves := _sharing(builder, "writer")):
            wiring.drafts, role = serves, builder.roles["writer"].joint.draft
            serves |= {"direct"} - {*(builder.replace or {})}
            builder.add(joint_draft(role, serves, retriever, builder.instructions, builder.domain))
            builder.setup["joint_draft"] = role.identity
        if serves := _sharing(builder, "support"):
            wiring.checks, role = serves, builder.roles["support"].joint.check
            builder.add(
                joint_check(role if cache is None else cached(role, cache, JointCheck), serves)
            )
            builder.setup["joint_check"] = role.identity
        return wiring

    def add_edges(self, builder: Builder) -> None:
        graph, first = builder.graph, ["retrieve"] * ("gate" in self.drafts)
        graph.add_conditional_edges("begin", self._opening, ["gate", "follow_up", *first])
        builder.route("gate", ["direct", "retrieve", "grade", "abstain"], self._after_gate)
        if first:
            graph.add_conditional_edges("follow_up", self._after_follow_up, ["retrieve", END])
        if self.drafts:
            graph.add_conditional_edges("retrieve", _after_search, ["joint_draft", "grade"])
            graph.add_conditional_edges("joint_draft", _next_decision, ["gate", "grade"])
        else:
            graph.add_edge("retrieve", "grade")
        if self.checks:
            graph.add_conditional_edges("draft", _after_draft, ["joint_check", *_CHECKS])
        for check in _CHECKS:
            graph.add_edge("joint_check" if self.checks else "draft", check)

    def _searches_first(self, state: State) -> bool:
        gated = state["policy"]["gate"] != "always"
        return "gate" in self.drafts and gated and _drafts_jointly(state)

    def _opening(self, state: State) -> list[str]:
        """Reword a follow-up beside a gate that has its own call, to save a round trip."""
        if self._searches_first(state):
            return ["follow_up" if state["conversation"] else "retrieve"]
        return ["gate", "follow_up"] if state["conversation"] else ["gate"]

    def _after_follow_up(self, state: State) -> str:
        return "retrieve" if self._searches_first(state) else END

    def _after_gate(self, route: str, state: State) -> str:
        if route == "direct" and state.get("unless_graded"):
            return "retrieve"
        searched = "gate" in self.drafts and state["searches"]
        return "grade" if route == "retrieve" and searched else route


def _sharing(builder: Builder, role: str) -> set[str]:
    """The roles that share this one's joint calls, less those whose node the user has replaced."""
    joints = {
        name: getattr(each, "joint", None)
        for name, each in builder.roles.items()
        if _NODE_OF.get(name, name) not in (builder.replace or {})
    }
    return {name for name, joint in joints.items() if joint and joint is joints.get(role)}


def _is_joint(state: State) -> bool:
    allowed = Policy.model_validate(state["policy"]).joint_calls
    return allowed and not state.get("separately") and not state["options"]


def _drafts_jointly(state: State) -> bool:
    return _is_joint(state) and state["policy"]["drafts"] in ("auto", "pooled")


def _after_search(state: State) -> str:
    return "joint_draft" if _drafts_jointly(state) else "grade"


def _next_decision(state: State) -> str:
    return "grade" if state["route"] else "gate"


def _after_draft(state: State) -> list[str]:
    return ["joint_check"] if _is_joint(state) else _CHECKS
