"""`selfrag ask --batch` on a spreadsheet: the same rows, with an answer beside each question."""

import re
from argparse import Namespace
from itertools import count
from pathlib import Path
from typing import Any

from openpyxl.utils import column_index_from_string

from selfrag_graph.base.jobs import run_jobs
from selfrag_graph.cli import describe, say
from selfrag_graph.cli.assembly import Assembly
from selfrag_graph.cli.progress import progress_bar
from selfrag_graph.cli.spreadsheets import UNCALCULATED, Added, Delimited, Table, Workbook
from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError
from selfrag_graph.evaluation.documents import Documents
from selfrag_graph.evaluation.journal import Journal
from selfrag_graph.graphs.compiled import about

_NAMES = ("question", "questions", "question text")
_CELL = re.compile(r"([A-Z]{1,2})([1-9][0-9]*)?")  # a column, and perhaps its header's row
_COLUMNS = ["Answer", "Status", "Confidence", "Source", "Quote", "Reason"]


class Questionnaire:
    """Whatever can be refused is refused here, before any answer is paid for."""

    def __init__(self, args: Namespace) -> None:
        path = Path(args.batch).expanduser()
        if (kind := path.suffix.lower()) not in (".csv", ".tsv", ".xlsx"):
            raise InputError(f"{path} can't be filled in: save it as .xlsx or .csv")
        self._names = [_plain(args.column)] if args.column else _NAMES
        self._args, self._cell = args, _CELL.fullmatch(args.column or "")
        self._file = Workbook(path) if kind == ".xlsx" else Delimited(path, self._header_in)
        self._added: dict[str, Added] = {}
        self._into: dict[str, int] = {}
        self.rows: dict[tuple[str, int], Json] = {}
        tables = self._file.tables
        if unknown := {*args.sheet} - tables.keys():
            raise InputError(f"{path} has no sheet {min(unknown)!r}, only {[*tables]}")
        for sheet in (sheets := args.sheet or tables):
            if (header := self._header_in(tables[sheet])) is not None:
                self._added[sheet] = {header: _COLUMNS}
                self._read(sheet, tables[sheet], header)
        wanted = f'column "{args.column or "Question"}"'
        passed = [name for name in sheets if name not in self._added]
        asking = [name for name in passed if _has_questions(tables[name])]
        if not self.rows:
            remedy = "name one with --column, by its heading or its letter"
            raise InputError(f"{path} has no {wanted} with questions: {remedy}")
        if not args.sheet and (asking or (self._cell and len(tables) > 1)):
            raise InputError(f"which sheet is to be filled in? Give --sheet: {[*tables]}")
        if passed:
            say(f"warning: these sheets have no {wanted}, and stay as they are: {passed}")
        self._copies = (path.with_stem(f"{path.stem}-answered-{n}") for n in count(1))
        self._kept = path.with_name(f".{path.name}.answers.jsonl")
        self._journal, self._graph_name = Journal(self._kept), args.graph

    def fill(self, assembly: Assembly, graph: Any, jobs: int) -> int:
        """Write the copy, and return the exit status. A stopped run's answers are taken up."""
        documents = Documents(graph, assembly.context["filter"]).fingerprint
        setup = [self._graph_name, about(graph), assembly.context, documents and documents.digest]

        def answered(row: Json) -> tuple[list[Any], int]:
            return self._journal.once([setup, row], lambda: _cells(assembly.answer(graph, row))), 0

        def failed(row: Json, error: Exception) -> tuple[list[Any], int]:
            message, status = describe(error)
            return ["", "error", None, "", "", message], status

        with progress_bar("Answering") as progress:
            results = [*run_jobs(answered, [*self.rows.values()], jobs, progress, failed)]
        for (sheet, at), (cells, _) in zip(self.rows, results, strict=True):
            self._added[sheet][at] = cells
            if cells[0] and sheet in self._into:
                self._file.fill_if_empty(sheet, at, self._into[sheet], cells[0])
        failures = [(status, cells[-1]) for cells, status in results if status]
        if len(failures) < len(results):
            # No copy is overwritten, since someone may have corrected the answers in it.
            out = next(copy for copy in self._copies if not copy.exists())
            out.write_bytes(self._file.saved(self._added))
            given = sum(bool(cells[0]) for cells, _ in results)
            print(f"{out}: {given} of {len(results)} questions answered.")
        if not failures:
            for file in (self._kept, self._kept.with_name(f".{self._kept.name}.lock")):
                file.unlink(missing_ok=True)
            return 0
        say(f"error: {len(failures)} of {len(results)} rows failed, first: {failures[0][1]}")
        return min(failures)[0]

    def _header_in(self, table: Table) -> int | None:
        """The first row that names the questions' column, if it is no title and no count."""
        named = [at for at, row in enumerate(table) if any(_plain(c) in self._names for c in row)]
        if self._cell and not named:
            return at if (at := int(self._cell[2] or 1) - 1) < len(table) else None
        labels = {at: sum(any(map(str.isalpha, cell)) for cell in table[at]) for at in named}
        return max(named, key=lambda at: labels[at] > 1, default=None)

    def _read(self, sheet: str, table: Table, header: int) -> None:
        names = [*map(_plain, table[header])]
        asking = next((name for name in self._names if name in names), self._args.column)
        column = _column(asking, names)
        if self._args.into:
            self._into[sheet] = _column(self._args.into, names)
        for at in range(header + 1, len(table)):
            cells = dict(zip(names, table[at], strict=False))
            question = table[at][column].strip() if column < len(table[at]) else ""
            if UNCALCULATED in (question, cells.get("choices")):
                raise InputError(f"row {at + 1} has a formula without a result: save it in Excel")
            choices = [c.strip() for c in cells.get("choices", "").split("|") if c.strip()]
            if any(map(str.isalnum, question)) and _plain(question) != asking:
                if len(choices) == 1:
                    raise InputError(f"row {at + 1} has one choice: write them as Yes | No")
                self.rows[sheet, at] = {
                    "question": question,
                    "choices": choices or self._args.choice,
                }


def _column(name: str, names: list[str]) -> int:
    """Find a column by its heading, or else by its letter."""
    if names.count(_plain(name)) > 1:
        raise InputError(f'two columns are called "{name}": rename one')
    if _plain(name) in names:
        return names.index(_plain(name))
    if not (cell := _CELL.fullmatch(name)):
        raise InputError(f'no column is called "{name}": give its heading or its letter')
    return int(column_index_from_string(cell[1])) - 1


def _has_questions(table: Table) -> bool:
    """A cover sheet may have one or two, such as "Need help?"."""
    return sum(cell.strip().endswith("?") for row in table for cell in row) > 2


def _plain(name: str) -> str:
    return " ".join(name.split()).casefold()


def _cells(result: Answer) -> list[Any]:
    if result.status == "abstained":
        reason = result.answer if result.reason == "ambiguous" else result.reason
        return ["", result.status, None, "", "", reason or ""]
    status = [result.status, *(f for f in ("conflict", "incomplete") if getattr(result, f))]
    beyond = [s for s in result.sentences if s.text not in result.answer]  # a choice's reason
    return [
        result.marked() if result.status == "partial" and not beyond else result.answer,
        ", ".join(status),
        None if result.confidence is None else round(result.confidence, 2),
        "\n".join(citation.whereabouts for citation in result.citations),
        "\n".join(" ".join(citation.quote.split()) for citation in result.citations),
        " ".join(s.text + " (unverified)" * (s.support != "full") for s in beyond),
    ]
