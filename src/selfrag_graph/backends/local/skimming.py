"""The reranker skims a whole passage, so that the critic need read only a few lines of it."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from selfrag_graph.backends.local.models import check_question
from selfrag_graph.backends.local.sections import Section, is_table_header, sections_of
from selfrag_graph.base.passage import Passage
from selfrag_graph.models.reranker import run, tokenizer, tokens
from selfrag_graph.text.language import is_english
from selfrag_graph.text.sentences import Span

NOTHING = -12.0
"""The log-odds for a passage with no text to read."""

# In tokens. A window is the question, the heading and as many lines as fit.
_HEADING, _LINE, _BODY, _WINDOW = 48, 96, 256, 512


class Reading(NamedTuple):
    """What a model makes of a section."""

    answers: float
    """The log-odds that the section answers the question."""
    section: Section
    lines: dict[Span, float]
    """Each line's merit, in log-odds, as a part of the answer."""


class Window(NamedTuple):
    """One input of the model."""

    question: list[int]
    text: list[int]
    places: dict[Span, slice]
    """Where each line's tokens are in `question + text`."""


def skim(question: str, passage: Passage) -> Reading:
    """The reading of the section that answers best."""
    return max(
        skim_all(question, passage),
        key=lambda reading: reading.answers,
        default=Reading(NOTHING, Section("", "", ()), {}),
    )


def skim_all(question: str, passage: Passage) -> list[Reading]:
    """A reading of each section. A passage in another language has none."""
    sections = sections_of(passage.label, passage.text) if is_english(passage.text) else []
    return [_skim(question, section) for section in sections]


@lru_cache(maxsize=256)
def _skim(question: str, section: Section) -> Reading:
    best, lines = NOTHING, {line: NOTHING for line in section.lines if not is_table_header(line)}
    for window in windows(question, section):
        answers, by_token = run(window.question, window.text)
        best = max(best, answers)
        for line, place in window.places.items():
            lines[line] = max(lines[line], float(by_token[place].mean()))
    return Reading(best, section, lines)


def windows(question: str, section: Section) -> Iterator[Window]:
    """Tokenize a section into as few inputs as hold it. Each repeats a table's header."""
    asked = tokenizer().encode(question.strip().rstrip("?")).ids
    check_question(asked)
    end = asked[-1:]
    heading = tokens(f"{section.heading}.")[-_HEADING:] if section.heading else []
    max_tokens = min(_BODY, _WINDOW - len(asked) - len(heading) - 1)
    body: list[int] = []
    header: list[int] = []
    places: dict[Span, slice] = {}
    for line, piece in _pieces(section):
        if len(body) + len(piece) > max_tokens:
            yield Window(asked, heading + body + end, places)
            body, places = header[: max_tokens - _LINE] if line.kind == "row" else [], {}
        start = len(asked) + len(heading) + len(body)
        body += piece
        if is_table_header(line):
            header = piece
        else:
            places[line] = slice(places.get(line, slice(start, 0)).start, start + len(piece))
    yield Window(asked, heading + body + end, places)


def _pieces(section: Section) -> Iterator[tuple[Span, list[int]]]:
    """Each line's tokens. A long line gives several pieces, and long code only its start."""
    for line in section.lines:
        ids = tokens(section.text[line.lead : line.end])
        for start in range(0, min(len(ids), _LINE) if line.kind == "code" else len(ids), _LINE):
            yield line, ids[start : start + _LINE]
