"""A compiled graph, and what it can tell about how it was built."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

from langchain_core.runnables import Runnable
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Context, Input, Json, Output, State
from selfrag_graph.display import diagram
from selfrag_graph.errors import InputError

__all__ = ["Builder", "Graph", "Plan", "about", "policy_of"]

Builder = StateGraph[State, Context, Input, Output]

# The policy bounds every loop. This only lifts the limit of 25 that a tool's call would inherit.
_RECURSION_LIMIT = 10_000
_JOBS_ON_A_SERVER = 8


class Graph(CompiledStateGraph[State, Context, Input, Output]):
    """LangGraph's own compiled graph, except that a notebook draws it without a web service."""

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        return {"text/plain": repr(self), "image/svg+xml": diagram(self)}


@dataclass(frozen=True)
class Plan:
    name: str
    roles: dict[str, Any]
    policy: Policy | None
    instructions: str | None
    domain: str | None = None
    replace: Mapping[str, Any] | None = None
    fallback: bool = False

    @property
    def setup(self) -> Json:
        """What a result depends on, besides the policy and the documents."""
        roles = {
            f"{name}_model": getattr(role, "identity", None)
            or getattr(role, "__name__", "a function")
            for name, role in self.roles.items()
        }
        texts = {"instructions": self.instructions, "domain": self.domain}
        parts = {"replaced": sorted(self.replace or {}), "fallback": self.fallback}
        return {"graph": self.name, **roles, **texts, **parts}

    def add(self, graph: Builder, nodes: Iterable[Runnable[Any, Any]]) -> None:
        for node in nodes:
            graph.add_node(node.get_name(), (self.replace or {}).get(node.get_name(), node))

    def compile(self, graph: Builder, checkpointer: Checkpointer) -> Graph:
        if unknown := (self.replace or {}).keys() - graph.nodes.keys():
            raise InputError(f"there is no node {min(unknown)!r}: use {', '.join(graph.nodes)}")
        made = graph.compile(checkpointer=checkpointer, name=self.name)
        made.__class__ = Graph
        remote = any(getattr(role, "remote", False) for role in self.roles.values())
        known = {
            "setup": self.setup,
            "policy": Policy.model_validate(self.policy or {}).model_dump(exclude_defaults=True),
            "jobs": _JOBS_ON_A_SERVER if remote else 1,
        }
        limited = made.with_config(recursion_limit=_RECURSION_LIMIT, metadata={"selfrag": known})
        return cast(Graph, limited)


def about(graph: Runnable[Any, Any]) -> Json:
    """Its `setup`, `policy`, and the `jobs` that suit it. Empty for a graph wired by hand."""
    return dict((getattr(graph, "config", None) or {}).get("metadata", {}).get("selfrag", {}))


def policy_of(graph: Runnable[Any, Any], override: Policy | Mapping[str, Any] | None) -> Policy:
    """The graph's own policy, as a call's context would change it."""
    return Policy.model_validate(about(graph).get("policy", {})).overridden_by(override)
