"""Training lines: a prompt and a response with reflection tokens, read or made from examples."""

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

_DraftKey = tuple[str, str, str]  # question, evidence, draft

# A label that the paper has no token for is trained as the nearest one that has a token.
_NEAREST_LABEL = {"creative": "no", "off_topic": "retrieve", "partial": "relevant"}


@dataclass(frozen=True)
class EncodedLine:
    ids: Ids
    learned: tuple[bool, ...]
    """For each token, whether the loss covers it."""


@dataclass(frozen=True)
class TrainingLine:
    prompt: str
    response: Sequence[Piece]
    given: int = 0
    """How many of the response's first pieces are only context, and left out of the loss."""
    ends: bool = True
    """Whether the end-of-text token follows. It doesn't when a line stops at a verdict."""

    def encode(self, codec: Codec) -> EncodedLine:
        """Tokenize the line. The loss never covers the prompt or a passage's text."""
        parts = [(codec.prompt(self.prompt), False)]
        for place, (ids, is_passage) in enumerate(codec.response(self.response)):
            parts.append((ids, place >= self.given and not is_passage))
        parts += [((codec.end,), True)] * self.ends
        return EncodedLine(
            tuple(id for ids, _ in parts for id in ids),
            tuple(learned for ids, learned in parts for _ in ids),
        )


class _AnnotatedRow(BaseModel):
    version: Literal[1] = 1
    instruction: str
    input: str | None = None
    output: str = Field(min_length=1)


def read_lines(path: Path, *, drafts: bool) -> list[TrainingLine]:
    """Read a file of annotated lines, labelled examples or both. See `lines_from` for `drafts`."""
    lines, examples = [], []
    for where, row in read_objects(path):
        with validating(f"row in {where}"):
            if "role" in row:
                examples.append(Example.model_validate(row))
            else:
                line = _AnnotatedRow.model_validate(row)
                lines.append(TrainingLine(prompt(line.instruction, line.input), parse(line.output)))
    if not (examples or any(isinstance(p, Token) for line in lines for p in line.response)):
        raise InputError(f"{path} has no reflection tokens: run selfrag train annotate on it")
    return [*lines, *lines_from(examples, drafts=drafts)]


def lines_from(examples: Sequence[Example], *, drafts: bool) -> Iterator[TrainingLine]:
    """Turn each example into a line whose response ends with the token of its label.

    With `drafts`, the text of a draft that is rated 5 and fully supported is learned too.
    """
    support = {_key(e): token_for("support", e.label) for e in examples if e.role == "support"}
    for example in examples:
        prefix: list[Piece] = []
        if example.role != "gate":
            prefix += paragraph(example.passages) if example.passages else [Token.NO_RETRIEVAL]
        has_draft = example.role in ("support", "utility")
        prefix += [Token.RELEVANT] if has_draft and example.passages else []
        asked, before_draft = prompt(example.question), len(prefix)
        prefix += [example.draft or ""] if has_draft else []
        if example.role == "utility" and example.passages:
            prefix.append(_support_of(example, support))
        response = [*prefix, token_for(example.role, example.label)]
        if drafts and example.label == "5" and not {Token.PARTIAL, Token.NONE} & {*prefix}:
            yield TrainingLine(asked, response, before_draft)
        else:
            yield TrainingLine(asked, response, len(prefix), ends=False)


def token_for(role: JudgeName, label: str) -> Token:
    return GROUPS[role].get(label) or GROUPS[role][_NEAREST_LABEL[label]]


def _key(example: Example) -> _DraftKey:
    return example.question, text_of(example.passages), example.draft or ""


def _support_of(example: Example, labelled: dict[_DraftKey, Token]) -> Token:
    """Find the worst support label of the draft or its sentences. Unlabelled counts as full."""
    question, evidence, draft = _key(example)
    parts = [draft, *(span.text for span in split_sentences(draft))]
    found = {labelled.get((question, evidence, part)) for part in parts}
    return next((token for token in (Token.NONE, Token.PARTIAL) if token in found), Token.FULL)
