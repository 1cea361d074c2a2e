"""The labels file: each answer that was shown, and whether a person marked it right or wrong.

    labels = LabelsFile("labels.jsonl")
    shown = labels.record(Answer.model_validate(graph.invoke({"question": "Is shipping free?"})))
    labels.mark(shown.id, right=True)
    print(labels.progress(max_error=0.1))

Rows are only ever added. The last row with an `id` holds, and the first also has the whole result.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from random import Random
from threading import RLock
from typing import Any, Literal
from uuid import uuid4

from filelock import FileLock
from langchain_core.runnables import Runnable
from pydantic import BaseModel, ConfigDict, Field, StrictBool

from selfrag_graph.base.filters import Filter
from selfrag_graph.base.passage import plain_json
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Answer, Status
from selfrag_graph.core.state import Json
from selfrag_graph.core.trace import has_stated_labels
from selfrag_graph.errors import InputError, StoreError, validating
from selfrag_graph.evaluation.questions import Question, is_mark
from selfrag_graph.evaluation.sample import MarkingProgress, Sample
from selfrag_graph.graphs.compiled import about, policy_of
from selfrag_graph.roles.messages import Message

__all__ = ["LabelsFile", "Mark", "MarkingProgress", "setup_of"]

_VERSION = 2
_ROW_START = b'{"version": 2, "id": '
_REQUIRED = (
    *("version", "id", "order", "question", "status"),
    *("answer", "confidence", "right", "setup"),
)


class Mark(BaseModel):
    """An answer that was shown, or an abstention. `right` is None until it is marked."""

    model_config = ConfigDict(frozen=True)

    version: Literal[2] = 2
    """Version 1 is a reviewer's label, which has a gold answer."""
    id: str
    order: int = Field(ge=1)
    """Its place in the order of asking. A number that is missing shows that a row was removed."""
    question: str
    history: list[Message] = Field(default_factory=list)
    status: Status
    answer: str
    confidence: float | None = Field(ge=0, le=1)
    right: StrictBool | None = None
    origin: Literal["page", "file"] = "page"
    model_written: bool = False
    """Whether a model wrote the question."""
    picked: bool = False
    """Whether it was chosen for how it turned out, as a complaint is. It then never certifies."""
    stated_labels: bool = False
    setup: Json
    """The graph, its models and prompts, the policy's settings, and the `filter`."""
    documents: list[str] | None = None
    """Where the documents that were served are kept."""
    result: Answer | None = Field(default=None, repr=False)
    """All that was shown, with its passages and trace."""

    @property
    def certifies(self) -> bool:
        """Whether a certificate covers it: abstentions and direct replies need no mark."""
        from_documents = self.status in ("supported", "partial") and self.confidence is not None
        return from_documents and not self.picked

    @property
    def asked(self) -> str:
        """Equal for a question that is asked again."""
        return _asked(self.question, self.history)

    @property
    def exchange(self) -> tuple[str, str]:
        """Equal for a question that gets the same answer again, in whatever conversation."""
        return _normalised(self.question), _normalised(self.answer)


