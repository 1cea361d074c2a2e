"""Get a usable reply from one chat model, or raise an error that says why there is none."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig

from selfrag_graph.backends.chat.capping import Cap
from selfrag_graph.backends.chat.exchange import Exchange
from selfrag_graph.backends.chat.identity import name_of
from selfrag_graph.backends.chat.options import (
    Habits,
    Judging,
    Options,
    applied,
    limit_sent,
    refused_by_client,
)
from selfrag_graph.backends.chat.sending import Sending
from selfrag_graph.backends.chat.wrappers import Inner
from selfrag_graph.base.sync_async import Steps, Stepwise, call
from selfrag_graph.errors import ModelError
from selfrag_graph.roles import Cost
from selfrag_graph.roles.labels import visible_so_far
from selfrag_graph.text.sentences import split_sentences

_TRIES = 3
_USUAL_LIMIT = 1024
_STOPPED_BY = {
    "refusal": "gave a refusal in place of a reply",
    "content_filter": "was stopped by a content filter",
    "error": "failed while it replied",
}


@dataclass
class Task:
    """One verdict or text, over all the requests and models that it takes."""

    judging: Judging | None = None
    watch: Callable[[str], None] | None = None
    cost: Cost = field(default_factory=Cost)
    asked: list[Inner] = field(default_factory=list)
    shown: str = ""

    def show(self, text: str) -> None:
        if self.watch and text and text != self.shown:
            self.shown = text
            self.watch(text)


@dataclass(eq=False)
class Asking(Runnable[list[BaseMessage], Exchange]):
    """Stands in for a model inside its wrappers, so that each fallback gets its own options."""

    model: Inner
    habits: Habits
    cap: Cap
    task: Task
    _tags: list[str] = field(default_factory=list, init=False)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Exchange:
        return self._steps(config).invoke(input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **_: Any) -> Exchange:
        return await self._steps(config).ainvoke(input, config)

    def _steps(self, config: RunnableConfig | None) -> Stepwise[list[BaseMessage], Exchange]:
        self._tags = (config or {}).get("tags", [])  # `Stepwise` would drop a user's own
        return Stepwise(self._ask, "ask", traced=False)

    def _ask(self, messages: list[BaseMessage]) -> Steps[Exchange]:
        self.task.asked.append(self.model)
        options = self.habits.options(self.model, self.task.judging)
        for _ in range(_TRIES):
            reply, options = yield from self._accepted(messages, options)
            if reply.reason == "context_exceeded":
                raise ContextOverflowError("the reply filled the context")
            if what := _STOPPED_BY.get(reply.reason):
                raise ModelError(f"{reply.model} {what} (finish reason: {reply.stated_reason})")
            if not (fault := self._fault(reply, options)):
                return reply
            if reply.cut_off and (self.habits.thinks or not self._ended_early(reply, options)):
                used = reply.used.get("output_tokens", 0)
                if (roomier := self.habits.with_more_room(self.model, options, used)) is None:
                    break
                options = roomier
        raise ModelError(f"{reply.model} {fault}")

    def _accepted(
        self, messages: list[BaseMessage], first: Options
    ) -> Steps[tuple[Exchange, Options]]:
        """Send the messages, with fewer options each time that one is refused."""
        options, on_text = first, self._show if self.task.watch else None
        while True:
            sending = Sending(applied(self.model, options), self.cap, self._tags, on_text)
            try:
                reply = Exchange((yield from call(sending, messages)), model=name_of(self.model))
                break
            except Exception as error:
                self.task.cost += Cost(calls=0 if refused_by_client(error) else 1)
                if (fewer := self.habits.without_refused(options, error)) is None:
                    raise
                options = fewer
        tokens = {key: reply.used.get(key, 0) for key in ("input_tokens", "output_tokens")}
        self.task.cost += Cost(calls=1, **tokens)
        judging = self.task.judging
        self.habits.learn(reply, first, options, judged=bool(judging and judging.logprobs))
        return reply, options

    def _fault(self, reply: Exchange, options: Options) -> str | None:
        """Say what makes a reply unusable. A judge's caller deals with one that it can't read."""
        if reply.cut_off and self.habits.thinks:
            return "used up its tokens on reasoning: lower its reasoning effort, or raise its limit"
        if self.task.judging:
            return None
        if not reply.text:
            return "kept giving an empty reply"
        if reply.cut_off and self._ended_early(reply, options):
            return "kept cutting its reply short: check its context and limits"
        if reply.cut_off and len(split_sentences(reply.text)) < 2:
            return "used up its tokens before it finished a sentence: raise its limit"
        return None

    def _ended_early(self, reply: Exchange, options: Options) -> bool:
        """Tell whether a reply was cut off far below its limit, where a higher one can't help."""
        limit: int = limit_sent(self.model, options) or _USUAL_LIMIT
        return bool(reply.used.get("output_tokens", limit) < limit / 2)

    def _show(self, text: str) -> None:
        self.task.show(visible_so_far(text, thinking=self.habits.thinks_unannounced))
