"""Sentences with exact offsets, in plain text and Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import Literal

import sentencex
from markdown_it import MarkdownIt

from selfrag_graph.text.language import language_of

Kind = Literal["prose", "item", "row", "heading", "code"]

# Indented text and HTML are prose here: plain-text files indent freely.
_MARKDOWN = MarkdownIt("zero").enable(
    ["blockquote", "fence", "heading", "hr", "lheading", "list", "table"]
)
_MARKDOWN.core.ruler.enableOnly(["normalize", "block"])
_MARKER = re.compile(r"(?:\s*(?:>|[-*+]\s|\d{1,3}[.)]\s))*\s*")
_PAGE_NUMBER = re.compile(r"(?m)^[^\S\r\n]*- \d+ -[^\S\r\n]*(?=\r?$)")
_RULE = re.compile(r"[-*_\s]*")
_CLOSING_MARKS = re.compile(r"(?<=[.!?])[*_]+(?!\S)")  # as in "**Note.** It is free."
# Where a full stop ends no sentence: after an ordinal, an initial or an abbreviation.
_GOES_ON = {
    # A short German text passes for English, so its dates are known here too.
    "en": re.compile(
        r"\b[ap]\.m\. +(?=[A-Z]{2,4}\b|\w+ [Tt]ime\b)"
        r"|\b(?:[Aa]m|vom|zum|dem|den|bis) \d{1,2}\. +"
        r"(?=(?:Januar|Februar|März|April|Mai|Ju[nl]i|August|Oktober|(?:Sept|Nov|Dez)ember)\b)"
    ),
    "de": re.compile(
        r"\b(?:(?:[AaIi]m|[Dd]e[mnrs]|[Dd]as|[Dd]ie|vom|zu[mr]|beim|und|bis) \d{1,2}|[a-z])\. +"
    ),
    "ru": re.compile(r"\. +(?=[а-яё])"),
    "ar": re.compile(r"(?<!\S)[دأص]\. +"),
}
# The splitter's time grows with the square of its input.
_WINDOW = 10_000
_LONGEST_KEPT = 500_000
_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Span:
    """A sentence, a heading or a table row. A code block goes with the sentence before it."""

    text: str
    start: int
    end: int
    kind: Kind
    lead: int
    """Where it begins when its list marker is counted."""

    @property
    def asks(self) -> bool:
        """Whether it is a question, in bold type or not."""
        return self.kind in ("prose", "item") and self.text.rstrip("*_").endswith(("?", "？"))

    @property
    def leads_in(self) -> bool:
        """Whether it ends in a colon, in bold type or not, as "You must never:" does."""
        return self.text.rstrip("*_").endswith(":")


def split_sentences(text: str) -> list[Span]:
    """Spans in order. They leave out only spacing, list markers and horizontal rules."""
    split = _split_short if len(text) <= _WINDOW else _split_long
    return list(split(text) if len(text) <= _LONGEST_KEPT else _split(text))


def _split(text: str) -> list[Span]:
    spans: list[Span] = []
    for kind, begin, end in _blocks(text):
        block = text[begin:end]
        if _RULE.fullmatch(block):
            continue
        lead, end = end - len(block.lstrip()), begin + len(block.rstrip())
        if kind == "code" and spans and spans[-1].kind != "heading":
            last = spans[-1]
            spans[-1] = replace(last, text=text[last.start : end], end=end, kind="code")
        elif kind in ("prose", "item"):
            marker = _MARKER.match(text, lead, end)
            body = marker.end() if marker and marker.end() < end else lead
            for start, stop in _sentences(text, body, end):
                spans.append(Span(text[start:stop], start, stop, kind, min(lead, start)))
                lead = end
        else:
            spans.append(Span(text[lead:end], lead, end, kind, lead))
    return spans


# Each node splits a draft and its passages again, and each citation its passage.
_split_short, _split_long = lru_cache(maxsize=256)(_split), lru_cache(maxsize=8)(_split)


def extended(text: str, addition: str) -> str:
    """Join the two by a space, a newline or a blank line: the first that changes no sentence."""
    apart = [(span.text, span.kind) for part in (text, addition) for span in split_sentences(part)]
    for gap in (" ", "\n") if text else ():
        if [(span.text, span.kind) for span in split_sentences(text + gap + addition)] == apart:
            return text + gap + addition
    return f"{text}\n\n{addition}".strip()


def steps_in(text: str) -> list[int]:
    """List the numbers of the text's numbered items: steps 1 and 2 give [1, 2]."""
    return [n for span in split_sentences(text) if (n := step_at(text, span)) is not None]


