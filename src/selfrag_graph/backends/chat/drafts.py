"""Read a writer's reply: its text, its citations, and the signals that the prompts ask for."""

import re
from typing import Any

from selfrag_graph.backends.chat import prompts
from selfrag_graph.backends.chat.client import Exchange
from selfrag_graph.backends.chat.prompts import Prompt
from selfrag_graph.backends.chat.rendering import unescape
from selfrag_graph.backends.chat.signals import take_lines
from selfrag_graph.roles import Draft, Request
from selfrag_graph.text.markers import take_markers
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage

_DECLINES = re.compile(r"\A\W*(?i:no[ _]answer|unanswerable)\W*\Z")
_DECLINES_THE_REST = re.compile(rf"\n\W*{prompts.DECLINE}[^\n\[]*$", re.MULTILINE)
_DISAGREES = re.compile(rf"[*`]*{prompts.CONFLICT}[*`.,:]*\s*")
_INCOMPLETE = re.compile(rf"\s*[*`]*{prompts.INCOMPLETE}[*`.]*")
_MAX_QUESTION_BACK = 400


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
