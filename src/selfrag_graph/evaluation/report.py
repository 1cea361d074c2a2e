"""Run a graph on labelled questions, and report how often it is right."""

import logging
from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal

from langchain_core.runnables import Runnable
from pydantic import BaseModel, Field

from selfrag_graph.base.filters import Filter
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Answer
from selfrag_graph.display import render
from selfrag_graph.evaluation.blame import step_at_fault
from selfrag_graph.evaluation.cases import Case, Progress, Runner
from selfrag_graph.evaluation.figures import Figures, Prices
from selfrag_graph.evaluation.grading import MAX_WORDS, Grader, GraderLike
from selfrag_graph.evaluation.journal import Journal
from selfrag_graph.evaluation.questions import Questions, read_questions
from selfrag_graph.graphs.compiled import policy_of

logger = logging.getLogger(__name__)

_NAMES = {"selfrag": "Self-RAG", "plain": "plain RAG", "plain_may_decline": "plain, may decline"}
_MAX_SHOWN = 200


class Failure(BaseModel):
    """A wrong answer, or an abstention on a question that has one."""

    kind: Literal["wrong", "lost"]
    step: str
    """The step at fault."""
    answers: list[str] | None
    result: Answer


class Report(BaseModel):
    version: Literal[1] = 1
    questions: int
    answerable: int
    graphs: dict[str, Figures]
    """Keyed by `selfrag`, and if a baseline ran, `plain` and `plain_may_decline`."""
    failures: list[Failure] = Field(repr=False)
    """Self-RAG's failures. The baselines' are not kept."""

    def table(self) -> list[list[str]]:
        """Lay out the figures with a column for each graph. The first row has the graphs' names."""
        columns = [figures.rows() for figures in self.graphs.values()]
        rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
        return [["", *(_NAMES[name] for name in self.graphs)], *rows]

    def html(self) -> str:
        """Render one page that needs no other file and no network."""
        return render("page.html", report=self, names=_NAMES, shown=_MAX_SHOWN)

    def _repr_html_(self) -> str:
        return render("report.html", report=self, names=_NAMES, shown=_MAX_SHOWN // 10)


def evaluate(
    graph: Runnable[Any, Any],
    questions: Questions,
    *,
    baseline: Runnable[Any, Any] | None = None,
    policy: Policy | Mapping[str, Any] | None = None,
    filter: Filter | None = None,
    grader: GraderLike | None = None,
    max_words: int = MAX_WORDS,
    prices: Prices | None = None,
    results: str | PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Answer labelled questions, and report how that went.

    Args:
        graph: The graph to measure.
        questions: A file, or rows with `question` and `answers`.
        baseline: From `build_plain_graph`. It runs with and without the offer to decline.
        policy: Fields that override the graph's own, as a dict or a `Policy`.
        filter: For every question.
        grader: A model or a function of `(row, answer)`, in place of looking for a gold answer.
        max_words: Without a grader, a longer answer is wrong.
        prices: By role, or `*` for all: the price of a million tokens in, and of a million out.
        results: A file that keeps each answer. A second run reuses those that still apply.
        jobs: Questions at a time. By default 8 where a model is on a server, and otherwise 1.
        progress: Called with the number of answers done and the total.
    """
    asked, journal = read_questions(questions), Journal(results)
    grading = Grader(grader, max_words, journal)
    grading.admit(asked)
    own = policy_of(graph, policy)
    runs = {"selfrag": (graph, own)}
    if baseline is not None:
        for name, offer in [("plain", False), ("plain_may_decline", True)]:
            runs[name] = baseline, Policy(top_k=own.top_k, plain_may_decline=offer)

    runner = Runner(grading, journal, filter, jobs, progress, total=len(asked) * len(runs))
    # One graph after another, so that none is sped up by what local models cached for the last.
    cases = {name: runner.run(*run, asked) for name, run in runs.items()}
    gold = {id for question in asked for id in question.gold}
    seen = [passage.id for case in cases["selfrag"] for passage in case.result.passages]
    if gold and seen and gold.isdisjoint(seen):
        logger.warning("no passage had a gold id, such as %r: ids look like %r", min(gold), seen[0])
    return Report(
        questions=len(asked),
        answerable=sum(question.answerable for question in asked),
        graphs={name: Figures.of(its, prices) for name, its in cases.items()},
        failures=[_failure(c, step) for c in cases["selfrag"] if (step := step_at_fault(c))],
    )


def _failure(case: Case, step: str) -> Failure:
    kind: Literal["wrong", "lost"] = "wrong" if case.outcome == "wrong" else "lost"
    return Failure(kind=kind, step=step, answers=case.question.answers, result=case.result)
