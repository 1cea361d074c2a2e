"""Write cells as a Markdown table, whatever format they came from."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise, zip_longest
from statistics import median_high

logger = logging.getLogger(__name__)

Row = list[str]

_MAX_ROW_CHARS = 700
_MAX_TITLE_ROWS = 20


def as_markdown(cells: Iterable[Sequence[str]], source: str | None = None) -> str:
    """Write a table without empty rows and columns. Rows above its header become paragraphs.

    Given the name of their `source`, warn if the cells don't look like one table under one header.
    """
    spaced = [[" ".join(cell.split()) for cell in given] for given in cells]
    at = _header_in(rows := _trimmed(list(filter(any, spaced))))
    if at is None or at == len(rows) - 1:
        return "\n\n".join(map(_paragraph, rows))
    titles, header, body = rows[:at], rows[at], rows[at + 1 :]
    if titles and len(header) > 2 and _names_groups(titles[-1], [header, *body]):
        groups = accumulate(titles.pop(), _spanning)
        header = [
            " ".join(dict.fromkeys(pair)).strip() for pair in zip(groups, header, strict=True)
        ]
    header, *body = _trimmed([header, *body])
    if source and (_has_unnamed_columns(header, body) or _has_a_second_header(spaced)):
        logger.warning("%s may hold several tables, which are read as one: check the text", source)
    elif source and any(len(header) > _filled(row) >= max(3, len(header) - 1) for row in titles):
        logger.warning("%s has a short row above its header: check which is the header", source)
    if any(sum(map(len, row)) > _MAX_ROW_CHARS for row in body):  # prose, which has sentences
        blocks = [_as_fields(header, row) for row in body]
    else:
        blocks = ["\n".join(map(_line, [header, ["---"] * len(header), *body]))]
    return "\n\n".join([*map(_paragraph, titles), *blocks])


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


def _spanning(before: str, name: str) -> str:
    return name or before


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\W*\d[\d\W]*", cell))


def _paragraph(row: Row) -> str:
    return " ".join(filter(None, row)).lstrip("# ")


def _as_fields(header: Row, row: Row) -> str:
    pairs = zip(header, row, strict=True)
    return "\n".join(f"- {name}: {cell}" if name else f"- {cell}" for name, cell in pairs if cell)


def _line(row: Row) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |"
