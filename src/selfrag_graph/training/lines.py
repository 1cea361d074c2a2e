"""What a model is trained on: lines in the paper's format, and labelled examples made into such."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from selfrag_graph.backends.reflection.codec import Codec, Ids
from selfrag_graph.backends.reflection.tokens import (
    GROUPS,
    Piece,
    Token,
    paragraph,
    parse,
    prompt,
    text_of,
)
from selfrag_graph.base.files import read_objects
from selfrag_graph.errors import InputError, validating
from selfrag_graph.roles import JudgeName
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.training.examples import Example

__all__ = ["Encoded", "Line", "lines_from", "read_lines", "token_for"]

_Subject = tuple[str, str, str]

# The labels that the paper has no token for.
_NEAREST = {"creative": "no", "off_topic": "retrieve", "partial": "relevant"}


@dataclass(frozen=True)
class Encoded:
    ids: Ids
    learned: tuple[bool, ...]
    """For each token, whether the loss covers it."""


@dataclass(frozen=True)
class Line:
    prompt: str
    response: Sequence[Piece]
    given: int = 0
    """How many of the response's pieces are only context."""
    ends: bool = True
    """False for a line that stops at a verdict, where the response would go on."""

    def encode(self, codec: Codec) -> Encoded:
        """The prompt and the passages' text are never learned."""
        parts = [(codec.prompt(self.prompt), False)]
        for place, (ids, is_passage) in enumerate(codec.response(self.response)):
            parts.append((ids, place >= self.given and not is_passage))
        parts += [((codec.end,), True)] * self.ends
        return Encoded(
            tuple(id for ids, _ in parts for id in ids),
            tuple(learned for ids, learned in parts for _ in ids),
        )


class _Annotated(BaseModel):
    version: Literal[1] = 1
    instruction: str
    input: str | None = None
    output: str = Field(min_length=1)


def read_lines(path: Path, *, drafts: bool) -> list[Line]:
    """A file may hold both annotated lines and labelled examples."""
    lines, examples = [], []
    for where, row in read_objects(path):
        with validating(f"row in {where}"):
            if "role" in row:
                examples.append(Example.model_validate(row))
            else:
                line = _Annotated.model_validate(row)
                lines.append(Line(prompt(line.instruction, line.input), parse(line.output)))
    if not (examples or any(isinstance(p, Token) for line in lines for p in line.response)):
        raise InputError(f"{path} has no reflection tokens: run selfrag train annotate on it")
    return [*lines, *lines_from(examples, drafts=drafts)]


def lines_from(examples: Sequence[Example], *, drafts: bool) -> Iterator[Line]:
    """Each example's verdict, after the response that leads up to it.

    With `drafts`, the text of a draft that is rated 5 and fully supported is learned too.
    """
    support = {_subject(e): token_for("support", e.label) for e in examples if e.role == "support"}
    for example in examples:
        lead: list[Piece] = []
        if example.role != "gate":
            lead += paragraph(example.passages) if example.passages else [Token.NO_RETRIEVAL]
        if example.role in ("support", "utility"):
            lead += [Token.RELEVANT] if example.passages else []
        asked, before_draft = prompt(example.question), len(lead)
        lead += [example.draft or ""] if example.role in ("support", "utility") else []
        if example.role == "utility" and example.passages:
            lead.append(_support_of(example, support))
        response = [*lead, token_for(example.role, example.label)]
        if drafts and example.label == "5" and not {Token.PARTIAL, Token.NONE} & {*lead}:
            yield Line(asked, response, before_draft)
        else:
            yield Line(asked, response, len(lead), ends=False)


def token_for(role: JudgeName, label: str) -> Token:
    return GROUPS[role].get(label) or GROUPS[role][_NEAREST[label]]


def _subject(example: Example) -> _Subject:
    return example.question, text_of(example.passages), example.draft or ""


def _support_of(example: Example, labelled: dict[_Subject, Token]) -> Token:
    """The worst label of the draft or of its sentences. A draft with none counts as supported."""
    question, evidence, draft = _subject(example)
    parts = [draft, *(span.text for span in split_sentences(draft))]
    found = {labelled.get((question, evidence, part)) for part in parts}
    return next((token for token in (Token.NONE, Token.PARTIAL) if token in found), Token.FULL)
