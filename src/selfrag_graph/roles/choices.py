"""Which of a closed set of answers a text gives."""

import re
from collections.abc import Sequence

from selfrag_graph.text.words import words

__all__ = ["choice_in"]

_HEDGE = re.compile(r" (?:not|no|never|neither|nor|or|t|cannot|unless|whether) ")


def choice_in(text: str, choices: Sequence[str]) -> str | None:
    """The choice that the text is, opens with, or alone names. None when that is in doubt."""
    opening = re.split(r"[.,;:!](?:\s(?!or\b)|$)|\s[-–—(]|\n", text.strip())[0]
    for fold in (str.strip, _folded, _plain):  # so that "C" and "C++" stay apart
        for said in (text, opening):
            same = [choice for choice in choices if fold(choice) == fold(said)]
            if len(same) == 1 and fold(said).strip():
                return same[0]
    said = _plain(text)
    named = [choice for choice in choices if len(choice) > 3 and _plain(choice) in said]
    longest = max(named, key=len, default=None)
    rest = said.replace(_plain(longest), " ") if longest else ""
    doubted = _HEDGE.search(rest) or any(_plain(choice) in rest for choice in choices)
    return None if doubted else longest


def _folded(text: str) -> str:
    return text.strip(" .*\"'").casefold()


def _plain(text: str) -> str:
    return f" {' '.join(words(text.casefold()))} "
