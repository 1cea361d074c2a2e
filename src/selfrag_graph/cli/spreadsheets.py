"""Read a CSV file or a workbook as tables of text, and save a copy with more columns."""

import csv
import io
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell import MergedCell
from openpyxl.styles import Alignment
from openpyxl.utils import get_column_letter

from selfrag_graph.base.files import read_bytes, read_text
from selfrag_graph.corpus.readers.shared.office import checked_archive
from selfrag_graph.display.control_codes import printable
from selfrag_graph.errors import InputError

Table = list[list[str]]
Added = dict[int, list[Any]]
"""The new cells of a table's rows, by the row's position. The first row is the header."""

UNCALCULATED = "\0"
"""The text of a formula that was saved without its result."""

_NO_SEPARATOR = "\x1f"  # a single column may have commas that nobody quoted
_FORMULA = re.compile(r"\s*([=@]|[-+](?![\d.,%\s]*$))")  # a number or a dash is none
_WIDTH = 40


def inert(cell: Any) -> Any:
    """A spreadsheet runs a CSV file's cell that begins like a formula, as `+1-555-0100` does."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


class Delimited:
    """Its separator is the one that gives the widest header, which `header_in` finds."""

    def __init__(self, path: Path, header_in: Callable[[Table], int | None]) -> None:
        text = read_text(path)

        def reader(separator: str, strict: bool = False) -> Any:
            lines = io.StringIO(text)
            return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

        def width(separator: str) -> int:
            with suppress(csv.Error):
                if (at := header_in(rows := [*reader(separator)])) is not None:
                    return len(rows[at])
            return 0

        separator = max(f"{_NO_SEPARATOR},;\t|", key=width)
        rows = reader(separator, strict=bool(named := width(separator)))
        try:
            self.tables: dict[str, Table] = {"": [*rows]}
        except csv.Error as error:
            raise InputError(
                f"{path}, line {rows.line_num} is not valid CSV ({error}): look for a stray quote"
            ) from None
        for at, row in enumerate(self.tables[""]):
            if named and any(row[named:]) and at > (header_in(self.tables[""]) or 0):
                raise InputError(f"{path}, row {at + 1} has more cells than the header: quote it")
        self._separator = separator.replace(_NO_SEPARATOR, "\t" if path.suffix == ".tsv" else ",")

    def fill_if_empty(self, sheet: str, at: int, column: int, text: str) -> None:
        row = self.tables[sheet][at]
        row += [""] * (column + 1 - len(row))
        row[column] = row[column] or text

    def saved(self, added: dict[str, Added]) -> bytes:
        """Excel needs the byte-order mark."""
        writer = csv.writer(file := io.StringIO(), delimiter=self._separator)
        width = max(map(len, self.tables[""]))
        for at, row in enumerate(self.tables[""]):
            cells = row + [""] * (width - len(row)) + added[""][at] if at in added[""] else row
            writer.writerow(map(inert, cells))
        return file.getvalue().encode("utf-8-sig")


class Workbook:
    """Its tables are its visible sheets. A formula reads as its result, and stays a formula."""

    def __init__(self, path: Path) -> None:
        try:
            checked_archive(data := read_bytes(path), path)
            with warnings.catch_warnings(action="ignore"):  # about parts that it passes over
                self._book: Any = load_workbook(io.BytesIO(data))
                results: Any = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
                visible = [sheet for sheet in results.worksheets if sheet.sheet_state == "visible"]
                self.tables = {s.title: _text_of(s, self._book[s.title]) for s in visible}
        except InputError:
            raise
        except Exception as error:  # openpyxl has many ways to fail on a damaged file
            raise InputError(f"{path} can't be read as a workbook: {error}") from None

    def fill_if_empty(self, sheet: str, at: int, column: int, text: str) -> None:
        cell = self._book[sheet].cell(at + 1, column + 1)
        if cell.value is None and not isinstance(cell, MergedCell):
            cell.value, cell.data_type = printable(text), "s"

    def saved(self, added: dict[str, Added]) -> bytes:
        for name, rows in added.items():
            last = _make_room(sheet := self._book[name], len(rows[min(rows)]))
            for at, values in rows.items():
                for column, value in enumerate(values, last + 1):
                    cell = sheet.cell(at + 1, column)
                    cell.value = printable(value) if isinstance(value, str) else value
                    cell.data_type = "s" if isinstance(value, str) else "n"  # never a formula
                    cell.alignment = Alignment(wrap_text=True, vertical="top")
        self._book.save(file := io.BytesIO())
        return file.getvalue()


def _text_of(results: Any, formulas: Any) -> Table:
    def text(cell: Any) -> str:
        if cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate"):
            return UNCALCULATED if formulas[cell.coordinate].data_type == "f" else ""
        return "" if cell.value is None else str(cell.value)

    results.reset_dimensions()  # many programs write them wrong
    return [[*map(text, row)] for row in results.iter_rows()]


def _make_room(sheet: Any, count: int) -> int:
    """Show and widen that many columns after the last one in use, and return that one's number."""
    # `max_column` counts cells that have only a colour, and `iter_rows` fills a sparse sheet.
    used = [cell.column for cell in sheet._cells.values() if cell.value is not None]
    last: int = max([*used, *(merged.max_col for merged in sheet.merged_cells.ranges)])
    for letter, columns in [*sheet.column_dimensions.items()]:  # Excel refuses any that overlap
        columns.max = min(columns.max, last)
        if columns.min > last:
            del sheet.column_dimensions[letter]
    for column in range(last + 1, last + count + 1):
        sheet.column_dimensions[get_column_letter(column)].width = _WIDTH
    return last
