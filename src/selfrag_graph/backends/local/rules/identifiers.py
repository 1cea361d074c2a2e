"""Notice a question about XK-200C, 3.2.1 or rfc-0043.md, when the passage is about another.

A small model splits such names into pieces, and nearly all of the pieces match.
"""

import re

from selfrag_graph.base.passage import Passage
from selfrag_graph.text.markup import readable

_NAME = re.compile(r"[^\W_]+(?:[-._][^\W_]+)*")


def other_identifier(question: str, passage: Passage) -> str | None:
    """The identifier asked about, if the passage lacks it but has another of its shape."""
    held = _identifiers(f"{passage.label} {readable(passage.text)}")
    asked = _identifiers(question)
    # XK-200A is an XK-200, but 3.2.10 is no 3.2.1.
    if any(re.match(rf"{re.escape(each)}(?!\d)", name) for name in held for each in asked):
        return None
    shapes = set(map(_shape, held))
    return min((name for name in asked if _shape(name) in shapes), default=None)


def _identifiers(text: str) -> set[str]:
    """Names with a digit that aren't amounts: "xk-200b" and "2.3.1", but not "2.5" or "5gb"."""
    names = [name.removeprefix("v") for name in _NAME.findall(text.lower())]
    return {
        name
        for name in names
        if (name[:1].isalpha() and any(map(str.isdigit, name))) or _shape(name) == "0.0.0"
    }


def _shape(name: str) -> str:
    """Keep the opening letters, and of the rest only their kind: "xk-200b" gives "xk-0a"."""
    opening, rest = re.split(r"(?=\d)|$", name, maxsplit=1)
    return opening + re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", rest))
