"""Put a PDF's rows into columns, and tell a table's header from its data."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from selfrag_graph.corpus.readers.pdf.lines import Cell, PdfLine, is_figure
from selfrag_graph.corpus.readers.shared.tables import markdown_row, names_columns

_YEARS = re.compile(r"(19|20)\d\d([/–-]\d\d(\d\d)?)?(\^\d+)?")
_MAX_HEADER_ROWS = 3


class Table:
    """Rows that line up, which may run over many pages."""

    def __init__(self, first: PdfLine) -> None:
        self.rows = [first]
        self._widest = first
        self._top = first.y  # the first line of the last row
        self._header: list[str] = []
        self._header_rows = 0

    def takes(self, row: PdfLine) -> bool:
        """Add the row, unless it doesn't fit or is the header of another table."""
        last = self.rows[-1]
        turned = row.page > last.page
        if not self._fits(row) or (row.grid != last.grid and not turned):
            return False
        repeated = any(row.text == top.text for top in self.rows[:_MAX_HEADER_ROWS])
        apart = turned or (not row.grid and abs(row.y - last.y) > 3 * row.size)
        stands_out = (row.bold and not last.bold) or (self._was_all_figures() and not row.grid)
        if apart and stands_out and not (repeated or _has_figures(row)):
            return False
        self.rows.append(row)
        self._top = row.y
        self._widest = max(self._widest, row, key=lambda line: len(line.cells))
        return True

    def takes_wrapped(self, line: PdfLine) -> bool:
        """Add a line to the last row, if it carries on the text of that row's cells."""
        last = self.rows[-1]
        if last.grid or line.page != last.page or not 0 < line.y - last.y < 1.35 * last.size:
            return False
        more = _in_columns(last, line)
        if not more or len(self.rows) < 2 or _has_figures(line):
            return False
        lower = all(cell.text[:1].islower() for cell in line.cells)
        if len(line.cells) == len(last.cells) or (more[0] and not lower):
            return False
        if len(line.cells) > 1 and not lower:
            return False
        cells = [
            cell._replace(text=f"{cell.text} {text}".strip().replace("\xad ", "\xad"))
            for cell, text in zip(last.cells, more, strict=True)
        ]
        self.rows[-1] = replace(last, cells=cells, y=line.y)
        return True

    def takes_rest(self, line: PdfLine) -> bool:
        """Add the cells that follow a wrapped one, which are back on their row's first line."""
        last = self.rows[-1]
        level = line.page == last.page and abs(line.y - self._top) < 1 and last.y > self._top
        if line.grid or not level or line.cells[0].left < last.cells[-1].right:
            return False
        whole = replace(last, cells=last.cells + line.cells, y=line.y)
        if fits := _in_columns(self._widest, whole) is not None:
            self.rows[-1] = whole
        return fits

    def find_header(self, before: "Table | None") -> bool:
        """Take the top rows, or else the header of the table before. Tell whether all is well."""
        first = self.rows[0]
        self._header = [""] * len(self._widest.cells)
        resumes = before is not None and before._has_columns_of(self)
        plainer = before is not None and resumes and before.rows[0].bold and not first.bold
        stressed = first.bold and not any(row.bold for row in self.rows[1:2])
        if first.cells[0].text.endswith(":") and len(self._header) == 2:  # names and values
            return True
        named = names_columns(self._texts(first), list(map(self._texts, self.rows[1:21])))
        if plainer or (named is False and not stressed):
            if before and resumes:
                self._header = before._header
            return any(self._header)
        self._header, self._header_rows = self._texts(first), 1
        while self._header_goes_on():
            pairs = zip(self._header, self._texts(self.rows[self._header_rows]), strict=True)
            self._header = [a if a.endswith(b) else f"{a} {b}".strip() for a, b in pairs]
            self._header_rows += 1
        # On the next page, a plain row in the same columns may as well be more of the same table.
        turned = before is not None and resumes and before.rows[-1].page < first.page
        repeated = before is not None and before._header == self._header
        return stressed or repeated or (bool(named or self._header_rows > 1) and not turned)

    def markdown(self) -> Iterator[tuple[PdfLine, str]]:
        """Yield each line of Markdown, with the row whose page it is on."""
        top = {row.text for row in self.rows[: self._header_rows]}
        pages = (list(rows) for _, rows in groupby(self.rows, lambda row: row.page))
        body = [
            (row, self._texts(row))
            for rows in pages
            for at, row in enumerate(rows)
            if at >= self._header_rows or row.text not in top  # a page may repeat the header
        ]
        used = [n for n, name in enumerate(self._header) if name or any(t[n] for _, t in body)]
        first, dashes = self.rows[0], ["---"] * len(self._header)
        for row, texts in [(first, self._header), (first, dashes), *body]:
            yield row, markdown_row([texts[n] for n in used])

    def _texts(self, row: PdfLine) -> list[str]:
        return _in_columns(self._widest, row) or [""] * (len(self._widest.cells) - 1) + [row.text]

    def _fits(self, row: PdfLine) -> bool:
        if self._widest.grid and not row.grid:  # a later page may lack the rules across
            most = len(self._widest.cells) / 2 < len(row.cells)
            return most and _in_columns(self._widest, row) is not None
        if row.grid:
            ours, theirs = ([c.right - c.left for c in r.cells] for r in (self._widest, row))
            alike = all(abs(a - b) < 3 for a, b in zip(ours, theirs, strict=False))
            return bool(self._widest.grid) and len(ours) == len(theirs) and alike
        if len(row.cells) > len(self._widest.cells):
            return all(_in_columns(row, earlier) for earlier in self.rows)
        return _in_columns(self._widest, row) is not None

    def _has_columns_of(self, other: "Table") -> bool:
        near = other.rows[0].page - self.rows[-1].page <= 1
        same = len(other._widest.cells) == len(self._widest.cells)
        return near and same and self._fits(other._widest)

    def _header_goes_on(self) -> bool:
        """Tell whether the next row names the columns under a header's groups or in its gaps."""
        above, *rest = self.rows[self._header_rows - 1 :][:3]
        if not rest or _has_figures(rest[0]) or self._header_rows == _MAX_HEADER_ROWS:
            return False
        upper, lower = self._texts(above), self._texts(rest[0])
        figures_below = any(map(_has_figures, rest[1:]))
        if above.spans:
            return figures_below or rest[0].bold or lower[0] in ("", upper[0])
        return figures_below and not (all(upper[1:]) and lower[0])

    def _was_all_figures(self) -> bool:
        return len(self.rows) > 1 and all(map(_has_figures, self.rows[1:][-20:]))


def _has_figures(row: PdfLine) -> bool:
    """Years don't count, as they often head columns."""
    return any(is_figure(cell.text) and not _YEARS.fullmatch(cell.text) for cell in row.cells)


def _in_columns(widest: PdfLine, line: PdfLine) -> list[str] | None:
    """Put the line's cells in the columns of another. Return None if they don't fit."""
    if line.grid:
        return [cell.text for cell in line.cells]
    row = [""] * len(widest.cells)
    for cell in line.cells:
        gaps = [_gap(cell, column) for column in widest.cells]
        at = gaps.index(min(gaps))
        if row[at] or sum(gap < 0 for gap in gaps) > 1:
            return None
        row[at] = cell.text
    return row


def _gap(one: Cell, other: Cell) -> float:
    return max(one.left - other.right, other.left - one.right)