class LabelsFile:
    """Threads and processes may share one. A call that has returned is on the disk.

    `documents` names the folders or the store that is served. A file with others' is refused.
    """

    def __init__(self, path: str | PathLike[str], documents: list[str] | None = None) -> None:
        self.path, self._documents = Path(path).expanduser(), documents
        self._marks: dict[str, Mark] = {}
        self._parsed = b""
        self._lock = RLock()
        try:
            if not self.path.exists():
                self.path.touch(0o600)
            self._refresh()
        except OSError as error:
            raise InputError(f"can't keep marks in {path}: {error.strerror}") from None

    def record(
        self,
        result: Answer,
        *,
        history: Sequence[Message | Mapping[str, Any]] | None = None,
        origin: Literal["page", "file"] = "page",
        model_written: bool = False,
        picked: bool = False,
    ) -> Mark:
        """Keep a result, unmarked. Record every one, or the rest aren't a fair sample."""
        if not result.trace or "policy" not in (begun := result.trace[0]):
            raise InputError("the result doesn't say what gave it: start with nodes.begin()")
        setup = _setup(begun.get("setup", {}), Policy(**begun["policy"]), begun.get("filter"))
        with self._writing(), validating("mark"):
            mark = Mark(
                id=uuid4().hex[:16],
                order=max((each.order for each in self._marks.values()), default=0) + 1,
                **result.model_dump(include={"question", "status", "answer", "confidence"}),
                history=[Message.model_validate(message) for message in history or []],
                origin=origin,
                model_written=model_written,
                picked=picked,
                stated_labels=has_stated_labels(result.trace),
                setup=setup,
                documents=self._documents,
                result=result,
            )
            self._append(mark.model_dump(mode="json"))
        return mark

    def mark(self, id: str, right: bool | None) -> Mark:
        """Mark an answer right or wrong, in place of any earlier mark. None takes the mark away."""
        if not isinstance(right, bool | None):
            raise InputError(f"a mark is true, false or null, not {right!r:.40}")
        with self._writing():
            mark = self.get(id).model_copy(update={"right": right})
            self._append(mark.model_dump(mode="json", exclude={"result"}))
        return mark

    def get(self, id: str) -> Mark:
        with self._lock:
            self._refresh()
            if id not in self._marks:
                raise InputError(f"{self.path} has no answer with the id {id!r:.40}")
            return self._marks[id]

    def marks(self) -> list[Mark]:
        """All that was recorded, in the order to mark it. Only those that `certifies` need one."""
        with self._lock:
            self._refresh()
            return sorted(self._marks.values(), key=lambda mark: mark.order)

    def unasked(self, questions: Iterable[Question], setup: Json | None = None) -> list[Question]:
        """Those of a file's questions that are yet to be recorded, in the order to ask them.

        The order is a fixed shuffle, since the top of a sorted file isn't a fair sample of it.
        """
        done = {m.asked for m in Sample(self.marks(), setup).same_setup if m.origin == "file"}
        distinct = {_asked(each.question, each.history or []): each for each in questions}
        order = list(distinct)
        Random(0).shuffle(order)
        return [distinct[asked] for asked in order if asked not in done]

    def progress(self, max_error: float, setup: Json | None = None) -> MarkingProgress:
        """How far the marks are from certifying. `setup` defaults to that of the last answer."""
        return Sample(self.marks(), setup).progress(max_error)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._lock, FileLock(f"{self.path.resolve()}.lock"):
                self._refresh()
                yield
        except OSError as error:
            raise StoreError(f"can't write to {self.path}: {error.strerror}") from None

    def _append(self, row: Json) -> None:
        with self.path.open("ab") as file:
            after_a_torn_row = file.tell() > len(self._parsed)
            file.write(b"\n" * after_a_torn_row + json.dumps(row).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def _refresh(self) -> None:
        """Parse what was added since the last call, or everything if the file was edited."""
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            raise StoreError(f"{self.path} was moved or deleted: put it back") from None
        if not data.startswith(self._parsed):
            self._marks, self._parsed = {}, b""
        first = self._parsed.count(b"\n") + 1
        for number, line in enumerate(data[len(self._parsed) :].split(b"\n"), first):
            if mark := _parse(line.strip(), f"{self.path}, line {number}"):
                if self._documents and mark.documents not in (None, self._documents):
                    raise InputError(
                        f"{self.path} has answers from {', '.join(mark.documents or [])}, not "
                        f"{', '.join(self._documents)}: give --labels another file"
                    )
                if mark.result is None and mark.id in self._marks:
                    mark = mark.model_copy(update={"result": self._marks[mark.id].result})
                self._marks[mark.id] = mark
        self._parsed = data[: data.rfind(b"\n") + 1]


def setup_of(
    graph: Runnable[Any, Any],
    policy: Policy | Mapping[str, Any] | None = None,
    filter: Filter | None = None,
) -> Json:
    """The set-up that a graph's answers will have, when called with this policy and filter."""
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
        return LabelsFile(source).marks() if holds_marks(source) else None
    if not (source and is_mark(source[0])):
        return None
    marks = [_validated(row, f"row {number}") for number, row in enumerate(source, 1)]
    latest = {mark.id: mark for mark in marks}
    return sorted(latest.values(), key=lambda mark: mark.order)


def _setup(graph: Json, policy: Policy, filter: Filter | None) -> Json:
    return plain_json(graph | policy.settings | {"filter": filter or None})


def _asked(question: str, history: Sequence[Message]) -> str:
    said = [*(message.content for message in history), question]
    return repr([_normalised(text) for text in said])


def _normalised(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip("?.! ")


def _parse(line: bytes, where: str) -> Mark | None:
    """None for a blank line, and for one that was cut short by a kill."""
    try:
        row = json.loads(line)
    except json.JSONDecodeError as error:
        # A slip in an edit, such as "right": False, has the row's closing brace after it.
        cut = error.msg.startswith("Unterminated") or "}" not in error.doc[error.pos :]
        if cut and line.startswith(_ROW_START[: len(line)]):
            return None
        raise InputError(
            f"{where} is not a mark, nor valid JSON: {error.msg} at character {error.colno}"
        ) from None
    except (ValueError, RecursionError):
        row = None
    return _validated(row, where)


def _validated(row: Any, where: str) -> Mark:
    version = row.get("version") if isinstance(row, Mapping) else None
    if isinstance(version, int) and version > _VERSION:
        raise InputError(f"{where} was written by a newer selfrag-graph: upgrade to read it")
    if version != _VERSION and not is_mark(row):
        raise InputError(f"{where} is not a mark: keep marks in a file of their own")
    faults = []
    if missing := [f'"{name}"' for name in _REQUIRED if name not in row]:
        faults.append(f"it lacks {', '.join(missing)}")
    if version != _VERSION:
        faults.append(f'"version" must be {_VERSION}')
    if faults:
        raise InputError(f"invalid mark in {where}: {'; '.join(faults)}")
    with validating(f"mark in {where}"):
        return Mark.model_validate(row)
