"""Read the lines of a reply that give a signal, such as `SEARCH: refund time`.

Models dress them in Markdown, number them, change their case and use their language's colon.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from selfrag_graph.backends.chat import prompts
from selfrag_graph.roles import Request

_MARKS = "*_`#>-•— \t"
_COLONS = (":", "：")
_IN_A_LIST_OF_PASSAGES = {"passage", "passages", "number", "numbers", "and", "none"}
_RELEVANT = prompts.RELEVANT.rstrip(":")
_UNFINISHED = re.compile(r"\[[^\]\n]{0,40}\Z|&\w{0,3}\Z")


class Graded(NamedTuple):
    """A reply, cut at the line that names the relevant passages."""

    before: str
    positions: list[int]
    after: str


def after_signal(text: str, signal: str, *, any_case: bool = False) -> str | None:
    """What follows the signal that opens a text: `"**SEARCH:** fees"` gives `"fees"`."""
    name, text = signal.rstrip(":"), text.lstrip(f"{_MARKS}0123456789.()[")
    opening, rest = text[: len(name)], text[len(name) :].lstrip("*_` ")
    if (opening.upper() if any_case else opening) == name and rest.startswith(_COLONS):
        return rest[1:].lstrip("* \n").rstrip()
    return None


def take_lines(
    reply: str, signal: str, request: Request, *, any_case: bool = False
) -> tuple[str, list[str]]:
    """Remove the lines that open with a signal such as `ASKED:`, and return what follows it.

    A line that a passage has too is that passage's content, and stays.
    """
    kept, taken = [], []
    for line in reply.split("\n"):
        found = after_signal(line, signal, any_case=any_case)
        if found is None or any(line.strip() in passage.text for passage in request.passages):
            kept.append(line)
        else:
            taken.append(found)
    return "\n".join(kept).strip(), taken


def split_at_grades(reply: str) -> Graded | None:
    """Find `RELEVANT: 2`, wherever it stands.

    Written another way, as in `Relevant passages 1 and 2`, it counts if only numbers follow.
    """
    lines = reply.split("\n")
    for number, line in reversed([*enumerate(lines)]):
        if (at := _start_of_grades(line)) is None:
            continue
        label, value = line[at : at + len(_RELEVANT)], line[at + len(_RELEVANT) :].partition("(")[0]
        as_asked = label == _RELEVANT and any(colon in value for colon in _COLONS)
        if not (as_asked or _lists_passages(value)):
            continue
        below = lines[number + 1 :]
        named = [*takewhile(_names_a_passage, _words(value))]
        if not any(word.isdecimal() or word == "none" for word in named):
            listed = [*takewhile(_lists_passages, below)]
            named, below = _words(" ".join(listed)), below[len(listed) :]
        if not (named or label == _RELEVANT):  # a heading in the answer
            continue
        before = "\n".join([*lines[:number], line[:at].rstrip(_MARKS)]).strip()
        positions = [int(word) - 1 for word in named if word.isdecimal()]
        return Graded(_without_a_rule(before), positions, "\n".join(below).strip())
    return None


def settled(reply: str) -> str:
    """Cut from a reply that is still arriving what may become a signal or a citation."""
    before, _, last = reply.rpartition("\n")
    last = last[: _start_of_grades(last)]
    word = last.strip("*` ").rpartition(" ")[2]
    signals = (*prompts.SIGNALS, _RELEVANT.title())
    if word and any(signal.startswith(word) for signal in signals):
        last = last[: last.rindex(word)]
    return _UNFINISHED.sub("", f"{before}\n{last.rstrip('*` ')}").strip()


def _start_of_grades(line: str) -> int | None:
    """Where "relevant" opens the line or a sentence, or stands in capitals before a colon."""
    for word in re.finditer(r"[^\W_]+", line):
        if word[0].upper() == _RELEVANT:
            opens = line[: word.start()].rstrip(_MARKS)[-1:] in ("", *".!?。！？]")
            if opens or after_signal(line[word.start() :], _RELEVANT) is not None:
                return word.start()
    return None


def _lists_passages(text: str) -> bool:
    return all(map(_names_a_passage, _words(text)))


def _names_a_passage(word: str) -> bool:
    return word.isdecimal() or word in _IN_A_LIST_OF_PASSAGES


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text.lower())


def _without_a_rule(text: str) -> str:
    """Drop the `---` that sets the grades apart."""
    above, _, last = text.rpartition("\n")
    return text if last.strip("-*_ ") else above.strip()
