"""Do some lines back a claim, and which? How the critic is asked."""

import re
from itertools import groupby
from typing import NamedTuple

from selfrag_graph.backends.local import critic
from selfrag_graph.backends.local.critic import tokens
from selfrag_graph.backends.local.evidence import MAX_WORDS, SPARE_WORDS, Line, chosen, lines_in
from selfrag_graph.backends.local.rules.figures import in_one_form
from selfrag_graph.roles import Request
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.tables import row_as_prose

# In tokens.
_HEADING, _QUESTION, _BEFORE, _CLAIM = 48, 48, 48, 300
_DOUBT, _FEW_WORDS = 0.03, 20
_HEADER = re.compile(r".*\|.*\n[-:| \t]+")


class Finding(NamedTuple):
    probabilities: dict[str, float]
    """One for each of the critic's `SUPPORT` labels."""
    lines: list[tuple[Line, float]]
    """Each line that was read, with the log-odds that it backs the claim."""


def examine(request: Request) -> Finding:
    given, lines = encoded(request)
    if len(given.ids) > critic.MAX_TOKENS:  # figures take many tokens, and the last lines were cut
        given, lines = encoded(request, MAX_WORDS // 2, SPARE_WORDS // 3)
    said = critic.run(given)
    if _DOUBT < said.support["empty"] <= 0.5:  # beside much evidence, a greeting seems backed
        alone = critic.run(encoded(request, _FEW_WORDS, 0)[0]).support
        if alone["empty"] > 0.5:
            return Finding(alone, [])
    return Finding(said.support, [*zip(lines, said.points["backs"], strict=True)])


def fits(request: Request) -> bool:
    """Whether the claim leaves room for evidence in the model's input."""
    return len(tokens(claim_in(request))) <= _CLAIM


def encoded(
    request: Request, words: int = MAX_WORDS, spare: int = SPARE_WORDS
) -> tuple[critic.Input, list[Line]]:
    """The chosen lines under their headings, then the question, the sentence before, the claim."""
    claim, question = in_one_form(claim_in(request)), request.query
    last = request.earlier[-1].text if request.earlier else ""
    before = "" if _HEADER.fullmatch(last) else readable(last)  # a row has its header's names
    start, end = critic.marks()
    asked = [
        *(tokens("Question:") + tokens(question)[-_QUESTION:] if question.strip() else []),
        *(tokens("Before:") + tokens(before)[:_BEFORE] if before else []),
    ]
    asked += tokens(f"Answer: {claim}" if asked else claim)
    ids, places, max_tokens = [start], [], critic.MAX_TOKENS - len(asked)
    lines = chosen(lines_in(request.passages), claim, f"{question} {before}", words, spare)
    shown = []
    for at, its_lines in groupby(lines, lambda line: line.passage):
        heading = request.passages[at].heading
        ids += tokens(f"{heading}:")[-_HEADING:] if heading else []
        for line in its_lines:
            if piece := tokens(in_one_form(line.text))[: max(max_tokens - len(ids), 0)]:
                places.append(slice(len(ids), len(ids) + len(piece)))
                shown.append(line)
                ids += piece
    return critic.Input([*ids[:max_tokens], end, *asked, end], places), shown


def claim_in(request: Request) -> str:
    """The sentence without markup. A table's row gets the names from the header before it."""
    claim = request.draft or ""
    if "|" in claim and (header := header_before(request)):
        spans = split_sentences(f"{header}\n{claim}")
        claim = row_as_prose(spans[-1], spans) or claim
    return " ".join(readable(claim).split())


def header_before(request: Request) -> str | None:
    """The last table header among the sentences before the claim."""
    headers = [each.text for each in request.earlier if _HEADER.fullmatch(each.text)]
    return headers[-1] if headers else None
