"""Run a graph on questions, and report how often it is right, or what needs no labels."""

import logging
from collections.abc import Mapping
from os import PathLike
from typing import Any, Literal, cast

from pydantic import BaseModel, Field

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.jobs import Progress
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Answer
from selfrag_graph.display import render
from selfrag_graph.errors import InputError
from selfrag_graph.evaluation.blame import step_at_fault
from selfrag_graph.evaluation.cases import Case, Runner
from selfrag_graph.evaluation.documents import Documents
from selfrag_graph.evaluation.figures import Figures, Prices
from selfrag_graph.evaluation.gaps import Gap, gaps_in
from selfrag_graph.evaluation.grading import MAX_WORDS, Grader, GraderLike
from selfrag_graph.evaluation.journal import Journal
from selfrag_graph.evaluation.questions import Questions, lack_labels, read_questions
from selfrag_graph.evaluation.systems import System, is_graph, name_of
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
    """What `evaluate` measured. `report.graphs["selfrag"].wrong` is the share answered wrongly."""

    version: Literal[1] = 1
    questions: int
    answerable: int
    graphs: dict[str, Figures]
    """Keyed by `selfrag`, and if a baseline ran, `plain` and `plain_may_decline`, or `baseline`."""
    failures: list[Failure] = Field(repr=False)
    """Self-RAG's failures. The baselines' are not kept."""
    labelled: bool = True
    """False when no question had `answers`, so that nothing was graded."""
    model_written: int = 0
    """How many of the questions a model wrote."""
    gaps: list[Gap] = Field(default_factory=list, repr=False)
    """Without labels: the questions that went unanswered, by subject."""
    names: dict[str, str] = Field(default_factory=dict)
    """The names of the systems that aren't this package's graphs, by their key in `graphs`."""

    def summary(self) -> str:
        """Say what the questions were, in a sentence or two."""
        text = f"{self.questions} questions, {self.answerable} answerable; 95% intervals."
        if not self.labelled:
            text = (
                f'{self.questions} questions with no "answers", so none is graded; 95% intervals.'
            )
        if self.model_written:
            text += f" {self.model_written} are model-written, and real users' may fare otherwise."
        return text

    def table(self) -> list[list[str]]:
        """Lay out the figures with a column for each graph. The first row has the graphs' names."""
        columns = [figures.rows() for figures in self.graphs.values()]
        labels = max(columns, key=len)
        rows = [[name, *(column.get(name, "–") for column in columns)] for name in labels]
        return [["", *((_NAMES | self.names)[name] for name in self.graphs)], *rows]

    def html(self) -> str:
        """Render one page that needs no other file and no network."""
        return render("page.html", report=self, names=_NAMES | self.names, shown=_MAX_SHOWN)

    def _repr_html_(self) -> str:
        names = _NAMES | self.names
        return render("report.html", report=self, names=names, shown=_MAX_SHOWN // 10)


def evaluate(
    graph: System,
    questions: Questions,
    *,
    baseline: System | None = None,
    policy: Policy | Mapping[str, Any] | None = None,
    filter: Filter | None = None,
    grader: GraderLike | None = None,
    max_words: int = MAX_WORDS,
    prices: Prices | None = None,
    results: str | PathLike[str] | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Report:
    """Answer the questions, and report how that went.

    Args:
        graph: The graph to measure, or any function or runnable from a question to text.
        questions: A file, or rows with `question` and `answers`. If none has `answers`, the
            report has only what needs no labels.
        baseline: From `build_plain_graph`, which runs with and without the offer to decline. Or a
            function or runnable from a question to text, which returns None to abstain.
        policy: Fields that override the graph's own, as a dict or a `Policy`.
        filter: For every question. A row's own `filter` narrows it.
        grader: A model or a function of `(row, answer)`, in place of looking for a gold answer.
        max_words: Without a grader, a longer answer is wrong. A list counts as its longest item.
        prices: By role, or `*` for all: the price of a million tokens in, and of a million out.
        results: A file that keeps each answer. A second run reuses those that still apply.
        jobs: Questions at a time. By default 8 where a model is on a server, and otherwise 1.
        progress: Called with the number of answers done and the total.
    """
    asked, journal = read_questions(questions), Journal(results)
    grading = Grader(grader, max_words, journal)
    if labelled := grader is not None or not lack_labels(asked):
        grading.admit(asked)
    own = policy_of(cast(Any, graph), policy)
    # A system that takes a question's text has no policy.
    runs: dict[str, tuple[Any, Policy | None]] = {
        "selfrag": (graph, own if is_graph(graph) else None)
    }
    if baseline is not None and is_graph(baseline):
        for name, offer in [("plain", False), ("plain_may_decline", True)]:
            runs[name] = baseline, Policy(top_k=own.top_k, plain_may_decline=offer)
    elif baseline is not None:
        runs["baseline"] = baseline, None
    filtered = filter or any(question.filter for question in asked)
    if (policy or filtered) and not any(its for _, its in runs.values()):
        raise InputError(f"{name_of(graph)} takes only a question, so no policy or filter applies")

    total = len(asked) * len(runs)
    runner = Runner(grading if labelled else None, journal, filter, jobs, progress, total)
    # One graph after another, so that none is sped up by what local models cached for the last.
    cases = {
        name: runner.run(system, its, asked) if its else runner.run_system(system, name, asked)
        for name, (system, its) in runs.items()
    }
    _check_gold(cases["selfrag"], documents := Documents(graph, None))
    graded = cases["selfrag"] if labelled else []
    return Report(
        questions=len(asked),
        answerable=sum(case.question.answerable for case in graded),
        graphs={name: Figures.of(its, prices, labelled) for name, its in cases.items()},
        failures=[_failure(case, step) for case in graded if (step := step_at_fault(case))],
        labelled=labelled,
        model_written=sum(bool(question.model_written) for question in asked),
        gaps=[] if labelled else gaps_in((c.result for c in cases["selfrag"]), documents.embed),
        names={name: name_of(system) for name, (system, its) in runs.items() if not its},
    )


def _check_gold(cases: list[Case], documents: Documents) -> None:
    """Gold ids that name no document would make every search a miss, so they go unused."""
    gold = {id for case in cases for id in case.question.gold}
    seen = [passage.id for case in cases for passage in case.result.passages]
    if gold and seen and gold.isdisjoint(seen):
        logger.warning("no passage had a gold id, such as %r: ids look like %r", min(gold), seen[0])
        if documents.fingerprint and gold.isdisjoint(documents.ids()):
            for case in cases:
                case.question.gold = []


def _failure(case: Case, step: str) -> Failure:
    kind: Literal["wrong", "lost"] = "wrong" if case.outcome == "wrong" else "lost"
    return Failure(kind=kind, step=step, answers=case.question.answers, result=case.result)
