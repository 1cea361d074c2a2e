"""Question sets, and the rules by which answers to them are graded."""

import json
import re
import string
from collections import Counter
from pathlib import Path

MAX_WORDS, MAX_WORDS_IN_DOCUMENTS = 50, 120
_FILLER = {"a", "an", "the", "and", "or", "as", "at", "by", "for", "from", "in", "of", "on", "to"}
_FILLER |= {"with", "are", "be", "can", "is", "it", "that", "this", "you", "your"}


def read_rows(path):
    with Path(path).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def normalise(text):
    """The published rule, which is blunter than that of `selfrag eval`."""
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return [word for word in bare.split() if word not in ("a", "an", "the")]


def holds(answer, golds):
    said = f" {' '.join(normalise(answer))} "
    return any(gold and f" {' '.join(gold)} " in said for gold in map(normalise, golds))


def is_right(answer, golds):
    return len(answer.split()) <= MAX_WORDS and holds(answer, golds)


def is_right_in_documents(answer, cited, row):
    """The rule for real documents, whose gold answers are passages or are freely written.

    An answer shares 60% of a gold answer's words, or of its own if it is the shorter. Where the row
    has `cite`, 30% will do if it cites a gold document among at most three.
    """
    if len(re.findall(r"\w\S*", answer)) > MAX_WORDS_IN_DOCUMENTS:
        return False
    tables = [table["text"].split("\n") for table in row.get("passages", [])]
    if any(len(answer) > 4 * max(map(len, lines)) for lines in tables):  # a header and two rows
        return False
    sourced = row.get("cite") and len(cited) <= 3 and not cited.isdisjoint(row["gold"])
    said = _stems(answer)
    return any(
        len(said & gold) >= (0.3 if sourced else 0.6) * min(len(gold), max(len(said), 8))
        for gold in filter(None, map(_stems, row["answers"]))
    )


def _stems(text):
    """Numbers without their commas, and the first five letters of the words that matter."""
    joined = re.sub(r"\\|(?<=\d),(?=\d)", "", text.lower())
    letters = {word[:5] for word in re.findall(r"[^\W\d_]+", joined) if word not in _FILLER}
    return letters | set(re.findall(r"\d+(?:\.\d+)*", joined))


def word_f1(answer, golds):
    """Word overlap with the closest gold answer."""
    said = Counter(normalise(answer))
    wanted = [Counter(normalise(gold)) for gold in golds]
    return max(2 * (said & gold).total() / (said.total() + gold.total()) for gold in wanted)
