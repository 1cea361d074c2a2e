"""Table rows as sentences, for models that were trained on prose."""

import re
from itertools import accumulate, pairwise, takewhile, zip_longest

from selfrag_graph.text.sentences import Span, split_sentences

_MAX_SUBHEADERS = 2
_ROWS_COMPARED = 8


def header_of(row: Span, spans: list[Span]) -> Span | None:
    """The header of the table that a row is in. A header's span includes the line under it."""
    above = [s for s in spans if s.kind == "row" and "\n" in s.text and s.start <= row.start]
    return above[-1] if row.kind == "row" and above else None


def subheaders(header: Span, following: list[Span]) -> list[Span]:
    """Find the rows that go on with a header, since Markdown marks only one row as such.

    Under `| City | 2024 | 2024 |`, the row `| | Q1 | Q2 |` is one.
    """
    rows = list(takewhile(_is_body_row, following[:_ROWS_COMPARED]))
    names, body, count = _cells(header), list(map(_cells, rows)), 0
    while count < min(_MAX_SUBHEADERS, len(body) - 1) and _names_columns(names, *body[count:]):
        names, count = grouped_names(names, body[count]), count + 1
    return rows[:count]


def row_as_prose(row: Span, spans: list[Span]) -> str:
    """Spell out a row: "City: Leeds, Fee: $7." A header gives "", and a non-row its own text."""
    header = header_of(row, spans)
    if header is None:
        return row.text
    names, more = _cells(header), subheaders(header, spans[spans.index(header) + 1 :])
    for subheader in more:
        names = grouped_names(names, _cells(subheader))
    pairs = (pair for pair in zip(names, _cells(row), strict=False) if pair[1])
    named = (f"{name}: {cell}" if name else cell for name, cell in pairs)
    return "" if row is header or row in more else ", ".join(named) + "."


def as_prose(text: str) -> str:
    """The text with its tables' rows spelled out."""
    spans = split_sentences(text) if "|" in text else []
    for span in reversed(spans):
        text = text[: span.start] + row_as_prose(span, spans) + text[span.end :]
    return text


def grouped_names(groups: list[str], names: list[str]) -> list[str]:
    """Name each column by its group too: `2024`, ``, over `Q1`, `Q2` gives `2024 Q1`, `2024 Q2`."""
    pairs = zip_longest(accumulate(groups, _own_or_left), names, fillvalue="")
    return [" ".join(dict.fromkeys(pair)).strip() for pair in pairs]


def _is_body_row(span: Span) -> bool:
    return span.kind == "row" and "\n" not in span.text


def _names_columns(names: list[str], row: list[str], *below: list[str]) -> bool:
    """Tell a row of names from one of data. In doubt it is data, which must never be repeated."""
    if not (any(row[1:]) and all(len(each) == len(names) for each in (row, *below))):
        return False
    if any(_is_figure(cell) and not re.fullmatch(r"(19|20)\d\d", cell) for cell in row):
        return False
    grouped = any(names) and any(name in ("", before) for before, name in pairwise(names))
    no_label = row[0] in ("", names[0]) and all(each[0] not in ("", row[0]) for each in below)
    bold = _is_bold(row) and not any(map(_is_bold, below))
    over_figures = sum(
        all(_is_figure(each[at]) for each in below)
        for at, cell in enumerate(row)
        if cell and not _is_figure(cell)
    )
    distinct = len(set(grouped_names(names, row))) == len(names)
    return sum([grouped, no_label, bold, over_figures > 1 and distinct]) >= 2


def _is_figure(cell: str) -> bool:
    return bool(re.fullmatch(r"\W*\d[\d\W]*( ?[^\W\d]{1,4})?", cell))


def _is_bold(row: list[str]) -> bool:
    return all(cell.startswith("**") for cell in row if cell)


def _own_or_left(left: str, own: str) -> str:
    return own or left


def _cells(row: Span) -> list[str]:
    line = row.text.splitlines()[0].strip().removeprefix("|")
    cells = re.split(r"(?<!\\)\|", re.sub(r"(?<!\\)\|$", "", line))
    return [cell.strip().replace("\\|", "|") for cell in cells]
