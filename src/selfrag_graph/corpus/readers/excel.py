"""Read Excel workbooks: each visible sheet becomes a table under its name."""

import io
import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries

from selfrag_graph.base.file_warnings import warn, warn_left_out
from selfrag_graph.corpus.readers.shared.office import checked_archive
from selfrag_graph.corpus.readers.shared.tables import as_markdown
from selfrag_graph.corpus.records import Content

# openpyxl's streaming mode, which alone is safe on sparse sheets, reports neither of these.
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_NEVER_CALCULATED = re.compile(rb'<c (?![^>]*t="str")[^>]*><f\b[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
# A number format's parts: quoted or escaped text, [a currency or colour], padding, or a character.
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*]|\[[^]]*]|[_*].|(General|.)')
_LEFT_OUT = {
    "pictures, charts or text boxes": r"xl/(drawings/drawing|media/)",
    "comments": r"xl/comments",
    "tick boxes or other controls": r"xl/(ctrlProps|activeX)/",
}
_NO_RESULTS = "has formulas without results in sheet %s: open it in Excel and save it"
_CURRENCIES = "$€£¥₽₹"


def read(data: bytes, path: Path) -> Iterator[Content]:
    archive = checked_archive(data, path)
    tables = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions that openpyxl passes over
        reader: Any = ExcelReader(io.BytesIO(data), read_only=True, data_only=True)
        reader.read()
        xml_files = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        for sheet in reader.wb.worksheets:
            if sheet.sheet_state != "visible":
                continue
            sheet.reset_dimensions()  # many programs write them wrong
            rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
            source = archive.read(xml_files[sheet.title])
            for merged in _MERGED.findall(source):
                _fill_down(rows, merged.decode())
            if _NEVER_CALCULATED.search(source):
                warn(path, _NO_RESULTS, sheet.title)
            if table := as_markdown(rows, path, sheet.title):
                tables[sheet.title] = table
    names = "\n".join(archive.namelist())
    warn_left_out(path, (what for what, part in _LEFT_OUT.items() if re.search(part, names)))
    text = "\n\n".join(f"## {name}\n\n{table}" for name, table in tables.items())
    # A sheet's name, often "Sheet1", is no title for the workbook.
    yield Content(text, {"title": None})


def _fill_down(rows: list[list[str]], merged: str) -> None:
    """Repeat a merged cell in each of its rows, so that a row stands alone."""
    left, top, _, bottom = (bound or 1 for bound in range_boundaries(merged))
    if top <= len(rows) and left <= len(rows[top - 1]):
        for row in filter(any, rows[top:bottom]):
            row += [""] * (left - len(row))
            row[left - 1] = rows[top - 1][left - 1]


def _shown(cell: Any) -> str:
    """Write a value as its format means it: 0.07 as `7%`, or 1067 as the postcode `01067`."""
    value = cell.value
    if isinstance(value, datetime):
        return (
            value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
        )
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    form = (cell.number_format or "").partition(";")[0]
    if "%" in re.sub(r'"[^"]*"|\\.', "", form):
        return f"{value * 100:.12g}%"
    if re.fullmatch("00+", form) and value == int(value):
        return f"{int(value):0{len(form)}}"
    return _with_unit(value, form)


def _with_unit(value: float, form: str) -> str:
    parts = _FORMAT_PART.findall(form)
    digits = [at for at, part in enumerate(parts) if part[3] in ("0", "#", "?", "General")]
    if not digits:
        return f"{value:.15g}"
    before, after = (
        "".join(map("".join, side)) for side in (parts[: digits[0]], parts[digits[-1] + 1 :])
    )
    if re.search(r"\[[<>=]", form):  # its words hold only for some values
        before, after = "".join(c for c in before + after if c in _CURRENCIES), ""
    thousands = len(after) - len(after.lstrip(","))  # each comma here divides by 1,000
    before, after = (side.strip(" ,.()+-") for side in (before, after))
    number = f"{value / 1000**thousands if after else value:.15g}"
    if after and after in _CURRENCIES:
        before, after = before + after, ""
    return f"{before}{' ' * before[-1:].isalpha()}{number} {after}".strip()
