"""Table rows as sentences, for models that were trained on prose."""

import re

from selfrag_graph.text.sentences import Span, split_sentences


def header_of(row: Span, spans: list[Span]) -> Span | None:
    """The header of the table that a row is in. A header's span includes the line under it."""
    above = [s for s in spans if s.kind == "row" and "\n" in s.text and s.start <= row.start]
    return above[-1] if row.kind == "row" and above else None


def row_as_prose(row: Span, spans: list[Span]) -> str:
    """Spell out a row: "City: Leeds, Fee: $7." A header gives "", and a non-row its own text."""
    header = header_of(row, spans)
    if header is None:
        return row.text
    pairs = (pair for pair in zip(_cells(header), _cells(row), strict=False) if pair[1])
    named = (f"{name}: {cell}" if name else cell for name, cell in pairs)
    return "" if row is header else ", ".join(named) + "."


def as_prose(text: str) -> str:
    """The text with its tables' rows spelled out."""
    spans = split_sentences(text) if "|" in text else []
    for span in reversed(spans):
        text = text[: span.start] + row_as_prose(span, spans) + text[span.end :]
    return text


def _cells(row: Span) -> list[str]:
    line = row.text.splitlines()[0].strip().removeprefix("|")
    cells = re.split(r"(?<!\\)\|", re.sub(r"(?<!\\)\|$", "", line))
    return [cell.strip().replace("\\|", "|") for cell in cells]