def step_at(text: str, span: Span) -> int | None:
    """The number of the step that a span begins, if it begins one."""
    number = re.match(r"\d+", text[span.lead : span.start])
    return int(number[0]) if number else None


def unwrapped(text: str) -> str:
    """The text without the line breaks inside its sentences."""
    for span in reversed(split_sentences(text) if "\n" in text else []):
        if span.kind in ("prose", "item"):
            text = text[: span.start] + re.sub(r"\s*\n\s*", " ", span.text) + text[span.end :]
    return text


def without(text: str, spans: list[Span]) -> str:
    """The text with these spans cut out, and its paragraphs kept."""
    for span in sorted(spans, key=lambda span: -span.start):
        before, after = text[: span.start], text[span.end :].lstrip(" \t")
        text = (before if after[:1].strip() else before.rstrip(" \t")) + after
    return re.sub(r"\n{3,}", "\n\n", text).strip()


def _blocks(text: str) -> Iterator[tuple[Kind, int, int]]:
    """Cut the text at each Markdown block, and yield each part's kind, start and end."""
    lines = [0, *(end.end() for end in _LINE_END.finditer(text))]
    kinds: dict[str, Kind] = {"heading_open": "heading", "tr_open": "row", "fence": "code"}
    starts: dict[int, Kind] = {}
    lists = 0
    # "- 12 -" is no bullet. As an indented rule it begins no list, and ends none.
    for token in _MARKDOWN.parse(_PAGE_NUMBER.sub("   ***", text)):
        if token.tag in ("ul", "ol"):
            lists += token.nesting
        if token.map and token.type in (*kinds, "paragraph_open", "hr"):
            kind = kinds.get(token.type, "item" if lists else "prose")
            starts.setdefault(lines[token.map[0]], kind)
    starts.setdefault(0, "prose")
    for begin, end in pairwise([*sorted(starts), len(text)]):
        yield starts[begin], begin, end


def _sentences(text: str, begin: int, end: int) -> Iterator[tuple[int, int]]:
    # Line ends inside a paragraph are only wrapping.
    flat = re.sub(r"[\r\n\f\ud800-\udfff]", " ", text[begin:end])
    language = language_of(flat) or language_of(text)
    if language is None or language not in _GOES_ON:
        language = "en"  # whose rules know Chinese punctuation too
    inside = {match.end() for match in _GOES_ON[language].finditer(flat)}
    past = {match.start(): match.end() for match in _CLOSING_MARKS.finditer(flat)}
    cuts = sorted({0, *(past.get(at, at) for at in _starts(flat, language))} - inside)
    for start, stop in pairwise([*cuts, len(flat)]):
        piece = text[begin + start : begin + stop]
        if piece.strip():
            yield begin + stop - len(piece.lstrip()), begin + start + len(piece.rstrip())


def _starts(flat: str, language: str) -> Iterator[int]:
    at = 0
    while True:
        found = sentencex.get_sentence_boundaries(language, flat[at : at + _WINDOW])
        starts = [sentence["start_index"] for sentence in found]
        if at + _WINDOW >= len(flat):
            yield from (at + start for start in starts if start)
            return
        # The window's end may cut a quotation or an abbreviation, so its last part is read again.
        sure = [start for start in starts if start <= _WINDOW * 0.8]
        yield from (at + start for start in sure if start)
        at += max(sure, default=0) or int(_WINDOW * 0.8)
