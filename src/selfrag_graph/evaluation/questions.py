"""Read labelled questions: JSON Lines, JSON, CSV, SQuAD's format or the Self-RAG paper's."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, get_args

from langchain_core.documents import Document
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    field_validator,
    model_validator,
)

from selfrag_graph.base.files import existing, parse_json, read_objects, read_text
from selfrag_graph.base.filters import Filter, compile_filter
from selfrag_graph.base.passage import Passage
from selfrag_graph.core.result import Status
from selfrag_graph.errors import InputError, validating
from selfrag_graph.roles.messages import Message

Row = dict[str, Any]
Questions = str | PathLike[str] | Iterable[Mapping[str, Any]]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]

_SYNONYMS = {"instruction": "question", "answer": "answers", "golds": "answers"}
_LISTS = ("answers", "gold", "choices")


class Question(BaseModel):
    """A labelled question. Unknown fields are kept, and passed to a custom grader."""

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
    filter: Filter | None = None
    """Narrows the run's filter, for this question."""
    model_written: bool | None = None
    """True in the rows of `selfrag questions`."""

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

    @field_validator("filter", mode="before")
    @classmethod
    def _check_filter(cls, given: Any) -> Any:
        filter = parse_json(given, "it") if isinstance(given, str) else given  # a CSV file's cell
        compile_filter({} if filter is None else filter)
        return filter

    def narrowed(self, filter: Filter | None) -> Filter | None:
        return {"$and": [filter, self.filter]} if filter and self.filter else self.filter or filter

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
        _refuse_results(row, where)
        with validating(f"question in {where}"):
            questions.append(Question.model_validate(row))
    if not questions:
        raise InputError("there are no questions")
    return questions


def lack_labels(questions: list[Question]) -> bool:
    """Whether none has `answers`, though some would need them."""
    needing = [question for question in questions if question.retrieve is not False]
    return bool(needing) and all(question.answers is None for question in needing)


def is_mark(row: Any) -> bool:
    """Whether it is meant as a mark, though it may lack a field. Its `answer` is no gold one."""
    if not isinstance(row, Mapping) or "answers" in row:
        return False
    return len(row.keys() & {"right", "confidence", "setup"}) > 1


def paragraphs_in(path: Path) -> list[Document]:
    """Read a SQuAD file's paragraphs as documents. Any other format has none."""
    return [document for document, _ in _squad(_json_value(path), path)]


def _refuse_results(row: Any, where: str) -> None:
    """A result's `answer` is what the graph said. Taken for the gold one, it is always right."""
    if not isinstance(row, Mapping) or "answers" in row:
        return
    if is_mark(row):
        raise InputError(
            f"{where} is a mark, which has no gold answer: only calibrate reads marks, from a "
            "JSON Lines file that has nothing else"
        )
    result = "answer" in row and row.get("status") in get_args(Status)
    if result or row.keys() == {"version", "key", "value"}:
        raise InputError(
            f'{where} is a result, not a label: its "answer" is the graph\'s own. Give the '
            'questions that were asked, add the right "answers", or mark them in selfrag serve'
        )


def _rows_in(path: Path) -> Iterable[tuple[str, Any]]:
    if path.suffix.lower() in (".csv", ".tsv"):
        return _csv_rows(path)
    data = _json_value(path)
    if isinstance(data, dict) and "data" in data:
        return [(f"{path}, {page.id}", row) for page, rows in _squad(data, path) for row in rows]
    if isinstance(data, list):
        return [(f"{path}, item {number}", row) for number, row in enumerate(data, 1)]
    return [(str(path), data)] if data else read_objects(path)


def _json_value(path: Path) -> Any:
    """Parse a `.json` file. Return None for JSON Lines, which the paper also names `.json`."""
    if path.suffix.lower() != ".json":
        return None
    text = read_text(path)
    return None if re.match(r"\s*\{.*\}\s*\n\s*\{", text) else parse_json(text, str(path))


def _squad(data: Any, path: Path) -> Iterator[tuple[Document, list[Row]]]:
    try:
        for at, article in enumerate(data.get("data", []) if isinstance(data, dict) else []):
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


def _csv_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """Read a CSV file from its header: the first row with a cell "question"."""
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
            repeats_header = [cell.strip().lower() for cell in cells] == header
            if re.search(r"\w", "".join(cells)) and not repeats_header:
                yield where, _csv_row(zip(header, cells + [""] * len(header), strict=False))
    except csv.Error as error:
        where = f"{path}, line {above + rows.line_num}"
        raise InputError(f"{where} is not valid CSV: {error}") from None


def _csv_row(named: Iterable[tuple[str, str]]) -> Row:
    """Turn cells into a row. A list is written as `["a", "b"]` or as `a | b`."""
    row: Row = {}
    for name, cell in named:
        if _SYNONYMS.get(name, name) in (*_LISTS, "history"):
            row[name] = [item.strip() for item in cell.split("|") if item.strip()]
            if cell.lstrip().startswith("["):
                with suppress(ValueError, RecursionError):
                    row[name] = json.loads(cell)
        elif cell.strip():
            row[name] = cell
    return row
