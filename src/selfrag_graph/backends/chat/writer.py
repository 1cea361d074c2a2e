"""A chat model as a writer."""

import re
from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from selfrag_graph.backends.chat.client import Client, Exchange
from selfrag_graph.backends.chat.prompts import CONFLICT, DECLINE, PART, Prompt
from selfrag_graph.backends.chat.rendering import (
    compose,
    conversation,
    for_writer,
    shortened,
    unescape,
)
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.roles import Draft, Request
from selfrag_graph.text.markers import take_markers
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage

_DECLINED = re.compile(rf"{DECLINE}|\A\W*(?i:no[ _]answer|unanswerable)\W*\Z")
_DISAGREES = re.compile(rf"[*`]*{CONFLICT}[*`.,:]*\s*")
_PART = re.compile(rf"^[\W\d]*{PART}[* ]*(.*)\n?", re.MULTILINE)


class ChatWriter:
    def __init__(self, client: Client, prompts: Mapping[str, Prompt]) -> None:
        self._client = client
        self._prompts = prompts

    def write(self, request: Request) -> Steps[Draft]:
        if not (request.passages or request.one_sentence):
            prompt = self._instructed("direct", request)
            exchange = yield from self._client.write(
                lambda share: conversation(prompt, shortened(request, share))
            )
            return self._draft(_whole_sentences(exchange), exchange, prompt)

        prompt = self._instructed(_task(request), request)
        exchange = yield from self._ask(prompt, request)
        reply = unescape(_whole_sentences(exchange))
        declined = _DECLINED.search(_PART.sub("", exchange.text))
        marked = "" if declined else _PART.sub("", reply)
        text, cites = take_markers(_DISAGREES.sub("", marked), [p.text for p in request.passages])
        parts = _parts(reply, request)
        found = {"cites": cites, "conflict": CONFLICT in marked, "parts": parts}
        return self._draft(text, exchange, prompt).model_copy(update=found)

    def rewrite(self, request: Request) -> Steps[Draft]:
        prompt = self._prompts["rewrite" if request.feedback else "follow_up"]
        exchange = yield from self._ask(prompt, request)
        lines = [re.sub(r"</?\w+>", "", line).strip() for line in exchange.text.splitlines()]
        query = next((line for line in lines if line and not line.endswith(":")), "")
        return self._draft(query.strip("\"'`* "), exchange, prompt)

    def _ask(self, prompt: Prompt, request: Request) -> Steps[Exchange]:
        return self._client.write(
            lambda share: compose(prompt, for_writer(shortened(request, share)))
        )

    def _instructed(self, name: str, request: Request) -> Prompt:
        prompt = self._prompts[name]
        if not request.instructions:
            return prompt
        return replace(prompt, system=f"{prompt.system}\n\n{request.instructions}")

    def _draft(self, text: str, exchange: Exchange, prompt: Prompt) -> Draft:
        logprobs = [token["logprob"] for token in exchange.tokens]
        return Draft(
            text=text,
            logprob=fmean(logprobs) if logprobs else None,
            finished=not exchange.cut_off,
            model=self._client.name,
            prompt=prompt.version,
            note=exchange.note,
            cost=exchange.cost,
        )


def _parts(reply: str, request: Request) -> list[str] | None:
    """The parts that the reply lists. An answer may quote one, so they must be the user's own."""
    parts, asked = _PART.findall(reply), " ".join([request.query, request.question])
    figures = {*re.findall(r"\d+", " ".join(parts))} <= {*re.findall(r"\d+", asked)}
    return parts if parts and figures and all(coverage(p, asked) > 0.6 for p in parts) else None


def _task(request: Request) -> str:
    if request.choices or request.one_sentence:
        return "choose" if request.choices else "segment"
    return "redraft" if request.feedback else "draft" if request.may_decline else "plain"


def _whole_sentences(exchange: Exchange) -> str:
    """Half a sentence can pass a check and still mislead, so a cut-off reply loses its last."""
    spans = split_sentences(exchange.text)
    return exchange.text[: spans[-1].lead].strip() if exchange.cut_off and spans else exchange.text
