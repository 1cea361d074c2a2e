"""The labels file: each answer that was shown, and whether a person marked it right or wrong.

    labels = LabelsFile("labels.jsonl")
    shown = labels.record(Answer.model_validate(graph.invoke({"question": "Is shipping free?"})))
    labels.mark(shown.id, right=True)

Rows are only ever added. The last row with an `id` holds, and the first also has the whole result.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from random import Random
from typing import Any, Literal
from uuid import uuid4

from langchain_core.runnables import Runnable

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.log import Log
from selfrag_graph.base.passage import plain_json
from selfrag_graph.core.fingerprint import Fingerprint
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.core.trace import has_stated_labels
from selfrag_graph.errors import InputError, validating
from selfrag_graph.evaluation.documents import Documents
from selfrag_graph.evaluation.mark_rows import IN_THE_FIRST_ROW, Mark, asked_as, latest, parse_mark
from selfrag_graph.evaluation.questions import Question, is_mark
from selfrag_graph.evaluation.sample import Sample
from selfrag_graph.graphs.compiled import about, policy_of
from selfrag_graph.roles.messages import Message

__all__ = ["LabelsFile", "Mark", "setup_of"]


class LabelsFile:
    """Threads and processes may share one. A call that has returned is on the disk.

    `documents` names the folders or the store that is served. A file with others' is refused.
    """

    def __init__(self, path: str | PathLike[str], documents: list[str] | None = None) -> None:
        self.path, self.documents = Path(path).expanduser(), documents
        self.log = Log(path, "a mark", self._parse)

    def record(
        self,
        result: Answer,
        *,
        history: Sequence[Message | Mapping[str, Any]] | None = None,
        origin: Literal["page", "file", "gap"] = "page",
        model_written: bool = False,
        picked: bool = False,
        fingerprint: Fingerprint | None = None,
        replaces: Mark | None = None,
    ) -> Mark:
        """Keep a result, unmarked. Record every one, or the rest aren't a fair sample.

        One that `replaces` an outdated answer takes its place in the order. It gets the mark of an
        earlier answer in that place that said the same, from the same evidence.
        """
        if not result.trace or "policy" not in (begun := result.trace[0]):
            raise InputError("the result doesn't say what gave it: start with nodes.begin()")
        setup = _setup(begun.get("setup", {}), Policy(**begun["policy"]), begun.get("filter"))
        with self.log.writing(), validating("mark"):
            rows = self.log.rows()
            mark = Mark(
                version=2,
                id=uuid4().hex[:16],
                order=replaces.order if replaces else max((m.order for m in rows), default=0) + 1,
                **result.model_dump(include={"question", "status", "answer", "confidence"}),
                history=[Message.model_validate(message) for message in history or []],
                right=None,
                origin=origin,
                model_written=model_written,
                picked=picked,
                stated_labels=has_stated_labels(result.trace),
                setup=setup,
                documents=self.documents,
                replaces=replaces.id if replaces else None,
                fingerprint=fingerprint,
                result=result,
            )
            if rival := replaces and [m for m in rows if m.replaces == replaces.id]:
                return self.get(rival[0].id)  # another server has asked it again already
            if same := [m for m in rows if m.order == mark.order and _shown(m) == _shown(mark)]:
                mark = mark.model_copy(update={"right": self.get(same[-1].id).right})
            self.log.append(mark.model_dump(mode="json"))
        return mark

    def mark(self, id: str, right: bool | None) -> Mark:
        """Mark an answer right or wrong, in place of any earlier mark. None takes the mark away."""
        if not isinstance(right, bool | None):
            raise InputError(f"a mark is true, false or null, not {right!r:.40}")
        with self.log.writing():
            mark = self.get(id).model_copy(update={"right": right})
            self.log.append(mark.model_dump(mode="json", exclude=IN_THE_FIRST_ROW))
        return mark

    def get(self, id: str) -> Mark:
        if found := latest(row for row in self.log.rows() if row.id == id):
            return found[0]
        raise InputError(f"{self.path} has no answer with the id {id!r:.40}")

    def marks(self) -> list[Mark]:
        """All that was recorded, in the order to mark it. Only those that `certifies` need one."""
        return sorted(latest(self.log.rows()), key=lambda mark: mark.order)

    def unasked(self, questions: Iterable[Question], setup: Json | None = None) -> list[Question]:
        """Those of a file's questions that are yet to be recorded, in the order to ask them.

        The order is a fixed shuffle, since the top of a sorted file isn't a fair sample of it.
        """
        done = {m.asked for m in self.sample(setup).same_setup if m.origin == "file"}
        distinct = {asked_as(each.question, each.history or []): each for each in questions}
        order = list(distinct)
        Random(0).shuffle(order)
        return [distinct[asked] for asked in order if asked not in done]

    def sample(self, setup: Json | None = None, documents: Documents | None = None) -> Sample:
        """The marks that may certify. `setup` defaults to that of the last answer."""
        return Sample(latest(self.log.rows()), setup, documents)

    def _parse(self, row: Json, where: str) -> Mark:
        mark = parse_mark(row, where)
        if self.documents and mark.documents not in (None, self.documents):
            raise InputError(
                f"{self.path} has answers from {', '.join(mark.documents or [])}, not "
                f"{', '.join(self.documents)}: give --labels another file"
            )
        return mark


def setup_of(
    graph: Runnable[Any, Any],
    policy: Policy | Mapping[str, Any] | None = None,
    filter: Filter | None = None,
) -> Json:
    """The configuration that a graph's answers will have under this policy and filter."""
    return _setup(about(graph).get("setup", {}), policy_of(graph, policy), filter)


def holds_marks(path: str | PathLike[str]) -> bool:
    """Tell a labels file of marks from a file of questions, by its first row."""
    if not (file := Path(path).expanduser()).is_file():
        return False
    with suppress(OSError), file.open("rb") as lines:
        for line in lines:
            with suppress(ValueError, RecursionError):
                return is_mark(json.loads(line))
    return False


def marks_in(source: str | PathLike[str] | Sequence[Mapping[str, Any]]) -> list[Mark] | None:
    """Read a labels file or its rows. None if it holds questions."""
    if isinstance(source, str | PathLike):
        return latest(LabelsFile(source).log.rows()) if holds_marks(source) else None
    if not (source and is_mark(source[0])):
        return None
    return latest(parse_mark(row, f"row {number}") for number, row in enumerate(source, 1))


def _shown(mark: Mark) -> tuple[object, ...]:
    return mark.status, mark.answer, [(p.heading, p.text) for p in mark.evidence]


def _setup(graph: Json, policy: Policy, filter: Filter | None) -> Json:
    return plain_json(graph | policy.settings | {"filter": filter or None})
