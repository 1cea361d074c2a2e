"""Read CSV, with whichever separator it has."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from selfrag_graph.base.file_warnings import warn
from selfrag_graph.base.files import decode
from selfrag_graph.corpus.readers.shared.tables import as_markdown
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

# A tie goes to the earlier: commas are also found inside cells, and in numbers.
_SEPARATORS = "\t;,|"
_NONE = "\x1f"  # for a single column
_SAMPLE_ROWS = 200


def read(data: bytes, path: Path) -> Iterator[Content]:
    text = decode(data, path)
    if declared := re.match(r'"?sep=(.)"?\n', text, re.IGNORECASE):  # a line meant for Excel
        separator, text = declared[1], text[declared.end() - 1 :]
    else:
        separator = _separator_of(text)
    rows = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        cells = list(rows)
    except csv.Error as error:
        raise InputError(
            f"{path}, line {rows.line_num} is not valid CSV ({error}): look for a stray quote"
        ) from None
    # Many programs write tab-separated text without quoting, so a quote may be only a quote.
    if separator == "\t" and any("\t" in cell and "\n" in cell for row in cells for cell in row):
        lines = [line.split("\t") for line in text.split("\n") if line]
        if len(set(map(len, lines))) == 1:
            cells = lines
        else:
            warn(path, "has a cell that spans rows: look for a stray quote")
    yield Content(as_markdown(cells, path, sheet=""), {})


def _separator_of(text: str) -> str:
    """Choose the separator that cuts most rows into the same number of cells.

    Python's own `Sniffer` is misled by title rows and by decimal commas.
    """

    def share(separator: str) -> float:
        rows = csv.reader(io.StringIO(text[: 2**20]), delimiter=separator, skipinitialspace=True)
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            widths.update(len(row) for row in islice(rows, _SAMPLE_ROWS) if row)
        cut = [rows for width, rows in widths.items() if width > 1]
        return (max(cut) + sum(cut)) / 2 / widths.total() if cut else 0

    best = max(_SEPARATORS, key=share)
    return best if share(best) > 1 / 3 else _NONE
