"""A chat model as a writer."""

import re
from collections.abc import Mapping
from statistics import fmean

from langchain_core.messages import HumanMessage

from selfrag_graph.backends.chat.client import Client
from selfrag_graph.backends.chat.drafts import read_draft, settled, traced, whole_sentences
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.prompts import Prompt
from selfrag_graph.backends.chat.rendering import (
    as_judged,
    compose,
    conversation,
    for_writer,
    instructed,
    shortened,
)
from selfrag_graph.base.sync_async import Steps
from selfrag_graph.roles import Draft, Request


def write(client: Client, prompts: Mapping[str, Prompt], request: Request) -> Steps[Draft]:
    if request.verbatim:
        exchange = yield from client.write(lambda _: [HumanMessage(request.question)])
        return Draft(text=whole_sentences(exchange), model=exchange.model, cost=exchange.cost)

    if not (request.passages or request.one_sentence):
        prompt = instructed(prompts["direct"], request)
        exchange = yield from client.write(
            lambda share: conversation(prompt, shortened(request, share)), request.on_text
        )
        return _traced(Draft(text=whole_sentences(exchange)), exchange, prompt)

    if not client.remote:  # a small model is distracted by a date that it doesn't need
        request = request.model_copy(update={"today": as_judged("support", request).today})
    prompt, show = instructed(prompts[_task(request)], request), request.on_text
    exchange = yield from client.write(
        lambda share: compose(prompt, for_writer(shortened(request, share))),
        show and (lambda reply: show(read_draft(settled(reply), request).text)),
    )
    return _traced(read_draft(whole_sentences(exchange), request), exchange, prompt)


def rewrite(client: Client, prompts: Mapping[str, Prompt], request: Request) -> Steps[Draft]:
    prompt = prompts["rewrite" if request.feedback else "follow_up"]
    exchange = yield from client.write(
        lambda share: compose(prompt, for_writer(shortened(request, share)))
    )
    lines = [re.sub(r"</?\w+>", "", line).strip() for line in exchange.text.splitlines()]
    query = next((line for line in lines if line and not line.endswith(":")), "")
    return _traced(Draft(text=query.strip("\"'`* ")), exchange, prompt)


def _traced(draft: Draft, exchange: Exchange, prompt: Prompt) -> Draft:
    logprobs = [token["logprob"] for token in exchange.tokens]
    about = {"logprob": fmean(logprobs) if logprobs else None, "finished": not exchange.cut_off}
    about["incomplete"] = draft.incomplete or bool(exchange.note) or None  # passages were cut
    return draft.model_copy(update=about | traced(exchange, prompt))


def _task(request: Request) -> str:
    if request.choices or request.one_sentence:
        return "choose" if request.choices else "segment"
    return "redraft" if request.feedback else "draft" if request.may_decline else "plain"
