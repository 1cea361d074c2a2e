"""Write cells as a Markdown table, whatever format they came from."""

import re
from collections.abc import Iterable, Sequence
from itertools import dropwhile, pairwise, zip_longest
from pathlib import Path
from statistics import median_high
from typing import NamedTuple

from selfrag_graph.base.file_warnings import warn
from selfrag_graph.text.tables import grouped_names

Row = list[str]

MAX_SPAN = 100
_MAX_ROW_CHARS = 700
_MAX_TITLE_ROWS = 20
_ROWS_COMPARED = 20
_AMOUNT = re.compile(r"\W*\d[\d\W]*( ?[^\W\d]{1,4})?")
_PERIOD = re.compile(r"(19|20)\d\d([/–-]\d\d(\d\d)?){0,2}(\^\d+)?")


class Cell(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1


def merged_table(rows: list[list[Cell]], path: Path, headed: bool | None = None) -> str:
    """Write a table with merged cells. Each is repeated, so that a row stands alone."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    for at, cells in enumerate(rows):
        column = 0
        for cell in cells:
            while column in grid[at]:
                column += 1
            # A title over the table, or over some of its columns, is given once.
            again = cell.text if at and len(cells) > 1 else ""
            across = [cell.text] + [again] * (min(cell.columns, MAX_SPAN) - 1)
            for below in grid[at : at + min(max(cell.rows, 1), MAX_SPAN)]:
                below.update(enumerate(across, column))
            column += len(across)
    filled = [[row.get(n, "") for n in range(max(row, default=-1) + 1)] for row in grid]
    return as_markdown(filled, path, headed)


def as_markdown(
    cells: Iterable[Sequence[str]], path: Path, headed: bool | None = None, sheet: str | None = None
) -> str:
    """Write a table without empty rows and columns. Rows above its header become paragraphs.

    `headed` is whether the file marks a header, where it can tell. A spreadsheet gives the name
    of its `sheet`, which is empty for CSV, since that may hold several tables.
    """
    spaced = [[" ".join(cell.split()) for cell in given] for given in cells]
    at = _header_in(rows := _trimmed(list(filter(any, spaced))))
    if at is None or at == len(rows) - 1:
        return "\n\n".join(map(_paragraph, rows))
    titles, header, body = rows[:at], rows[at], rows[at + 1 :]
    where = f" in sheet {sheet}" if sheet else ""
    is_header = headed or names_columns(header, body)
    if headed is None and not is_header:
        taken = "a header" if (is_header := is_header is None) else "data"
        warn(path, "has a table%s whose first row was taken for %s: check the text", where, taken)
    if is_header and titles and len(header) > 2 and _names_groups(titles[-1], [header, *body]):
        header = grouped_names(titles.pop(), header)
    header, *body = _trimmed([header, *body])
    if sheet is not None:
        if _has_unnamed_columns(header, body) or _has_a_second_header(spaced):
            warn(path, "may hold several tables%s, which are read as one: check the text", where)
        elif any(len(header) > _filled(row) >= max(3, len(header) - 1) for row in titles):
            warn(path, "has a short row above its header%s: check which is the header", where)
    if not is_header:
        header, body = [""] * len(header), [header, *body]
    if any(sum(map(len, row)) > _MAX_ROW_CHARS for row in body):  # prose, which has sentences
        blocks = [_as_fields(header, row) for row in body]
    else:
        blocks = ["\n".join(map(markdown_row, [header, ["---"] * len(header), *body]))]
    return "\n\n".join([*map(_paragraph, titles), *blocks])


def names_columns(row: Row, below: list[Row]) -> bool | None:
    """Tell a header from data by how its cells compare with those below. None if they don't tell.

    `Fee` over `40` is a name. `40`, or `Plan 1` over `Plan 2`, is data. `City` over `York` may be
    either, and so may a lone `2024`.
    """
    names = data = 0
    others = [other for other in below[:_ROWS_COMPARED] if other != row]
    periods = sum(map(bool, map(_PERIOD.fullmatch, row)))
    for cell, *under in zip(row, *others, strict=False):
        column = list(filter(None, under))
        if "0" not in _shape(cell):  # a name may be merged down over several rows
            column = list(dropwhile(cell.__eq__, column))
        if not (cell and column):
            continue
        if _PERIOD.fullmatch(cell) and not all(map(_PERIOD.fullmatch, column)):
            names += periods > 1
        elif _AMOUNT.fullmatch(cell) or _shape(cell) in map(_shape, column):
            data += 1
        elif "0" not in _shape(cell):
            names += sum("0" in _shape(each) for each in column) > 0.6 * len(column)
    return names > data if names or data else None


def _shape(cell: str) -> str:
    """Write each figure or address as 0."""
    return re.sub(r"(?<!\S)\S+(?:@|://)\S+|\d[\d.,]*", "0", cell[:100])


def _has_unnamed_columns(header: Row, body: list[Row]) -> bool:
    unnamed = [n for n, name in enumerate(header) if n and not name]
    return sum(sum(bool(row[n]) for n in unnamed) > 1 for row in body) > 1


def _has_a_second_header(rows: list[Row]) -> bool:
    """Look for figures, an empty row, and then a row of names with figures under it."""
    figures = gap = False
    for row, below in pairwise(rows):
        numeric = any(map(_is_number, row))
        if gap and not numeric and _filled(row) > 1 and any(map(_is_number, below)):
            return True
        figures = figures or (
            numeric and _filled(row) > 1 and not any(c.endswith(":") for c in row)
        )
        gap = figures and (not any(row) or (gap and _filled(row) == 1))
    return False


def _trimmed(rows: list[Row]) -> list[Row]:
    """Pad the rows to one length, and drop the columns that are empty in all of them."""
    columns = [column for column in zip_longest(*rows, fillvalue="") if any(column)]
    return [list(row) for row in zip(*columns, strict=True)]


def _header_in(rows: list[Row]) -> int | None:
    """Find the first row that names most of the columns."""
    top = rows[:_MAX_TITLE_ROWS]
    # The usual width, since a row may have stray cells at its end.
    width = median_high([n for n in map(_filled, top) if n > 1] or [0])
    for at, (row, below) in enumerate(pairwise([*top, Row()])):
        # The first column often goes unnamed. A gap further on may be filled by the row below.
        whole = all(row[1:])
        gaps, rest = [n for n, cell in enumerate(row) if n and not cell], rows[at + 2 :]
        needed = any(later[n] for later in rest for n in gaps)
        better_below = needed and all(below[1:]) and not any(map(_is_number, below))
        # One cell over the second of two columns is a title, if names and then figures follow.
        named = all(below) and not any(map(_is_number, below))
        title = _filled(row) == 1 and named and any(map(_is_number, rest[0] if rest else []))
        detail = row[0].endswith(":") and not any(cell.endswith(":") for cell in row[1:])
        if (
            width > 1
            and (whole or _filled(row) > width / 2)
            and not (better_below or detail or title)
        ):
            return at
    return None


def _names_groups(row: Row, table: list[Row]) -> bool:
    """Tell a row of column groups, such as `,2024,,2025,`, from a title or `Exported:,May`."""
    over_columns = all(any(below[n] for below in table) for n, name in enumerate(row) if name)
    return over_columns and any(name and not before for before, name in pairwise(row))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\W*\d[\d\W]*", cell))


def _paragraph(row: Row) -> str:
    return " ".join(filter(None, row)).lstrip("# ")


def _as_fields(header: Row, row: Row) -> str:
    pairs = zip(header, row, strict=True)
    return "\n".join(f"- {name}: {cell}" if name else f"- {cell}" for name, cell in pairs if cell)


def markdown_row(row: Row) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
