"""A labelled example: what a judge was asked, and the right answer."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from selfrag_graph.base.files import read_objects
from selfrag_graph.base.passage import Passage
from selfrag_graph.errors import InputError, validating
from selfrag_graph.roles import LABELS, JudgeName, Request, Verdict
from selfrag_graph.roles.labels import label_of

__all__ = ["Example", "read_examples"]


class Example(BaseModel):
    """A line of a labels file."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    version: Literal[1] = 1
    role: JudgeName
    question: str
    passages: list[Passage] = Field(default_factory=list)
    draft: str | None = None
    label: str
    by: str | None = None
    """The model that gave the label, or `data` where it follows from the question's own row."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        label = label_of(self.role, self.label.replace("_", " "))
        if label is None:
            raise ValueError(
                f"the label {self.label!r} isn't one of {', '.join(LABELS[self.role])}"
            )
        if self.role in ("relevance", "support") and not self.passages:
            raise ValueError(f'a {self.role} example needs "passages"')
        if self.role in ("support", "utility") and not self.draft:
            raise ValueError(f'a {self.role} example needs a "draft"')
        self.label = label
        return self

    @classmethod
    def of(cls, role: JudgeName, request: Request, label: str, by: str | None = "data") -> Self:
        asked = request.model_dump(include={"question", "draft"})
        return cls(role=role, **asked, passages=request.passages, label=label, by=by)

    @classmethod
    def judged(cls, role: JudgeName, request: Request, verdict: Verdict) -> list[Self]:
        """The verdict's likeliest label. An unreadable verdict gives no example."""
        if not verdict.probabilities:
            return []
        label = max(verdict.probabilities, key=verdict.p)
        return [cls.of(role, request, label, verdict.model or verdict.source)]

    @property
    def request(self) -> Request:
        return Request(question=self.question, passages=self.passages, draft=self.draft)

    def row(self) -> dict[str, Any]:
        shown = [{"title": p.heading or None, "text": p.text} for p in self.passages]
        return self.model_dump(exclude_none=True) | {"passages": shown}


def read_examples(path: Path) -> list[Example]:
    examples = []
    for where, row in read_objects(path):
        with validating(f"example in {where}"):
            examples.append(Example.model_validate(row))
    if not examples:
        raise InputError(f"{path} has no examples")
    return examples
