"""A passage as the critic reads it: clean lines, each under the heading that it belongs to."""

from dataclasses import dataclass
from functools import lru_cache

from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import Span, split_sentences


@dataclass(frozen=True)
class Section:
    heading: str
    text: str
    """The whole passage, cleaned. The lines' offsets point into it."""
    lines: tuple[Span, ...]
    """Sentences, list items, table rows and code blocks."""


@lru_cache(maxsize=256)
def sections_of(label: str, text: str) -> list[Section]:
    """Cut a passage at its headings. A question in an FAQ counts as the heading of its answer.

    Args:
        label: The file's name and the headings above the passage.
        text: The passage, in Markdown or plain text.
    """
    label, text = readable(label), readable(text)
    groups: list[tuple[str, list[Span]]] = [(label, [])]
    spans = split_sentences(text)
    for at, span in enumerate(spans):
        if span.kind == "heading" or _opens_entry(text, spans, at):
            own = " ".join(span.text.split()).strip("#=-*_ ")
            groups.append((label if own in label else f"{label} > {own}".removeprefix(" > "), []))
        else:
            groups[-1][1].append(span)
    return [Section(heading, text, tuple(lines)) for heading, lines in groups if lines]


def _opens_entry(text: str, spans: list[Span], at: int) -> bool:
    """Whether it is a question that begins a line and has an answer. A checklist's have none."""
    span, near = spans[at], [*spans[max(at - 1, 0) : at], *spans[at + 1 : at + 2]]
    begins_line = span.lead == 0 or text[span.lead - 1] == "\n"
    in_checklist = span.kind == "item" and any(other.asks for other in near)
    return span.asks and begins_line and at + 1 < len(spans) and not in_checklist


def is_table_header(line: Span) -> bool:
    return line.kind == "row" and "\n" in line.text
