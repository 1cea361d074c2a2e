"""Put the questions to a graph, and grade what comes back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from selfrag_graph import migrations
from selfrag_graph.base.filters import Filter
from selfrag_graph.base.jobs import Progress, run_jobs
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError, ModelError, validating
from selfrag_graph.evaluation.documents import Documents
from selfrag_graph.evaluation.grading import Grader
from selfrag_graph.evaluation.journal import Journal
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.evaluation.systems import System, answer_of, name_of
from selfrag_graph.graphs.compiled import about


@dataclass(frozen=True)
class Case:
    question: Question
    result: Answer
    outcome: Literal["right", "wrong", "abstained", "ungraded"]
    drafts: list[Json]
    """Each draft from passages, as `select` saw it, and whether it is `right`."""


@dataclass(frozen=True)
class Runner:
    grader: Grader | None
    """None where there are no labels."""
    journal: Journal
    filter: Filter | None
    jobs: int | None
    progress: Progress | None
    total: int
    """The number of answers in all runs together."""
    _done: Iterator[int] = field(default_factory=lambda: count(1))

    def run(self, graph: Runnable[Any, Any], policy: Policy, asked: list[Question]) -> list[Case]:
        """No review and no thread: each question stands alone, and nothing is left behind."""
        known = about(graph)
        alone: Any = graph.copy({"checkpointer": None}) if isinstance(graph, Pregel) else graph
        unreviewed = policy.replace(review="never").model_dump()
        # Without its version it is no saved policy, and so can lift the graph's guards.
        named = {k: v for k, v in unreviewed.items() if k != "version"}
        documents = Documents(graph, self.filter)
        digest = documents.fingerprint and documents.fingerprint.digest

        def is_stale(saved: Json) -> bool:
            if digest and saved.get("documents"):
                return bool(saved["documents"] != digest)
            return documents.lack(Answer.model_validate(saved).passages)

        def answer(question: Question) -> Json:
            input, filter = question.input(policy.top_k), question.narrowed(self.filter)
            context = {"policy": named, "filter": filter}

            def invoke() -> Json:
                with validating("result from the graph"):
                    result = Answer.model_validate(alone.invoke(input, context=context))
                _check_run(result, unreviewed)
                return result.model_dump(mode="json") | {"documents": digest}

            asked_with = [*migrations.results_key(known.get("setup"), unreviewed, filter), input]
            return dict(self.journal.once(asked_with, invoke, is_stale))

        return self._cases(answer, asked, self.jobs or known.get("jobs", 1))

    def run_system(self, system: System, column: str, asked: list[Question]) -> list[Case]:
        """The same for a system that takes a question's text. `column` tells two of them apart."""

        def answer(question: Question) -> Json:
            about = [column, name_of(system), question.question]
            return dict(
                self.journal.once(about, lambda: answer_of(system, question.question).model_dump())
            )

        return self._cases(answer, asked, self.jobs or 1)

    def _cases(
        self, answer: Callable[[Question], Json], asked: list[Question], jobs: int
    ) -> list[Case]:
        def case(question: Question) -> Case:
            graded = self._graded(question, Answer.model_validate(answer(question)))
            if self.progress:
                self.progress(next(self._done), self.total)
            return graded

        return list(run_jobs(case, asked, jobs))

    def _graded(self, question: Question, result: Answer) -> Case:
        if self.grader is None:
            abstained = result.status == "abstained"
            return Case(question, result, "abstained" if abstained else "ungraded", [])
        seen = [draft for entry in result.trace for draft in entry.get("candidates", [])]
        distinct = {draft["text"]: draft for draft in seen if not draft["direct"]}
        drafts = [
            d | {"right": self.grader.is_right(question, text)} for text, d in distinct.items()
        ]
        if result.status == "abstained":
            return Case(question, result, "abstained", drafts)
        if question.retrieve is False:
            right = result.status == "direct" or not result.trace  # no search can be seen
        else:
            right = self.grader.is_right(question, result.answer)
        return Case(question, result, "right" if right else "wrong", drafts)


def _check_run(result: Answer, policy: Any) -> None:
    """Refuse to score a run in which a call failed, or which ran under another policy."""
    for entry in result.trace:
        if entry.get("faults"):
            raise ModelError(entry["faults"][0])
    if not result.trace or result.trace[0].get("policy") != policy:
        raise InputError(
            "the graph ignores a call's policy and filter: start it with nodes.begin()"
        )
