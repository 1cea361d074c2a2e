"""Read a writer's reply: its text, its citations, and signals such as `SEARCH: refund time`.

Models dress a signal in Markdown, number it, change its case and use their language's colon.
"""

import re
from itertools import takewhile
from typing import Any, NamedTuple

from selfrag_graph.backends.chat import prompts
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.prompts import Prompt
from selfrag_graph.backends.chat.rendering import unescape
from selfrag_graph.roles import Draft, Request
from selfrag_graph.text.markers import take_markers
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage

_DECLINES = re.compile(r"\A\W*(?i:no[ _]answer|unanswerable)\W*\Z")
_DECLINES_THE_REST = re.compile(rf"\n\W*{prompts.DECLINE}[^\n\[]*$", re.MULTILINE)
_DISAGREES = re.compile(rf"[*`]*{prompts.CONFLICT}[*`.,:]*\s*")
_INCOMPLETE = re.compile(rf"\s*[*`]*{prompts.INCOMPLETE}[*`.]*")
_MAX_QUESTION_BACK = 400
_MARKS = "*_`#>-•— \t"
_COLONS = (":", "：")
_IN_A_LIST_OF_PASSAGES = {"passage", "passages", "number", "numbers", "and", "none"}
_RELEVANT = prompts.RELEVANT.rstrip(":")
_UNFINISHED = re.compile(r"\[[^\]\n]{0,40}\Z|&\w{0,3}\Z")


def read_draft(reply: str, request: Request) -> Draft:
    """`"Refunds take 5 days [passage 2]."` gives that sentence, citing position 1."""
    reply, parts = take_lines(unescape(reply), prompts.PART, request)
    reply, asks = take_lines(reply, prompts.QUESTION_BACK, request)
    if "[passage " in reply.partition(prompts.DECLINE)[0]:  # it declines only the rest
        reply = _DECLINES_THE_REST.sub("", reply)
    text, cites = take_markers(
        _INCOMPLETE.sub("", _DISAGREES.sub("", reply)), [p.text for p in request.passages]
    )
    if asks and not cites:
        # Nothing checks it, so whatever it states before asking is left out.
        asking = [span.text for span in split_sentences(asks[0]) if span.asks]
        usable = asking and len(asking[-1]) <= _MAX_QUESTION_BACK
        return Draft(text="", question_back=asking[-1] if usable else None)
    if _declines(reply, request, cited=bool(cites)):
        return Draft(text="", parts=own_words(parts, request))
    return Draft(
        text=text,
        cites=cites,
        conflict=prompts.CONFLICT in reply,
        incomplete=prompts.INCOMPLETE in reply or None,
        parts=own_words(parts, request),
    )


def own_words(parts: list[str], request: Request, least: float = 0.6) -> list[str] | None:
    """Keep a question's parts only if they are the user's own words: an answer may quote one."""
    asked = " ".join([request.query, request.question])
    figures = {*re.findall(r"\d+", " ".join(parts))} <= {*re.findall(r"\d+", asked)}
    return parts if parts and figures and all(coverage(p, asked) > least for p in parts) else None


def traced(exchange: Exchange, prompt: Prompt) -> dict[str, Any]:
    """The fields of a reply that say where it came from."""
    about = {"model": exchange.model, "prompt": prompt.version, "note": exchange.note}
    return {**about, "cost": exchange.cost}


def whole_sentences(exchange: Exchange) -> str:
    """Half a sentence can pass a check and still mislead, so a cut-off reply loses its last."""
    spans = split_sentences(exchange.text)
    return exchange.text[: spans[-1].lead].strip() if exchange.cut_off and spans else exchange.text


def _declines(reply: str, request: Request, *, cited: bool) -> bool:
    """A cited answer may mention `NO_ANSWER` where a passage does, as a call's status for one."""
    mentioned = cited and any(prompts.DECLINE in passage.text for passage in request.passages)
    return bool(_DECLINES.match(reply)) or (prompts.DECLINE in reply and not mentioned)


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

    A line that a passage has too is that passage's content, and stays. So does one that an answer
    cites a passage for.
    """
    kept, taken, answers = [], [], prompts.DECLINE not in reply
    for line in reply.split("\n"):
        found = after_signal(line, signal, any_case=any_case)
        cited = found and "[passage " in found and not _lists_passages(found) and answers
        if (
            found is None
            or cited
            or any(line.strip() in passage.text for passage in request.passages)
        ):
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
