"""Read a writer's reply as one of a closed set of answers, as a judge's is read as a label."""

import re
from collections.abc import Sequence

from selfrag_graph.roles.labels import is_hedged
from selfrag_graph.text.words import words

__all__ = ["choice_in"]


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
    doubted = is_hedged(rest) or any(_plain(choice) in rest for choice in choices)
    return None if doubted else longest


def _folded(text: str) -> str:
    return text.strip(" .*\"'").casefold()


def _plain(text: str) -> str:
    return f" {' '.join(words(text.casefold()))} "
