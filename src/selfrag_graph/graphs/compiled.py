"""A compiled graph, and what it can tell about how it was built."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from typing import Any, Self

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, StateSnapshot

from selfrag_graph.base.passage import Passage, plain_json
from selfrag_graph.core.context import Context, refuse_misplaced
from selfrag_graph.core.policy import Policy, is_policy
from selfrag_graph.core.state import Input, Json, Output, State
from selfrag_graph.display import diagram
from selfrag_graph.errors import InputError, validating
from selfrag_graph.retrievers.search import RetrieverLike, search_settings


class Graph(CompiledStateGraph[State, Context, Input, Output]):
    """LangGraph's own compiled graph, with the checks that must come before a thread is written.

    `invoke`, `batch` and their async forms all go through `stream` and `astream`.
    """

    retriever: RetrieverLike | None = None

    def stream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> Iterator[Any]:
        if thread := self._checked(input, config, options):
            input = _for_thread(input, self.get_state(thread))
        yield from super().stream(_storable(input), config, **options)

    async def astream(
        self, input: Any, config: RunnableConfig | None = None, **options: Any
    ) -> AsyncIterator[Any]:
        if thread := self._checked(input, config, options):
            input = _for_thread(input, await self.aget_state(thread))
        run: Any = super().astream(_storable(input), config, **options)
        async with aclosing(run) as chunks:
            async for chunk in chunks:
                yield chunk

    def copy(self, update: Json | None = None) -> Self:
        copied = super().copy(update)
        copied.retriever = self.retriever
        return copied

    def _checked(
        self, input: Any, config: RunnableConfig | None, options: Json
    ) -> RunnableConfig | None:
        """Check a call. Returns its thread, unless it has none or runs inside another graph."""
        refuse_misplaced(options, "call")
        given = merge_configs(self.config, ensure_config(config)).get("configurable", {})
        nested = given.get("checkpoint_ns")
        if isinstance(input, Mapping):
            self._check_keys(input, nested=bool(nested))
        if "thread_id" not in given or nested:
            return None
        if isinstance(self.checkpointer, BaseCheckpointSaver):
            return {"configurable": given}
        context = options.get("context")  # `begin` sees the thread's id, but no checkpointer
        override = context.get("policy") if isinstance(context, Mapping) else None
        if policy_of(self, override).review != "never":
            raise InputError("review waits for a person: build the graph with a checkpointer")
        return None

    def _check_keys(self, input: Mapping[str, Any], *, nested: bool) -> None:
        ours, own = (
            State.__annotations__.keys(),
            self.channels.keys() - State.__annotations__.keys(),
        )
        if nested:  # a parent's state may have a `review` or an insurance `policy` of its own
            refuse_misplaced(["policy"] if is_policy(input.get("policy")) else [], "input")
            return
        refuse_misplaced([key for key in input.keys() - own if input[key]], "input")
        taken = (input.keys() & ours) - {*Input.__annotations__, *Output.__annotations__}
        if taken and self.builder.state_schema is not State:
            raise InputError(
                f"the graph uses the key {min(taken)!r} itself: give yours another name"
            )

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, Any]:
        """Draw the graph in a notebook. LangGraph's own drawing would call a web service."""
        return {"text/plain": repr(self), "image/svg+xml": diagram(self)}


def about(graph: Runnable[Any, Any]) -> Json:
    """Its `setup`, `policy`, and the `jobs` that suit it. Empty for a graph wired by hand."""
    known = dict((getattr(graph, "config", None) or {}).get("metadata", {}).get("selfrag", {}))
    search = search_settings(getattr(graph, "retriever", None))
    return known | {"setup": known["setup"] | search} if known else {}


def policy_of(graph: Runnable[Any, Any], override: Policy | Mapping[str, Any] | None) -> Policy:
    """The graph's own policy, as a call's context would change it."""
    return Policy.model_validate(about(graph).get("policy", {})).overridden_by(override)


def _storable(input: Any) -> Any:
    """Make the caller's passages plain JSON. A checkpointer stores the input before any node."""
    if not (isinstance(input, dict) and isinstance(given := input.get("passages"), list)):
        return input
    with validating("input: passages"):
        read = [Passage.model_validate(plain_json(p) if isinstance(p, dict) else p) for p in given]
    return {**input, "passages": [passage.model_dump() for passage in read]}


def _for_thread(input: Any, saved: StateSnapshot) -> Any:
    """A new question mustn't replace an answer under review, or be taken for an old message."""
    update = input.update if isinstance(input, Command) else None
    asks = isinstance(input, Mapping) or (isinstance(update, Mapping) and "question" in update)
    if asks and any(task.name == "review" and task.interrupts for task in saved.tasks):
        raise InputError(
            "an answer on this thread awaits review, and a new question would take its place: "
            'resume with a decision, such as Command(resume="reject"), or use another thread'
        )
    return (
        {"messages": [], **input} if isinstance(input, Mapping) and "question" in input else input
    )
