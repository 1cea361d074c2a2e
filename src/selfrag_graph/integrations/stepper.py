"""Go through a question node by node, on LangGraph's own interrupts and checkpoints."""

from copy import copy
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.types import Command

from selfrag_graph.base.passage import Grade
from selfrag_graph.core.context import policy_in
from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.display import diagram
from selfrag_graph.errors import InputError

_THREAD: RunnableConfig = {"configurable": {"thread_id": "stepper"}}
_RELEVANCE = {"relevant": 1.0, "partial": 0.5, "irrelevant": 0.0}


class Stepper:
    """Run one question a node at a time: `Stepper(graph, "When do you open?").until("draft")`.

    It starts just after `begin`. The graph and its checkpointer are not changed. `overrule`, `edit`
    and `reweigh` go back to the first node that they affect, and return the stepper, as `set` does.
    """

    def __init__(
        self, graph: Pregel[Any, Any, Any, Any], input: str | Json, *, context: Json | None = None
    ) -> None:
        self._graph, self._at = graph.copy({"checkpointer": InMemorySaver()}), _THREAD
        self._back_at: str | None = None
        asked = {"question": input} if isinstance(input, str) else input
        self._go(asked, interrupt_after="*", context=context)

    @property
    def state(self) -> Json:
        """The graph's state at this step, as JSON."""
        return dict(self._graph.get_state(self._at).values)

    @property
    def next(self) -> tuple[str, ...]:
        """The nodes that the next step runs. Empty once the question has ended."""
        return self._graph.get_state(self._at).next

    def step(self) -> list[Json]:
        """Run the next nodes. Returns their entries in the trace."""
        before = len(self.state["trace"])
        self._go(None, interrupt_after="*")
        return list(self.state["trace"][before:])

    def until(self, node: str) -> Self:
        """Go on until that node has run, or to the end."""
        if node not in self._graph.nodes:
            names = ", ".join([*self._graph.nodes][1:])
            raise InputError(f"there is no node {node!r}: use {names}")
        return self._go(None, interrupt_after=[node])

    def finish(self, review: Any = None) -> Answer:
        """Go on to the end. `review` is the decision, should the policy ask for one."""
        if self._go(None).next and review is None:
            raise InputError('the answer awaits review: give a decision, as in finish("approve")')
        if self.next and self._go(Command(resume=review)).next:
            raise InputError(self._graph.get_state(_THREAD).interrupts[0].value["error"])
        return Answer.model_validate(self.state)

    def branch(self) -> Self:
        """Copy the stepper, to try a change without affecting this one."""
        return copy(self)

    def overrule(self, passage: int | str, grade: Grade) -> Self:
        """Regrade a passage, by its place in `evidence` or its document's id. Drafting restarts."""
        if grade not in _RELEVANCE:
            raise InputError(f"unknown grade {grade!r}: use {', '.join(_RELEVANCE)}")
        held = self.state["evidence"]
        meant = [at for at, each in enumerate(held) if passage in (at, each["id"])]
        if not meant or any(each["relevance"] is None for each in held):
            raise InputError(f"no passage {passage!r} has been graded: see state['evidence']")
        for at in meant:
            held[at] |= {"grade": grade, "relevance": _RELEVANCE[grade]}
        return self._change("grade", evidence=held, candidates=[], beam=[], second_chance=False)

    def edit(self, candidate: int, text: str) -> Self:
        """Replace the text of a draft, by its place in `candidates`. It is checked afresh."""
        drafts = self.state["candidates"]
        if not 0 <= candidate < len(drafts):
            raise InputError(f"there is no draft {candidate}: {len(drafts)} have been written")
        drafts[candidate] |= {"text": text, "cites": {}, "finished": True}
        return self._change("draft", candidates=drafts)

    def reweigh(self, **fields: Any) -> Self:
        """Change fields of the policy. Drafts that were compared are compared again."""
        policy = policy_in(self.state).replace(**fields)
        path = [entry["node"] for entry in self.state["trace"]]
        compared = "select" in path and path[-1] in ("support", "select", "finish", "abstain")
        return self._change("utility" if compared else path[-1], policy=policy.model_dump())

    def set(self, **values: Any) -> Self:
        """Change any keys of the state, such as `query` or your own, before the next step."""
        if unknown := values.keys() - self._graph.stream_channels_list:
            raise InputError(f"the state has no key {min(unknown)!r}: add it with state_schema=")
        if "policy" in values:
            values["policy"] = policy_in(self.state).overridden_by(values["policy"]).model_dump()
        ran = [entry["node"] for entry in self.state["trace"] if entry["node"] in self._graph.nodes]
        self._at = self._graph.update_state(self._at, values, as_node=self._back_at or ran[-1])
        return self

    def _change(self, after: str, **values: Any) -> Self:
        """Update the state as if the node `after` had just run, and undo any later decision."""
        undecided = {
            "chosen": None,
            "reason": None,
            "confidence": None,
            "review": None,
            "correction": None,
        }
        redone = undecided if after in ("grade", "draft", "utility") else {}
        self._at = self._graph.update_state(self._at, values | redone, as_node=after)
        self._back_at = after
        return self

    def _go(self, input: Any, **options: Any) -> Self:
        if input is not None or self.next:
            self._graph.invoke(input, self._at, **options)
            self._at, self._back_at = self._graph.get_state(_THREAD).config, None
        return self

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "image/svg+xml": diagram(self._graph, self.next)}

    def __repr__(self) -> str:
        return f"<Stepper {'before ' + ' and '.join(self.next) if self.next else 'at the end'}>"
