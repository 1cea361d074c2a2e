"""What one server serves: a graph under a fixed filter and policy, and its labels file."""

import logging
from collections.abc import AsyncIterator
from functools import partial
from typing import Any, NamedTuple

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel
from starlette.concurrency import run_in_threadpool

from selfrag_graph.base.filters import restricts
from selfrag_graph.base.passage import digest
from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError, ModelError, StoreError, validating
from selfrag_graph.evaluation.documents import Documents
from selfrag_graph.evaluation.marks import LabelsFile, setup_of
from selfrag_graph.evaluation.sample import Sample
from selfrag_graph.graphs.compiled import policy_of

logger = logging.getLogger(__name__)


class Turn(NamedTuple):
    result: Answer
    history: list[Json]
    """The messages that came before its question."""


class Site:
    def __init__(self, graph: Runnable[Any, Any], context: Json, labels: LabelsFile) -> None:
        self.graph, self.context, self.labels = graph, context, labels
        self.policy = policy_of(graph, context.get("policy"))
        self.setup = setup_of(graph, context.get("policy"), context["filter"])
        if self.policy.require_filter and not restricts(context["filter"]):
            raise InputError("the policy requires a filter that excludes something: give --filter")
        self._documents = Documents(graph, context["filter"])
        self.has_corpus = self._documents.fingerprint is not None
        self.scope = digest(repr([labels.documents, self.setup["filter"]]))
        """Equal for servers that may show the same documents, and so share a conversation."""

    def standing(self) -> Json:
        """How the policy's certificate stands now. Empty if it has none."""
        proof, retriever = self.policy.certificate, getattr(self.graph, "retriever", None)
        return proof.standing(self.setup, retriever) if proof else {}

    def sample(self) -> Sample:
        return self.labels.sample(self.setup, self.documents())

    def documents(self) -> Documents:
        now = Documents(self.graph, self.setup["filter"])
        if now.fingerprint != self._documents.fingerprint:  # or else what it has checked holds
            self._documents = now
        return self._documents

    async def stream(self, input: Json, **marking: Any) -> AsyncIterator[Json | Turn]:
        """Yield the graph's events as they come, and last the turn, once the labels file has it.

        `marking` is for a question that is asked only to be marked, and goes to its record.
        """
        state: Any = None
        options: Json = {"context": self.context}
        if old := marking.get("replaces"):  # it stands in for one from before any later threshold
            floor = {"min_confidence": old.setup["min_confidence"], "certificate": None}
            options["context"] = self.context | {"policy": self.policy.replace(**floor)}
        documents = await run_in_threadpool(self.documents)
        if isinstance(self.graph, Pregel):
            run: Any = self.graph.astream(input, stream_mode=["custom", "values"], **options)
            async for mode, chunk in run:
                if mode == "values":
                    state = chunk
                elif isinstance(chunk, dict):
                    yield chunk
        else:
            state = await self.graph.ainvoke(input, **options)
        with validating("result from the graph"):
            result = Answer.model_validate(state)
        history = dict(state).get("conversation") or input.get("history") or []
        record = partial(self.labels.record, history=history, fingerprint=documents.fingerprint)
        try:
            # With these, a mark would say nothing of open questions about the documents.
            if not (input.get("passages") or input.get("choices")):
                await run_in_threadpool(record, result, **marking)
        except InputError as error:
            if marking:
                raise
            logger.warning("the answer can't be marked: %s", error)
        yield Turn(result, history)

    async def answer(self, input: Json, **marking: Any) -> Turn:
        [turn] = [event async for event in self.stream(input, **marking) if isinstance(event, Turn)]
        return turn


def explain(error: Exception) -> str:
    """Turn an error into a line for the page. One that isn't the asker's fault is logged too."""
    message = " ".join(str(error).split())
    if not isinstance(error, InputError | ModelError | StoreError):
        message = f"{type(error).__name__}: {message}"
    if not isinstance(error, InputError):
        logger.warning("%s", message)
    return message
