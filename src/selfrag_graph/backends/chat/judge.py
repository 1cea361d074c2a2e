"""A chat model as a judge."""

import re
from collections.abc import Mapping

from langchain_core.messages import BaseMessage

from selfrag_graph.backends.chat.client import Client
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.logprobs import Token, label_probabilities, lines_of
from selfrag_graph.backends.chat.prompts import NO_CLAIM, REPLIES, Prompt
from selfrag_graph.backends.chat.rendering import compose, for_judge, joined, shortened, tag
from selfrag_graph.base.sync_async import Steps, call, side_by_side
from selfrag_graph.roles import Cost, JudgeName, Request, Verdict
from selfrag_graph.roles.base import per_request
from selfrag_graph.roles.labels import label_of, read_label

_TOKENS = 48
_TOKENS_ON_RETRY = 400
_LINE = re.compile(r"\W*(?:item|passage|sentence)?\W*(\d+)\W*?[:.)]\W*(.+)", re.IGNORECASE)
_WORKING = re.compile(r"(?i)\A\W*yes\b[\s*:,.–—-]*(.*\d.*=.*\d.*?)[.\s]*\Z")
_NO_CLAIM = re.compile(rf"(?i)\W*{NO_CLAIM}\W*")


class ChatJudge:
    def __init__(self, name: JudgeName, client: Client, prompts: Mapping[str, Prompt]) -> None:
        self._name = name
        self._client = client
        self._prompts = prompts
        self._grouped = joined(prompts[name], prompts["group"])
        self._with_retry = per_request(self._judge, name, Verdict(source="unreadable"))

    def judge_all(self, requests: list[Request]) -> Steps[list[Verdict]]:
        """A verdict that can't be read, alone or in a group, is asked for once more on its own."""
        if len(requests) < 2 or not all(request.grouped for request in requests):
            return (yield from call(self._with_retry, requests))
        verdicts = yield from self._ask_together(requests)
        unread = [i for i, verdict in enumerate(verdicts) if verdict.source == "unreadable"]
        again = yield from side_by_side(*(self._ask(requests[i]) for i in unread))
        for i, verdict in zip(unread, again, strict=True):
            verdicts[i] = _with_cost_of(verdicts[i], verdict)
        return verdicts

    def _judge(self, request: Request) -> Steps[Verdict]:
        verdict = yield from self._ask(request)
        if verdict.source != "unreadable":
            return verdict
        return _with_cost_of(verdict, (yield from self._ask(request, again=True)))

    def _ask(self, request: Request, *, again: bool = False) -> Steps[Verdict]:
        task = "gate_segment" if self._name == "gate" and request.earlier else self._name
        prompt, replies = self._prompts[task], REPLIES[task]
        if task == "gate" and request.history:
            prompt, replies = joined(prompt, self._prompts["gate_more"]), REPLIES["gate_more"]
        prompt = joined(prompt, self._prompts["remind"]) if again else prompt
        exchange = yield from self._client.judge(
            lambda share: compose(prompt, for_judge(task, shortened(request, share))),
            _TOKENS_ON_RETRY if again else _TOKENS,
            list(replies),
        )
        shown = [for_judge(task, request), *(passage.text for passage in request.passages)]
        label = read_label(self._name, exchange.text, cut_off=exchange.cut_off, shown=shown)
        return self._verdict(replies, exchange.text, label, exchange.tokens, exchange, prompt)

    def _ask_together(self, requests: list[Request]) -> Steps[list[Verdict]]:
        def render(share: float) -> list[BaseMessage]:
            items = [
                tag("item", for_judge(self._name, shortened(request, share)), number)
                for number, request in enumerate(requests, 1)
            ]
            return compose(self._grouped, "\n".join(items))

        exchange = yield from self._client.judge(render, _TOKENS + 8 * len(requests), None)
        tokens = dict(lines_of(exchange.tokens))
        lines = [line.strip() for line in exchange.text.splitlines()]
        said: dict[int, list[tuple[str, list[Token]]]] = {}
        for line in lines[:-1] if exchange.cut_off else lines:
            copied = any(line in p.text for request in requests for p in request.passages)
            if not copied and (match := _LINE.fullmatch(line)):
                said.setdefault(int(match[1]), []).append((match[2], tokens.get(line, [])))

        verdicts: list[Verdict] = []
        for number in range(1, len(requests) + 1):
            text, its_tokens = said[number][0] if len(said.get(number, [])) == 1 else ("", [])
            label, replies = label_of(self._name, _WORKING.sub("yes", text)), REPLIES[self._name]
            verdict = self._verdict(replies, text, label, its_tokens, exchange, self._grouped)
            verdicts.append(verdict.model_copy(update={"cost": Cost()}) if verdicts else verdict)
        return verdicts

    def _verdict(
        self,
        replies: Mapping[str, str],
        text: str,
        label: str | None,
        tokens: list[Token],
        exchange: Exchange,
        prompt: Prompt,
    ) -> Verdict:
        verdict = Verdict(
            model=exchange.model, prompt=prompt.version, cost=exchange.cost, note=exchange.note
        )
        if self._name == "support" and _NO_CLAIM.fullmatch(text):
            # It counts as full support, so that the policy's `min_support` holds for it too.
            label, replies = "full", {**replies, NO_CLAIM: "full"}
            verdict = verdict.model_copy(update={"no_claim": True})
        if self._name == "support" and (working := _WORKING.match(text)):
            verdict = verdict.model_copy(update={"derived": [working[1]]})
        if label is None:
            note = f"said {exchange.text!r:.200}"
            return verdict.model_copy(update={"source": "unreadable", "note": note})
        if read := label_probabilities(self._name, replies, tokens, label):
            found = {"source": "tokens", "probabilities": read[0], "mass": read[1]}
            return verdict.model_copy(update=found)
        return verdict.model_copy(update={"source": "stated", "probabilities": {label: 1.0}})


def _with_cost_of(failed: Verdict, retried: Verdict) -> Verdict:
    return retried.model_copy(update={"cost": failed.cost + retried.cost})
