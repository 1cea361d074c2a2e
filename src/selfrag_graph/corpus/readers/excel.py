"""Read Excel workbooks: each visible sheet becomes a table under its name."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from itertools import groupby
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from lxml import etree
from openpyxl.cell.rich_text import CellRichText
from openpyxl.packaging.relationship import get_dependents, get_rels_path
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.colors import COLOR_INDEX
from openpyxl.utils.cell import range_boundaries
from openpyxl.worksheet.cell_range import MultiCellRange

from selfrag_graph.base.file_warnings import HIDDEN, STRUCK, leave_out, warn
from selfrag_graph.corpus.readers.shared.blocks import link
from selfrag_graph.corpus.readers.shared.colours import (
    BLACK,
    WHITE,
    Colour,
    colour,
    theme_colours,
    unseen,
)
from selfrag_graph.corpus.readers.shared.number_formats import formatted
from selfrag_graph.corpus.readers.shared.office import checked_archive, find_all
from selfrag_graph.corpus.readers.shared.tables import as_markdown
from selfrag_graph.corpus.records import Content

_LEFT_OUT = {
    "pictures, charts or text boxes": r"xl/(drawings/drawing|media/)",
    "comments": r"xl/comments",
    "tick boxes or other controls": r"xl/(ctrlProps|activeX)/",
}
_NO_RESULTS = "has formulas without results in sheet %s: open it in Excel and save it"
_UNREAD_BY_RULE = re.compile(
    rb'<dxf><font>(?:(?!</font>).)*(?:<strike(?! val="(?:0|false))'
    rb'|<color (?:theme="0"|rgb="..FFFFFF") ?/></font></dxf>)'
)
_PALETTE = dict(enumerate(COLOR_INDEX))
_THEME_ORDER = ["lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7))]
_ID = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}id"
_LAST_COLUMN = 16_384


def read(data: bytes, path: Path) -> Iterator[Content]:
    archive = checked_archive(data, path)
    names = "\n".join(archive.namelist())
    leave_out(*(what for what, part in _LEFT_OUT.items() if re.search(part, names)))
    tables = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions that openpyxl passes over
        reader: Any = ExcelReader(io.BytesIO(data), read_only=True, data_only=True, rich_text=True)
        reader.read()
        xml_files = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        theme = theme_colours(etree.fromstring(reader.wb.loaded_theme or "<none/>"))
        for sheet in reader.wb.worksheets:
            if sheet.sheet_state != "visible":
                leave_out(f"the hidden sheet {sheet.title}")
                continue
            layout = _Layout(archive, xml_files[sheet.title], theme)
            if layout.lacks_results:
                warn(path, _NO_RESULTS, sheet.title)
            rows, headed = _rows(sheet, layout)
            if table := as_markdown(rows, path, headed, sheet.title):
                tables.append(f"## {sheet.title}\n\n{table}")
    if "xl/styles.xml" in names and _UNREAD_BY_RULE.search(archive.read("xl/styles.xml")):
        warn(path, "has a rule that may strike out or hide cells, which are read all the same")
    # A sheet's name, often "Sheet1", is no title for the workbook.
    yield Content("\n\n".join(tables), {"title": None})


class _Layout:
    """What openpyxl passes over in its streaming mode, which alone is safe on sparse sheets."""

    def __init__(self, archive: ZipFile, file: str, theme: dict[str, str]) -> None:
        self._theme = {number: theme.get(name) for number, name in enumerate(_THEME_ORDER)}
        has_links = (name := get_rels_path(file)) in archive.namelist()  # type: ignore[no-untyped-call]
        links = (
            {each.Id: each.target for each in get_dependents(archive, name)} if has_links else {}
        )
        self.lacks_results, self.rich_text = False, {}
        rows: dict[int, dict[str, str]] = {}
        parser = etree.iterparse(archive.open(file), tag="{*}row", resolve_entities=False)
        for _, row in parser:
            rows[int(float(row.get("r") or next(reversed(rows), 0) + 1))] = dict(row.attrib)
            for cell in (formula.getparent() for formula in find_all(row, "f")):
                self.lacks_results |= cell.get("t") != "str" and not cell.findtext("{*}v")
            for cell in row.iterfind("{*}c/{*}is/{*}r/../.."):
                self.rich_text[cell.get("r")] = CellRichText.from_tree(cell.find("{*}is"))
            row.clear()
        columns = {
            number: dict(each.attrib)
            for each in find_all(parser.root, "col")
            for number in range(int(each.get("min")), min(int(each.get("max")), _LAST_COLUMN) + 1)
        }
        self.hidden_rows, self.hidden_columns = _hidden(rows), _hidden(columns)
        files = (links[each.get(_ID)] for each in find_all(parser.root, "tablePart"))
        tables = [etree.fromstring(archive.read(name)) for name in files]
        restyled = [*tables, *find_all(parser.root, "conditionalFormatting")]
        ranges = " ".join(each.get("ref") or each.get("sqref", "") for each in restyled)
        self._restyled = MultiCellRange(ranges)
        for part in [parser.root, *tables]:
            for saved_filter in part.iterfind(".//{*}autoFilter/{*}filterColumn/.."):
                _, top, _, bottom = range_boundaries(saved_filter.get("ref"))
                self.hidden_rows -= set(range(top or 1, (bottom or max(rows)) + 1))
        self.merged = [each.get("ref") for each in find_all(parser.root, "mergeCell")]
        self.addresses = {
            each.get("ref").partition(":")[0]: links.get(each.get(_ID))
            for each in find_all(parser.root, "hyperlink")
        }

    def unseen(self, cell: Any, font: Any) -> str | None:
        """Compare a font's colour with its cell's, unless a table or a rule may change either."""
        text, fill = self._colour(font.color) if font.color else BLACK, cell.fill.fill_type
        behind = self._colour(cell.fill.fgColor) if fill == "solid" else None if fill else WHITE
        if not (what := unseen(text, behind)) or re.search(r"\[[A-Za-z]{3}", cell.number_format):
            return None  # a format such as `[Red]0` has its own colour
        return unseen(text, None) if cell.coordinate in self._restyled else what

    def _colour(self, given: Any) -> Colour | None:
        palette = self._theme if given.type == "theme" else _PALETTE
        written = {"rgb": given.value, "auto": "000000"}.get(given.type) or palette.get(given.value)
        return colour(written and written[-6:], f"{given.tint:.2f}" if given.tint else "")


def _hidden(lines: dict[int, dict[str, str]]) -> set[int]:
    """Find the rows or columns that are hidden, and not just in a group that is folded."""
    hidden = {
        number
        for number, line in lines.items()
        if line.get("hidden") in ("1", "true") or float(line.get("ht", line.get("width", 1))) == 0
    }
    for level in range(1, 8):
        inside = sorted(n for n, line in lines.items() if int(line.get("outlineLevel", 0)) >= level)
        for _, run in groupby(enumerate(inside), lambda pair: pair[1] - pair[0]):
            if (group := {number for _, number in run}) <= hidden:
                hidden -= group
    return hidden


def _rows(sheet: Any, layout: _Layout) -> tuple[list[list[str]], bool | None]:
    """Return what the cells show, and whether a first row in bold marks a header."""
    sheet.reset_dimensions()  # many programs write them wrong
    rows, bold = [], list[bool]()
    for cells in sheet.iter_rows():
        rows.append(["" if c.value is None else _shown(c, layout) for c in cells])
        if not bold and len(filled := [c for c in cells if c.value is not None]) > 1:
            bold = [cell.font.b for cell in filled]
    for merged in layout.merged:  # a merged cell is repeated, so that each row stands alone
        left, top, _, bottom = (bound or 1 for bound in range_boundaries(merged))
        if top <= len(rows) and left <= len(rows[top - 1]):
            for row in filter(any, rows[top:bottom]):
                row += [""] * (left - len(row))
                row[left - 1] = rows[top - 1][left - 1]
    shown = [
        [cell for column, cell in enumerate(row, 1) if column not in layout.hidden_columns]
        for number, row in enumerate(rows, 1)
        if number not in layout.hidden_rows
    ]
    if sum(len("".join(row)) for row in shown) < sum(len("".join(row)) for row in rows):
        leave_out(f"the hidden rows or columns of sheet {sheet.title}")
    return shown, all(bold) or None


def _shown(cell: Any, layout: _Layout) -> str:
    value, text = layout.rich_text.get(cell.coordinate, cell.value), ""
    if isinstance(value, datetime):
        value = value.date() if value.time() == time() else value.isoformat(" ", "seconds")
    elif isinstance(value, int | float) and not isinstance(value, bool):
        value = formatted(value, cell.number_format)
    for run in value if isinstance(value, CellRichText) else [value]:
        font = getattr(run, "font", cell.font)
        what = STRUCK if font.strike else HIDDEN if cell.number_format == ";;;" else None
        if (what := what or layout.unseen(cell, font)) and str(run).strip():
            leave_out(what)
        if what not in (STRUCK, HIDDEN) or str(run).isspace():
            text += "^" * (font.vertAlign == "superscript" and str(run)[:1].isdigit()) + str(run)
    return link(text, layout.addresses.get(cell.coordinate))
