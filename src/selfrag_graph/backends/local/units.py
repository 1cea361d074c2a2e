"""Grow one line of a section into a whole unit: a paragraph, a list, or a row with its header."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import NamedTuple

from selfrag_graph.backends.local.rules.discourse import REFERS_BACK, is_negated
from selfrag_graph.backends.local.sections import Section
from selfrag_graph.text.sentences import Span, extended, split_sentences, step_at, unwrapped
from selfrag_graph.text.tables import header_of
from selfrag_graph.text.words import coverage, terms, words

MAX_WORDS = 120
MAX_WORDS_OF_A_LIST = 600
_MAX_WORDS_OF_A_CAPTION, _FEW_WORDS = 20, 10
CUT = "…"
_HOW = re.compile(
    r"\bhow (?:do|to|can|should|would|is|are)\b|\b(?:steps|procedure)\b", re.IGNORECASE
)


class Unit(NamedTuple):
    text: str
    incomplete: bool = False
    """Whether something that belongs to it was cut, or lies beyond the passage."""


def around(
    main: Span,
    section: Section,
    question: str,
    gains: Mapping[Span, float],
    *,
    continues: bool = False,
) -> Unit:
    """Quote `main`, the neighbours that add to it, and what they can't be understood without.

    `gains` is positive for each line that is worth adding. One that it lacks is not. `continues`
    says that the section goes on beyond its passage.
    """
    lines = section.lines
    if header := header_of(main, [*lines]):
        return _row(main, header, lines, gains)
    at = lines.index(main)
    first = at - _worth_adding(lines[:at][::-1], gains)
    last = at + _worth_adding(lines[at + 1 :], gains)
    last += _introduces_next(lines, last)
    limit, cut = MAX_WORDS, continues and last == len(lines) - 1 and lines[last].leads_in
    if items := _list_among(section, first, last):
        start, end = items[0], items[-1]
        numbered, introduced = step_at(section.text, lines[start]) is not None, first < start
        # Without gains, nothing says that the other items aren't wanted.
        detail = gains and last - first < 4 and _asks_for_a_detail(question, main, section, start)
        if length(lines[min(first, start) : max(last, end) + 1]) <= MAX_WORDS:
            first, last = min(first, start), max(last, end)
        elif (numbered or introduced) and not detail:  # the prose around it goes
            first, last = min(at, start - introduced), max(at, end)
            limit = MAX_WORDS_OF_A_LIST
        step = max(step_at(section.text, lines[each]) or 0 for each in (first, start))
        begun_earlier = step > 1 or (continues and start == 0 and not numbered)
        runs_on = continues and not section.text[lines[end].end :].strip()
        cut |= first > start or last < end or begun_earlier or runs_on
    first -= _refers_back(lines, first, question)
    lead_in = lead_in_of(lines, first)
    while first < last and length([*lead_in, *lines[first : last + 1]]) > limit:
        if last > at and (first == at or last - at >= at - first):
            last -= 1
        else:
            first += 1
        lead_in, cut = lead_in_of(lines, first), True
    if first == last and length([main]) > MAX_WORDS:
        return Unit(_excerpt(main, question), incomplete=True)
    quoted = _text(section, lines[first : last + 1], marked=first < last or bool(lead_in))
    return Unit("\n\n".join([*map(flat, lead_in), quoted]), cut)


def length(lines: Iterable[Span]) -> int:
    return sum(len(line.text.split()) + (line.lead < line.start) for line in lines)


def flat(line: Span) -> str:
    return line.text if line.kind == "code" else " ".join(line.text.split())


def paragraph(lines: Sequence[Span]) -> str:
    """Join sentences into one paragraph, or into several if two would then read as one."""
    return reduce(extended, map(flat, lines))


def _row(main: Span, header: Span, lines: Sequence[Span], gains: Mapping[Span, float]) -> Unit:
    """A row under its header, with a second one if that gains."""
    others = [row for row in lines if row.kind == "row" and row not in (main, header)]
    second = [r for r in others if gains.get(r, 0) > 0 and header_of(r, [*lines]) == header]
    rows = [main, *sorted(second, key=lambda row: -gains[row])[:1]]
    text = "\n".join(row.text for row in [header, *sorted(rows, key=lambda row: row.start)])
    # The line above a table may have its unit: "All figures are in thousands."
    above = [s for s in lines[: lines.index(header)][-1:] if s.kind == "prose"]
    caption = [flat(line) for line in above if length([line]) <= _MAX_WORDS_OF_A_CAPTION]
    return Unit("\n\n".join([*caption, text]), incomplete=len(second) > 1)


def _worth_adding(onward: Sequence[Span], gains: Mapping[Span, float]) -> int:
    """How many of these lines, taken in order, gain the most. A table's rows are never taken."""
    rows = [at for at, line in enumerate(onward) if line.kind == "row"]
    totals = [
        0.0,
        *accumulate(gains.get(line, -1) for line in onward[: min(rows, default=len(onward))]),
    ]
    return totals.index(max(totals))


