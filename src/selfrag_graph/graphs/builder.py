"""What the three graphs share: `begin`, the user's own nodes and keys, and compiling."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast, get_type_hints

from langchain_core.runnables import Runnable, chain
from langgraph.graph import END, START, StateGraph
from langgraph.types import Checkpointer, Command
from typing_extensions import TypedDict, is_typeddict

from selfrag_graph import nodes
from selfrag_graph.core.context import Context
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import Input, Output, State
from selfrag_graph.errors import InputError
from selfrag_graph.graphs.compiled import Graph
from selfrag_graph.nodes.finish import answer_in, refuse_unreviewed
from selfrag_graph.nodes.own import name_of
from selfrag_graph.retrievers.search import RetrieverLike, in_chunks

# The policy bounds every loop. This only lifts the limit of 25 that a tool's call would inherit.
_RECURSION_LIMIT = 10_000
_JOBS_ON_A_SERVER = 8


@dataclass
class Builder:
    """Collects a graph's nodes and edges. An edge leaves from the user's node after its source."""

    name: str
    retriever: RetrieverLike
    roles: dict[str, Any]
    policy: Policy | None
    instructions: str | None
    domain: str | None = None
    fallback: RetrieverLike | None = None
    replace: Mapping[str, Any] | None = None
    after: Mapping[str, Any] | None = None
    schema: Any = State

    def __post_init__(self) -> None:
        self.graph = StateGraph(self.schema, Context, **_with_own_keys(self.schema))
        if getattr(self.roles["writer"], "chunks", False):
            self.retriever = in_chunks(self.retriever)
        self.replaced, self.followed = self.replace or {}, self.after or {}
        self._last: dict[str, str] = {}
        models = {f"{name}_model": _identity(role) for name, role in self.roles.items()}
        texts = {"instructions": self.instructions, "domain": self.domain}
        changed = sorted([*self.replaced, *(f"after {name}" for name in self.followed)])
        wiring = {"replaced": changed, "fallback": self.fallback is not None}
        self.setup = {"graph": self.name, **models, **texts, **wiring}
        self.begin = nodes.begin(self.policy, setup=self.setup, retriever=self.retriever)

    def add(self, *added: Runnable[Any, Any]) -> None:
        """Add nodes under their names, or the user's in their place, and the user's after them."""
        for node in added:
            if (name := node.get_name()) in self.replaced:
                self._add_own(name, self.replaced[name])
            else:
                self.graph.add_node(name, node)
            self._last[name] = name
            if name in self.followed:
                own = name_of(self.followed[name])
                taken = not own.isidentifier() or own in {*nodes.__all__, *self.graph.nodes}
                self._last[name] = own = f"after_{name}" if taken else own
                self._add_own(own, self.followed[name])
                self.graph.add_edge(name, own)

    def edge(self, source: str, *targets: str) -> None:
        for target in targets:
            self.graph.add_edge(self._last[source], target)

    def branch(self, source: str, choose: Callable[[State], Any], ways: list[str]) -> None:
        self.graph.add_conditional_edges(self._last[source], choose, ways)

    def routes(self, *sources: str) -> None:
        for source in sources:
            nodes.add_routes(self.graph, source, after=self._last[source])

    def compile(self, checkpointer: Checkpointer) -> Graph:
        if unknown := {*self.replaced, *self.followed} - self._last.keys():
            raise InputError(f"there is no node {min(unknown)!r}: use {', '.join(self._last)}")
        self.graph.add_edge(START, "begin")
        self.edge("finish", END)
        self.edge("abstain", END)
        made = cast(Graph, self.graph.compile(checkpointer=checkpointer, name=self.name))
        made.__class__, made.retriever = Graph, self.retriever
        remote = any(getattr(role, "remote", False) for role in self.roles.values())
        known = {
            "setup": self.setup,
            "policy": Policy.model_validate(self.policy or {}).model_dump(exclude_defaults=True),
            "jobs": _JOBS_ON_A_SERVER if remote else 1,
        }
        return made.with_config(recursion_limit=_RECURSION_LIMIT, metadata={"selfrag": known})

    def _add_own(self, name: str, function: Any) -> None:
        self.graph.add_node(name, nodes.node(function, name), input_schema=self.schema)
        # Wrap it as LangGraph holds it, so that it still gets `runtime` and so on.
        own: Any = self.graph.nodes[name]
        if name == "review":
            own.runnable = {"state": lambda state: state, "returned": own.runnable} | _approving
        if name == "finish":
            own.runnable = _reviewed | own.runnable


def _with_own_keys(schema: Any) -> dict[str, Any]:
    """The input and the result, with the keys that the user's state adds."""
    if not (is_typeddict(schema) and schema.__annotations__.keys() >= State.__annotations__.keys()):
        raise InputError("state_schema must be a subclass of nodes.State")
    ends: dict[str, Any] = {"input_schema": Input, "output_schema": Output}
    if schema is State:
        return ends
    hints = get_type_hints(schema, include_extras=True)
    own = hints.keys() - State.__annotations__.keys()
    extended: Any = TypedDict
    return {
        name: extended(
            end.__name__, {k: hints[k] for k in [*end.__annotations__, *own]}, total=False
        )
        for name, end in ends.items()
    }


def _identity(role: Any) -> str:
    return str(getattr(role, "identity", None) or getattr(role, "__name__", "a function"))


@chain
def _approving(run: Any) -> Any:
    """A user's own review approves the answer by its route to `finish`."""
    state, returned = run["state"], run["returned"]
    update: Any = returned.update if isinstance(returned, Command) else returned
    if update["route"] == "finish" and not update.get("review"):
        answer = answer_in(state | update, Policy.model_validate(state["policy"]))
        update["review"] = {"decision": "approve", "proposed": answer["answer"]}
    return returned


def _reviewed(state: Any) -> Any:
    policy = Policy.model_validate(state["policy"])
    if not state.get("correction"):
        refuse_unreviewed(state, answer_in(state, policy), policy)
    return state
