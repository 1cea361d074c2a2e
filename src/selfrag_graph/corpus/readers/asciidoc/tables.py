"""Read AsciiDoc's tables, whose cells may be laid out over any number of lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from selfrag_graph.corpus.readers.shared.tables import MAX_SPAN, Cell, as_markdown, merged_table

# Before a cell's bar may stand how often it repeats or what it spans, its alignment and its style.
_CELL = re.compile(r"(?:(?<!\S)(?:(\d*)(?:\.(\d+))?([+*]))?[<^>]?(?:\.[<^>])?[adehlms]?)?(?<!\\)\|")


def table(body: str, separator: str, style: str, text_of: Callable[[str], str], path: Path) -> str:
    """Write a table as Markdown. `style` is the line in brackets above it."""
    headed = bool(re.search(r"\bheader", style) or re.match(r".*\S.*[|,:].*\n\n", body))
    if separator != "|" or "csv" in style:
        records = csv.reader(body.split("\n"), delimiter=separator.replace("|", ","))
        return as_markdown([list(map(text_of, record)) for record in records], path, headed)
    if own := re.search(r"separator=\"?([^\"\],|])", style):
        body = body.replace("|", "\\|").replace(own[1], "|")
    width = _width(style) or sum(cell.columns for cell in _cells(body.partition("\n")[0]))
    rows: list[list[Cell]] = [[]]
    taken = Counter[int]()
    for cell in _cells(body):
        while taken[len(rows)] >= max(width, 1):
            rows.append([])
        rows[-1].append(cell._replace(text=text_of(cell.text)))
        taken.update(dict.fromkeys(range(len(rows), len(rows) + cell.rows), cell.columns))
    return merged_table(rows, path, headed)


def _cells(body: str) -> Iterator[Cell]:
    parts = _CELL.split(body)[1:]
    for at in range(0, len(parts), 4):
        across, down = (min(int(count or 1), MAX_SPAN) for count in parts[at : at + 2])
        text = parts[at + 3].replace("\\|", "|").strip()
        yield from [Cell(text)] * across if parts[at + 2] == "*" else [Cell(text, across, down)]


def _width(style: str) -> int:
    """Count a table's columns: `cols="1,2*"` gives 3, as does `cols=3`."""
    if not (found := re.search(r"""cols=(?:["']([^"']*)|([^,\]]*))""", style)):
        return 0
    if (given := (found[1] or found[2] or "").strip()).isdecimal():
        return int(given)
    repeats = (re.match(r"\s*(\d+)\*", column) for column in re.split("[,;]", given))
    return sum(int(repeat[1]) if repeat else 1 for repeat in repeats)
