"""Questions over sets of real documents, and the rule by which answers to them are graded.

The questions are model-written and model-labelled, and were written before any search of the
documents. No set is trained on, and only the one whose `use` is `tune` may be tuned on.

A row has:

- `question`, and its `kind`: `answerable`, `unanswered` (abstaining is right), or `hard`;
- `needs`, if it is hard: a whole `section`, a `list`, a `comparison`, a `date` or several `steps`;
- `holds`, the strings that a right answer holds. Of a list among them, any one will do;
- `gold`, the files that answer it;
- `max_words`, if a right answer may be longer than usual, and `today`, if the date matters.
"""

import json
import re
from pathlib import Path

FOLDER = Path(__file__).parent
SETS = json.loads((FOLDER / "sets.json").read_text(encoding="utf-8"))
MAX_WORDS = 130

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_SAME = {word: str(number) for number, word in enumerate(_NUMBERS, 1)} | {"percent": "%"}
_MARKER = re.compile(r"\[\d+(?:,\s*\d+)*\]")


def holds(text, row):
    """Whether the text has all of a row's strings. No text holds an unanswered question's answer.

    Case, punctuation, a plural's s and how a small number is spelled don't matter.
    """
    said = _words(text)
    choices = ([each] if isinstance(each, str) else each for each in row["holds"])
    return bool(row["holds"]) and all(any(_words(s) in said for s in each) for each in choices)


def is_right(answer, row):
    """Whether an answer holds the row's strings and is short enough, its citations aside."""
    answer = _MARKER.sub("", answer)
    length = len(re.findall(r"\w\S*", answer))
    return length <= row.get("max_words", MAX_WORDS) and holds(answer, row)


def _words(text):
    """Words and numbers, each between spaces, so that 15 is not found in 150 or in 2.15."""
    joined = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text.lower())
    words = re.findall(r"\d+(?:\.\d+)*|[^\W\d_]+|%", joined)
    return f" {' '.join(_SAME.get(word, word).removesuffix('s') or word for word in words)} "
