"""Labelled examples, each a request to a judge with its right label, and how rows are read."""

from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, model_validator

from selfrag_graph.base.files import read_objects
from selfrag_graph.base.passage import Passage
from selfrag_graph.errors import InputError, ModelError, validating
from selfrag_graph.roles import LABELS, Backend, JudgeName, Request, Verdict
from selfrag_graph.roles.labels import label_of

Schema = TypeVar("Schema", bound=BaseModel)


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
    """What gave the label: a model's name, `rule`, or `data` for the questions file itself."""

    @model_validator(mode="after")
    def _check_fields_for_role(self) -> Self:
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

    @property
    def request(self) -> Request:
        return Request(question=self.question, passages=self.passages, draft=self.draft)

    def row(self) -> dict[str, Any]:
        shown = [{"title": p.heading or None, "text": p.text} for p in self.passages]
        return self.model_dump(exclude_none=True) | {"passages": shown}


def verdicts_on(requests: list[Request], role: JudgeName, backend: Backend) -> list[Verdict]:
    """Ask a judge. A call that fails stops the run, or its item would be saved incomplete."""
    verdicts = backend.judge(role).batch(requests) if requests else []
    for verdict in verdicts:
        if verdict.fault:
            raise ModelError(verdict.fault)
    return verdicts


def read_rows(path: Path, schema: type[Schema], noun: str) -> list[Schema]:
    """Validate each line of a JSON Lines file. Errors name a row by `noun`: "invalid example"."""
    rows = []
    for where, row in read_objects(path):
        with validating(f"{noun} in {where}"):
            rows.append(schema.model_validate(row))
    if not rows:
        raise InputError(f"{path} has no {noun}s")
    return rows
