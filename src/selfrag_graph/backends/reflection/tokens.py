"""The paper's tokens, and its way of laying out a response."""

import re
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import JudgeName
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import unwrapped


class Token(Enum):
    """The reflection tokens, in the order of the published models' vocabulary."""

    NO_RETRIEVAL = "[No Retrieval]"
    RETRIEVAL = "[Retrieval]"
    CONTINUE = "[Continue to Use Evidence]"
    IRRELEVANT = "[Irrelevant]"
    RELEVANT = "[Relevant]"
    OPEN = "<paragraph>"
    CLOSE = "</paragraph>"
    UTILITY_1 = "[Utility:1]"
    UTILITY_2 = "[Utility:2]"
    UTILITY_3 = "[Utility:3]"
    UTILITY_4 = "[Utility:4]"
    UTILITY_5 = "[Utility:5]"
    FULL = "[Fully supported]"
    PARTIAL = "[Partially supported]"
    NONE = "[No support / Contradictory]"


Piece = Token | str
"""Part of a response. The string "[Relevant]" is only text, so a passage can't forge a token."""

GROUPS: Mapping[JudgeName, Mapping[str, Token]] = {
    "gate": {"retrieve": Token.RETRIEVAL, "no": Token.NO_RETRIEVAL, "continue": Token.CONTINUE},
    "relevance": {"relevant": Token.RELEVANT, "irrelevant": Token.IRRELEVANT},
    "support": {"full": Token.FULL, "partial": Token.PARTIAL, "none": Token.NONE},
    "utility": {rating: Token(f"[Utility:{rating}]") for rating in "12345"},
}

_TOKEN = re.compile(f"({'|'.join(re.escape(token.value) for token in Token)})")


def prompt(instruction: str, input: str | None = None) -> str:
    more = f"### Input:\n{input}\n\n" if input else ""
    return f"### Instruction:\n{instruction}\n\n{more}### Response:\n"


def text_of(passages: Iterable[Passage]) -> str:
    """Join headings and clean texts. Lines are unwrapped, or an answer would end at a break."""
    parts = ([passage.heading, unwrapped(readable(passage.text))] for passage in passages)
    return "\n\n".join("\n".join(filter(None, part)) for part in parts)


def paragraph(passages: Iterable[Passage]) -> list[Piece]:
    return [Token.RETRIEVAL, Token.OPEN, text_of(passages), Token.CLOSE]


def parse(response: str) -> list[Piece]:
    """Split a response into pieces: "[Relevant]Yes" gives [Token.RELEVANT, "Yes"]."""
    return [Token(part) if i % 2 else part for i, part in enumerate(_TOKEN.split(response)) if part]


def unparse(pieces: Sequence[Piece]) -> str:
    """Undo `parse`. Text that spells a token is escaped: "[Relevant]" gives "(Relevant)"."""
    return "".join(
        piece.value if isinstance(piece, Token) else _TOKEN.sub(lambda m: f"({m[0][1:-1]})", piece)
        for piece in pieces
    )
