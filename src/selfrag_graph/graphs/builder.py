"""What the three graphs share: `begin`, the user's replacements, checked routes and compiling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

from langchain_core.runnables import Runnable, RunnableParallel
from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer, Command

from selfrag_graph import nodes
from selfrag_graph.core.budget import charged
from selfrag_graph.core.context import Context
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Input, Output, State
from selfrag_graph.errors import InputError
from selfrag_graph.graphs.compiled import Graph
from selfrag_graph.nodes.finish import answer_in, refuse_unreviewed
from selfrag_graph.retrievers import RetrieverLike

# The policy bounds every loop. This only lifts the limit of 25 that a tool's call would inherit.
_RECURSION_LIMIT = 10_000
_JOBS_ON_A_SERVER = 8


@dataclass
class Builder:
    """Collects a graph's nodes and edges. Plain edges go straight on `graph`."""

    name: str
    retriever: RetrieverLike
    roles: dict[str, Any]
    policy: Policy | None
    instructions: str | None
    domain: str | None = None
    replace: Mapping[str, Any] | None = None
    fallback: RetrieverLike | None = None

    def __post_init__(self) -> None:
        self.graph = StateGraph(State, Context, input_schema=Input, output_schema=Output)
        self._replace = self.replace or {}
        models = {f"{name}_model": _identity(role) for name, role in self.roles.items()}
        texts = {"instructions": self.instructions, "domain": self.domain}
        wiring = {"replaced": sorted(self._replace), "fallback": self.fallback is not None}
        self.setup = {"graph": self.name, **models, **texts, **wiring}
        self.begin = nodes.begin(self.policy, setup=self.setup, retriever=self.retriever)

    def add(self, *added: Runnable[Any, Any]) -> None:
        """Add nodes under their names, or the user's in their place."""
        for node in added:
            self.graph.add_node(name := node.get_name(), self._replace.get(name, node))
            if name in self._replace:
                # Wrap it as LangGraph holds it, so that it still gets `runtime` and so on.
                own: Any = self.graph.nodes[name]
                own.runnable = own.runnable | _charge
                if name == "review":
                    own.runnable = RunnableParallel(state=_same, returned=own.runnable) | _approve
                if name == "finish":
                    own.runnable = _reviewed | own.runnable

    def route(
        self,
        source: str,
        ways: list[str],
        divert: Callable[[str, State], str] = lambda route, state: route,
        *,
        required: bool = True,
    ) -> None:
        """Add the edges that follow the `route` that a node returns, unless `divert` changes it.

        If one is `required`, a user's node that gives none is an error.
        """

        def follow(state: State) -> str:
            if (way := divert(state["route"] or "", state)) not in ways:
                raise InputError(f"{source} gave the route {way!r}: use {', '.join(ways)}")
            return way

        self.graph.add_conditional_edges(source, follow, ways)
        if required and source in self._replace:
            own: Any = self.graph.nodes[source]
            own.runnable = _without_route | own.runnable | partial(_require_route, source, ways)

    def compile(self, checkpointer: Checkpointer) -> Graph:
        if unknown := self._replace.keys() - self.graph.nodes.keys():
            names = ", ".join(self.graph.nodes)
            raise InputError(f"there is no node {min(unknown)!r}: use {names}")
        self.graph.add_edge(START, "begin").add_edge("finish", END).add_edge("abstain", END)
        made = cast(Graph, self.graph.compile(checkpointer=checkpointer, name=self.name))
        made.__class__, made.retriever = Graph, self.retriever
        remote = any(getattr(role, "remote", False) for role in self.roles.values())
        known = {
            "setup": self.setup,
            "policy": Policy.model_validate(self.policy or {}).model_dump(exclude_defaults=True),
            "jobs": _JOBS_ON_A_SERVER if remote else 1,
        }
        return made.with_config(recursion_limit=_RECURSION_LIMIT, metadata={"selfrag": known})


def _identity(role: Any) -> str:
    return str(getattr(role, "identity", None) or getattr(role, "__name__", "a function"))


def _charge(update: Any) -> Any:
    """Count the calls that a user's node reports in its entry of the trace."""
    reports = isinstance(update, dict) and update.get("trace")
    return {"budget": charged(reports), **update} if reports else update


def _same(state: Any) -> Any:
    return state


def _approve(run: Any) -> Any:
    """A user's own review approves the answer by its route to `finish`."""
    state, returned = run["state"], run["returned"]
    update = returned.update if isinstance(returned, Command) else returned
    if isinstance(update, dict) and update.get("route") == "finish" and not update.get("review"):
        answer = answer_in(state | update, Policy.model_validate(state["policy"]))
        update["review"] = {"decision": "approve", "proposed": answer["answer"]}
    return returned


def _reviewed(state: State) -> State:
    policy = Policy.model_validate(state["policy"])
    if not state.get("correction"):
        refuse_unreviewed(state, answer_in(state, policy), policy)
    return state


def _without_route(state: Any) -> Any:
    """Hide the last route, or a node that returns the whole state would give it as its own."""
    return {**state, "route": None} if isinstance(state, dict) else state


def _require_route(source: str, ways: list[str], returned: Any) -> Any:
    update = returned.update if isinstance(returned, Command) else returned
    if not (isinstance(update, Mapping) and update.get("route")):
        raise InputError(f"{source} gave no route: use {', '.join(ways)}")
    return returned
