"""Find each table's whole header and its rows, be the table in Markdown or in HTML."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.tables import subheaders

_CODE_OR_TABLE_TAG = re.compile(
    r"^[ \t>]*(?P<fence>```|~~~).*?^[ \t>]*(?P=fence)|`[^`\n]+`|(?P<tag></?table\b[^<>]*>)",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)
_STRUCTURE = re.compile(r"</?table\b|<tr\b", re.IGNORECASE)
_ROWSPAN = re.compile(r"\browspan\s*=\s*[\"'{]?(\d{1,4})", re.IGNORECASE)
_STYLING = re.compile(r"""\s(?:style|class|align|width|scope)=(?:"[^"]*"|'[^']*')""")
_LINES_WITH_BARS = re.compile(r"(?m)(?:^[^|\n]*\|.*\n?)+")
_LINE = re.compile(r"(?m)^.*\S")
_ROWS_AHEAD = 10


def spans_with_tables(text: str) -> Iterator[Span]:
    """Split a text into spans, of which a table's header is one, however many rows it has.

    As in `split_sentences`, a header's text has a line end in it, and no other row's has.
    """
    done = 0
    for start, end in _html_tables(text):
        if rows := list(_html_rows(text, start, end)):
            yield from _markdown(text, done, start)
            yield from rows
            done = end
    yield from _markdown(text, done, len(text))


def rows_shown(text: str, inside: int, header_lines: int, part: range) -> list[int] | None:
    """Count the rows that begin in a part of a text, and all rows, of the table at `inside`."""
    for start, end in _html_tables(text):
        if start <= inside < end:
            rows = _row_starts(text, start, end)[header_lines:]
            return [sum(row in part for row in rows), len(rows)]
    for table in _LINES_WITH_BARS.finditer(text):
        if table.start() <= inside < table.end():
            ends = [line.end() - 1 for line in _LINE.finditer(text, *table.span())][header_lines:]
            return [sum(end in part for end in ends), len(ends)]
    return None


def _markdown(text: str, start: int, end: int) -> list[Span]:
    spans = split_sentences(text[start:end])
    if start:
        spans = [
            Span(s.text, s.start + start, s.end + start, s.kind, s.lead + start) for s in spans
        ]
    joined: list[Span] = []
    for at, span in enumerate(spans):
        if joined and span.end <= joined[-1].end:
            continue
        if span.kind == "row" and "\n" in span.text:
            first, last = span, [span, *subheaders(span, spans[at + 1 : at + _ROWS_AHEAD])][-1]
            if joined and _is_row_above(text, joined[-1], span):
                first = joined.pop()
            span = replace(first, text=text[first.start : last.end], end=last.end, kind="row")
        joined.append(span)
    return joined


def _is_row_above(text: str, above: Span, header: Span) -> bool:
    """Tell whether a header begins a line earlier. Markdown takes such a line for prose."""
    is_row = above.kind == "prose" and above.text.startswith("|") and above.text.endswith("|")
    return is_row and text.count("\n", above.end, header.start) == 1


def _html_tables(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each outermost table that isn't in code."""
    opened: list[int] = []
    for found in _CODE_OR_TABLE_TAG.finditer(text):
        if found["tag"] and not found["tag"].startswith("</"):
            opened.append(found.start())
        elif found["tag"] and opened:
            start = opened.pop()
            if not opened:
                yield start, found.end()


def _html_rows(text: str, start: int, end: int) -> Iterator[Span]:
    """Yield a table's header, if any, and its rows. Rows that share a cell stay together."""
    if re.search(r"(?m)^#{1,6} ", text[start:end]):  # it lays out a page
        return
    starts = _row_starts(text, start, end)
    rows = [text[a:b].lower() for a, b in pairwise([start, *starts[1:], end])]
    heads = _header_rows(rows)
    cuts, reach = [start], heads
    for at, row in enumerate(rows):
        if at >= max(reach, 1):
            cuts.append(starts[at])
        reach = max([reach, *(at + int(count) for count in _ROWSPAN.findall(row))])
    for a, b in pairwise([*cuts, end]):
        line = " ".join(_STYLING.sub("", text[a:b]).split())
        if a == start and heads:
            line = re.sub(r"(?i)(</tr>) ?(?=<tr)", "\\1\n", line) + "\n"
        yield Span(line, a, a + len(text[a:b].rstrip()), "row", a)


def _row_starts(text: str, start: int, end: int) -> list[int]:
    starts, depth = [], 0
    for tag in _STRUCTURE.finditer(text, start, end):
        depth += {"<table": 1, "</table": -1}.get(tag[0].lower(), 0)
        if depth == 1 and tag[0].lower() == "<tr":
            starts.append(tag.start())
    return starts


def _header_rows(rows: list[str]) -> int:
    """Count the rows in `<thead>`, or else those at the top that have only `<th>` with text."""
    for at, row in enumerate(rows):
        if "</thead" in row:
            return at + 1
    for at, row in enumerate(rows):
        if re.search(r"<td\b(?![^<>]*>\s*</td)", row):
            if at or re.search(r"<th\b", row):  # a row with both is a name and its value
                return at
            return 2 if "colspan" in row and len(rows) > 2 else 1  # converters write only <td>
    return 1