def _introduces_next(lines: Sequence[Span], at: int) -> bool:
    """Whether it is a title, ends in a colon, or has a list after it: "There are three kinds."."""
    if at + 1 == len(lines) or lines[at + 1].kind == "row":
        return False
    is_title = _is_a_fragment(lines[at]) and not _is_a_fragment(lines[at + 1])
    opens_list = _listed(lines, at + 1) and not _listed(lines, at)
    return is_title or lines[at].leads_in or opens_list


def _is_a_fragment(line: Span) -> bool:
    return line.kind == "prose" and line.text[-1].isalnum() and length([line]) < _FEW_WORDS


def _list_among(section: Section, first: int, last: int) -> range:
    """The lines of the last list that these reach into. One bullet alone is a fact, and no list."""
    lines = section.lines
    if not (listed := [at for at in range(first, last + 1) if _listed(lines, at)]):
        return range(0)
    inside = {at for at in range(len(lines)) if _listed(lines, at)}
    # A note or a picture between steps 2 and 3 doesn't end the procedure.
    steps = [
        (at, n) for at in sorted(inside) if (n := step_at(section.text, lines[at])) is not None
    ]
    inside.update(*(range(a, b) for (a, m), (b, n) in pairwise(steps) if n == m + 1))
    start = end = listed[-1]
    while start - 1 in inside:
        start -= 1
    while end + 1 in inside:
        end += 1
    several = first < last or step_at(section.text, lines[start]) is not None
    return range(start, end + 1) if several else range(0)


def _asks_for_a_detail(question: str, main: Span, section: Section, start: int) -> bool:
    """Whether it asks what only `main` is about, and not for the list that begins at `start`.

    Under "Sitting a quiz", "Can I bring a calculator?" does, and "How do I sit a quiz?" doesn't.
    """
    above = " ".join([section.heading, *(line.text for line in section.lines[:start][-1:])])
    return bool(terms(question) & terms(main.text) - terms(above)) and not _HOW.search(question)


def _refers_back(lines: Sequence[Span], at: int, question: str) -> bool:
    """Whether it needs the line before: "We replace it" does, for a question about laptops."""
    if at == 0 or lines[at - 1].kind == "row":
        return False
    before, text = lines[at - 1].text, lines[at].text
    unnamed = terms(question) & terms(before) - terms(text)
    return bool(REFERS_BACK.match(text) or (unnamed and {"it", "them"}.intersection(words(text))))


def lead_in_of(lines: Sequence[Span], at: int) -> list[Span]:
    """The line that opens an item's list, if any: "You must not:" changes what the item says."""
    start = _start_of_list(lines, at) if _listed(lines, at) else 0
    return [line for line in lines[:start][-1:] if line.leads_in]


def _start_of_list(lines: Sequence[Span], at: int) -> int:
    while at > 0 and _listed(lines, at - 1):
        at -= 1
    return at


def _listed(lines: Sequence[Span], at: int) -> bool:
    """Whether it is in a list. A step that has a code block is of the kind `code`."""
    line = lines[at]
    in_step = line.lead < line.start or (at > 0 and lines[at - 1].kind == "item")
    return line.kind == "item" or (line.kind == "code" and in_step)


def _text(section: Section, lines: Sequence[Span], *, marked: bool) -> str:
    """The lines as they stand, less the indent of the first, which may be deep in a list."""
    start = lines[0].lead if marked else lines[0].start
    opening = section.text[section.text.rfind("\n", 0, start) + 1 : start]
    indent = "" if opening.strip() else opening
    text = unwrapped(section.text[start : lines[-1].end].replace(f"\n{indent}", "\n"))
    # Out of their context the lines may run together, and would then no longer be quotes.
    apart = [span.text.split() for span in split_sentences(text)]
    return text if apart == [line.text.split() for line in lines] else paragraph(lines)


def _excerpt(line: Span, question: str) -> str:
    """Shorten code to its first lines, and a sentence to the clauses closest to the question."""
    text = flat(line)
    if fence := re.search(r"```+|~~~+", text):
        ends = [end.start() for end in re.finditer("\n", text) if end.start() > fence.end()]
        fitting = [end for end in ends if len(text[:end].split()) < MAX_WORDS - 1]
        return f"{text[: max(fitting)]}\n{CUT}\n{fence[0]}" if fitting else text
    said, size = text.split(), MAX_WORDS - 2
    starts = [*range(0, len(said) - size, size // 4), len(said) - size]
    starts = [at for at in starts if not is_negated(" ".join(said[:at]))]  # a "not" must stay
    start = max(starts, key=lambda at: coverage(question, " ".join(said[at : at + size])))
    marks = [CUT] * (start > 0), [CUT] * (start + size < len(said))
    return " ".join([*marks[0], *said[start : start + size], *marks[1]])
