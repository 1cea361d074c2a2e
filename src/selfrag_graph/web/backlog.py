"""Answer questions in the background, a few ahead of the person who marks them.

First come those whose documents have changed since they were answered, and then a file's.
"""

import asyncio
from collections import deque

from starlette.concurrency import run_in_threadpool

from selfrag_graph.errors import InputError
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.web.site import Site, explain

_AHEAD = 3


class Backlog:
    def __init__(self, site: Site, questions: list[Question]) -> None:
        for each in questions:
            if each.passages or each.ctxs or each.choices or each.filter:
                raise InputError(
                    f"the question {each.question!r:.80} has its own passages or choices, or a "
                    "filter, so a mark on it says nothing of this server's answers: take them out"
                )
        self._site = site
        self._task: asyncio.Task[None] | None = None
        self._unasked = deque(site.labels.unasked(questions, site.setup))
        self.error: str | None = None
        """Why the first of `left` failed. It isn't skipped, which would bias the sample."""

    def left(self) -> list[str]:
        """The questions that are yet to be answered, in order."""
        unasked = [each.question for each in list(self._unasked)]
        return [mark.question for mark in self._site.sample().outdated] + unasked

    def top_up(self) -> None:
        if not self.error and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._answer_ahead())

    async def _answer_ahead(self) -> None:
        site = self._site
        try:
            while True:
                sample = await run_in_threadpool(site.sample)
                waiting = sum(mark.right is None for mark in sample.answers)
                if waiting >= _AHEAD or not (sample.outdated or self._unasked):
                    return
                if sample.outdated:
                    old = sample.outdated[0]
                    input = old.model_dump(include={"question", "history"})
                    about = old.model_dump(include={"origin", "model_written"})
                    await site.answer(input, replaces=old, **about)
                else:
                    new = self._unasked[0]
                    input, written = new.input(site.policy.top_k), bool(new.model_written)
                    await site.answer(input, origin="file", model_written=written)
                    self._unasked.popleft()
        except Exception as error:
            self.error = explain(error)
