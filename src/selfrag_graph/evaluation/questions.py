"""Labelled questions, from JSON Lines, JSON, CSV, SQuAD's format or the paper's."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from langchain_core.documents import Document
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from selfrag_graph.base.files import existing, parse_json, read_objects, read_text
from selfrag_graph.base.passage import Passage
from selfrag_graph.errors import InputError, validating
from selfrag_graph.roles.messages import Message

__all__ = ["Question", "Questions", "paragraphs_in", "read_questions"]

Row = dict[str, Any]
Questions = str | PathLike[str] | Iterable[Mapping[str, Any]]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_SYNONYMS = {"instruction": "question", "answer": "answers", "golds": "answers"}
_LISTS = ("answers", "gold", "choices")


class Question(BaseModel):
    """Other fields are kept, for a grader of the user's."""

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    question: Text
    answers: list[Text] | None = None
    """Any one of them is right. With none, the right outcome is to abstain."""
    gold: list[str] = Field(default_factory=list)
    """The ids of the documents that hold the answer."""
    retrieve: bool | None = None
    """False for small talk, which a direct reply gets right."""
    history: list[Message] | None = None
    choices: list[str] | None = None
    passages: list[Passage] | None = None
    ctxs: list[Passage] | None = None
    """The paper's format: what a search found, best first."""

    @model_validator(mode="before")
    @classmethod
    def _accept_other_shapes(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        row = {_SYNONYMS[k]: v for k, v in data.items() if k in _SYNONYMS} | dict(data)
        if "role" in row and "draft" in row:  # a reviewer's label: the graph found these itself
            row.pop("passages", None)
        if isinstance(listed := row.get("choices"), Mapping):  # ARC, as the paper has it
            texts = dict(zip(listed.get("label", []), listed.get("text", []), strict=False))
            row |= {"choices": [*texts.values()], "answers": texts.get(row.get("answerKey"))}
        for name in _LISTS:
            if isinstance(value := row.get(name), str | int | float):
                row[name] = [str(value)] if str(value).strip() else []
        return row

    @property
    def answerable(self) -> bool:
        return self.answers != [] and self.retrieve is not False

    def input(self, top_k: int) -> Row:
        own = [*(self.passages or []), *(self.ctxs or [])[:top_k]]
        given = self.model_dump(include={"question", "history", "choices"}, exclude_none=True)
        return given | ({"passages": [passage.model_dump() for passage in own]} if own else {})


def read_questions(source: Questions) -> list[Question]:
    if isinstance(source, str | PathLike):
        rows = list(_rows_in(existing(source)))
    else:
        rows = [(f"row {number}", row) for number, row in enumerate(source, 1)]
    questions = []
    for where, row in rows:
        with validating(f"question in {where}"):
            questions.append(Question.model_validate(row))
    if not questions:
        raise InputError("there are no questions")
    return questions


def paragraphs_in(path: Path) -> list[Document]:
    """The paragraphs of a file in SQuAD's format, and none for any other."""
    data = _whole(path)
    return [document for document, _ in _squad(data, path)] if _is_squad(data) else []


def _rows_in(path: Path) -> Iterable[tuple[str, Any]]:
    if path.suffix.lower() in (".csv", ".tsv"):
        return _table(path)
    data = _whole(path)
    if _is_squad(data):
        return [(f"{path}, {page.id}", row) for page, rows in _squad(data, path) for row in rows]
    if isinstance(data, list):
        return [(f"{path}, item {number}", row) for number, row in enumerate(data, 1)]
    return [(str(path), data)] if data else read_objects(path)


def _whole(path: Path) -> Any:
    """A file that is one JSON value. The paper's files are JSON Lines under either name."""
    if path.suffix.lower() != ".json":
        return None
    text = read_text(path)
    return None if re.match(r"\s*\{.*\}\s*\n\s*\{", text) else parse_json(text, str(path))


def _is_squad(data: Any) -> bool:
    return isinstance(data, dict) and "data" in data


def _squad(data: Row, path: Path) -> Iterator[tuple[Document, list[Row]]]:
    try:
        for at, article in enumerate(data["data"]):
            title = article.get("title", "").replace("_", " ")
            for number, paragraph in enumerate(article["paragraphs"]):
                id = f"{title or at}#{number}"
                rows = [
                    {"question": qa["question"], "answers": [a["text"] for a in qa["answers"]]}
                    for qa in paragraph["qas"]
                ]
                yield Document(paragraph["context"], id=id, metadata={"title": title}), rows
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not in SQuAD's format: {error!r}") from None


def _table(path: Path) -> Iterator[tuple[str, Row]]:
    """The header is the first row with a cell "question", and it shows the separator."""
    text = read_text(path)
    found = re.search(r'(?im)^(?:.*?[,;\t|])?[ "]*question[ "]*(?:[,;\t|].*)?$', text)
    if not found:
        raise InputError(f'{path} has no column "question": give it a header row')
    separator = max(",;\t|", key=found[0].count)
    above = text.count("\n", 0, found.start())
    lines = io.StringIO(text[found.start() :])
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        header = [cell.strip().lower() for cell in next(rows)]
        for cells in rows:
            where = f"{path}, line {above + rows.line_num}"
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{where} has more cells than the header: quote its text")
            if (
                re.search(r"\w", "".join(cells))
                and [cell.strip().lower() for cell in cells] != header
            ):
                yield where, _cells(zip(header, cells + [""] * len(header), strict=False))
    except csv.Error as error:
        raise InputError(
            f"{path}, line {above + rows.line_num} is not valid CSV: {error}"
        ) from None


def _cells(named: Iterable[tuple[str, str]]) -> Row:
    """A list is written as JSON, or with `|` between its items."""
    row: Row = {}
    for name, cell in named:
        listed = _SYNONYMS.get(name, name) in _LISTS
        if listed or name == "history":
            try:
                items = json.loads(cell) if cell.lstrip().startswith("[") else None
            except (ValueError, RecursionError):
                items = None
            row[name] = (
                [p.strip() for p in cell.split("|") if p.strip()] if items is None else items
            )
        elif cell.strip():
            row[name] = cell
    return row
