"""A row of the labels file: an answer that was shown, and its mark."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.fingerprint import Fingerprint
from selfrag_graph.core.result import Answer, Status
from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError, validating
from selfrag_graph.evaluation.questions import is_mark
from selfrag_graph.roles.messages import Message

IN_THE_FIRST_ROW = {"result", "fingerprint"}
"""The large fields, which an answer's later rows leave out."""

_VERSION = 2


class Mark(BaseModel):
    """An answer that was shown, or an abstention. `right` is None until it is marked."""

    model_config = ConfigDict(frozen=True)

    version: Literal[2]
    """Version 1 is a reviewer's label, which has a gold answer."""
    id: str
    order: int = Field(ge=1)
    """Its place in the order of asking. A number that is missing shows that a row was removed."""
    question: str
    history: list[Message] = Field(default_factory=list)
    status: Status
    answer: str
    confidence: float | None = Field(ge=0, le=1)
    right: StrictBool | None
    origin: Literal["page", "file", "gap"] = "page"
    """`gap` is an unanswered question that was tried again, once the documents had changed."""
    model_written: bool = False
    """Whether a model wrote the question."""
    picked: bool = False
    """Whether it was chosen for how it turned out, as a complaint is. It then never certifies."""
    stated_labels: bool = False
    setup: Json
    """The graph, its models and prompts, the policy's settings, and the `filter`."""
    documents: list[str] | None = None
    """Where the documents that were served are kept."""
    replaces: str | None = None
    """The `id` of an earlier answer to this question, from documents that have since changed."""
    fingerprint: Fingerprint | None = Field(default=None, repr=False)
    """The text that they then held."""
    result: Answer | None = Field(default=None, repr=False)
    """All that was shown, with its passages and trace."""

    @property
    def certifies(self) -> bool:
        """Whether a certificate covers it: abstentions and direct replies need no mark."""
        from_documents = self.status in ("supported", "partial") and self.confidence is not None
        return from_documents and not self.picked

    @property
    def evidence(self) -> list[Passage]:
        """The passages that the answer cites."""
        if not self.result:
            return []
        quotes = self.result.citations
        held = self.result.passages
        return [p for p in held if any(q.id == p.id and q.quote in p.text for q in quotes)]

    @property
    def asked(self) -> str:
        """Equal for a question that is asked again."""
        return asked_as(self.question, self.history)

    @property
    def exchange(self) -> tuple[str, str]:
        """Equal for a question that gets the same answer again, in whatever conversation."""
        return _normalised(self.question), _normalised(self.answer)


def parse_mark(row: Any, where: str) -> Mark:
    version = row.get("version") if isinstance(row, Mapping) else None
    if isinstance(version, int) and version > _VERSION:
        raise InputError(f"{where} was written by a newer selfrag-graph: upgrade to read it")
    if version != _VERSION and not is_mark(row):
        raise InputError(f"{where} is not a mark: keep marks in a file of their own")
    with validating(f"mark in {where}"):
        return Mark.model_validate(row)


def latest(rows: Iterable[Mark]) -> list[Mark]:
    """Each answer's last row, in the order of recording, without the answers that were replaced."""
    marks: dict[str, Mark] = {}
    for row in rows:
        if row.result is None and (first := marks.get(row.id)):
            row = row.model_copy(update={name: getattr(first, name) for name in IN_THE_FIRST_ROW})
        marks[row.id] = row
    replaced = {mark.replaces for mark in marks.values()}
    return [mark for mark in marks.values() if mark.id not in replaced]


def asked_as(question: str, history: Sequence[Message]) -> str:
    said = [*(message.content for message in history), question]
    return repr([_normalised(text) for text in said])


def _normalised(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip("?.! ")
