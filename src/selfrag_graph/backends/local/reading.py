"""Does a passage answer a question, and with which lines? How the critic is asked.

One reading of a passage serves the grader, the writer and the utility judge.
"""

import re
from collections.abc import Sequence

from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.sections import Section
from selfrag_graph.backends.local.skimming import Reading, skim
from selfrag_graph.base.passage import Passage
from selfrag_graph.text.sentences import Span
from selfrag_graph.text.tables import header_of, row_as_prose
from selfrag_graph.text.words import words

LEAST_ODDS = -1.0
"""From these log-odds of answering, a section may be quoted, and a copy of it passes as it is."""

# In tokens.
_HEADING, _QUESTION, _LINE, _OPENING, _BODY = 28, 128, 80, 16, 110
# In log-odds, chosen on tuning questions. Under this the reranker's word is taken.
_NOT_WORTH_READING = -4.5
_RERANKER_WEIGHT, _WEIGHT_OF_ITS_LINES = 0.45, 0.5
_PENALTY_A_LINE_AWAY = 0.3


def read(question: str, passage: Passage) -> Reading:
    """The critic's reading of the lines that the reranker likes best, with both their scores."""
    question = respelled(question, passage)
    skimmed = skim(question, passage)
    # Among sections that surely don't answer, the reranker's share says which are closest.
    share = _RERANKER_WEIGHT * skimmed.answers
    if skimmed.answers < _NOT_WORTH_READING or not skimmed.lines:
        return skimmed._replace(answers=_NOT_WORTH_READING + share)
    lines = _worth_reading(question, skimmed)
    said = critic.run(encoded(question, skimmed.section, lines))
    own = dict(zip(lines, said.points["answers"], strict=True))
    merit = {
        line: own.get(line, min([*own.values(), 0])) + _WEIGHT_OF_ITS_LINES * odds
        for line, odds in skimmed.lines.items()
    }
    return Reading(max(said.answers, _NOT_WORTH_READING) + share, skimmed.section, merit)


def encoded(question: str, section: Section, lines: Sequence[Span]) -> critic.Input:
    """Some of a section's lines under its heading, and then the question."""
    start, end = critic.marks()
    asked = _asked(question)
    ids = [start, *(critic.tokens(f"{section.heading}:")[-_HEADING:] if section.heading else [])]
    places = []
    for line in lines:
        piece = _tokens(line, section, asked)
        places.append(slice(len(ids), len(ids) + len(piece)))
        ids += piece
    return critic.Input([*ids, end, *asked, end], places)


def _worth_reading(question: str, skimmed: Reading) -> list[Span]:
    """The best line, and the best of those near it that fit. A table's rows are all as near."""
    lines, odds, asked = [*skimmed.lines], skimmed.lines, _asked(question)
    best = lines.index(max(lines, key=odds.__getitem__))
    merit = {
        line: odds[line] - _PENALTY_A_LINE_AWAY * (1 if line.kind == "row" else abs(at - best))
        for at, line in enumerate(lines)
    }
    taken, room = list[Span](), _BODY
    for line in sorted(lines, key=lambda line: (line != lines[best], -merit[line])):
        size = len(_tokens(line, skimmed.section, asked))
        if size > room and len(taken) > 1:
            break
        taken, room = [*taken, line] if size else taken, room - size
    return sorted(taken, key=lines.index)


def respelled(question: str, passage: Passage) -> str:
    """Mend a typo, as "levle", with a word of the passage or by swapping two letters.

    Only one slip is mended, and not in the first letter: "unmetered" is no typo for "metered".
    """
    held = set(words(f"{passage.label} {passage.text}".lower().replace("_", " ")))

    def mended(typed: re.Match[str]) -> str:
        word = typed[0]
        if word in held or len(critic.tokens(word)) == 1:
            return word
        swaps = [word[:n] + word[n + 1] + word[n] + word[n + 2 :] for n in range(1, len(word) - 1)]
        slips = _slips(word)
        close = sorted(w for w in held if w[0] == word[0] and _slips(w) & slips)
        return next((each for each in close + swaps if len(critic.tokens(each)) == 1), word)

    for label in re.findall(r"\b\w+ A\b", passage.text):  # in "plan a", it reads as an article
        question = re.sub(rf"\b{label.lower()}\b", label, question)
    return re.sub(r"\b[a-z]{5,}\b", mended, question)


def _slips(word: str) -> set[str]:
    """The word, less any one letter or none. Two words that are one slip apart share one."""
    return {word[:at] + word[at + 1 :] for at in range(len(word) + 1)}


def _asked(question: str) -> list[int]:
    """A long question keeps its opening and its end."""
    ids = critic.tokens(f"This answers: {question.strip().rstrip('?')}?")
    return ids[:_OPENING] + ids[_OPENING:][-_QUESTION:]


def _tokens(line: Span, section: Section, asked: list[int]) -> list[int]:
    """A row gets its columns' names. A long line keeps its opening and what is asked about."""
    spans = [*section.lines]
    row = header_of(line, spans) and row_as_prose(line, spans)
    ids, size = critic.tokens(row or section.text[line.lead : line.end]), _LINE - _OPENING
    starts = range(_OPENING, max(len(ids) - size, _OPENING) + _OPENING, _OPENING)
    start = max(starts, key=lambda at: len({*asked}.intersection(ids[at : at + size])))
    return ids[:_OPENING] + ids[start : start + size]
