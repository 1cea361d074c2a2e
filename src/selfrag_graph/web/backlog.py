"""Answer a file's questions in the background, a few ahead of the person who marks them."""

import asyncio
from collections import deque

from starlette.concurrency import run_in_threadpool

from selfrag_graph.errors import InputError
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.evaluation.sample import Sample
from selfrag_graph.web.site import Site, explain

_AHEAD = 3


class Backlog:
    def __init__(self, site: Site, questions: list[Question]) -> None:
        for each in questions:
            if each.passages or each.ctxs or each.choices:
                raise InputError(
                    f"the question {each.question!r:.80} has its own passages or choices, so a "
                    "mark on it says nothing of open questions about the documents: take them out"
                )
        self._site = site
        self._task: asyncio.Task[None] | None = None
        self.left = deque(site.labels.unasked(questions, site.setup))
        self.error: str | None = None
        """Why the first of `left` failed. It isn't skipped, which would bias the sample."""

    def top_up(self) -> None:
        if not self.error and (self._task is None or self._task.done()):
            self._task = asyncio.create_task(self._answer_ahead())

    async def _answer_ahead(self) -> None:
        try:
            while self.left and await run_in_threadpool(self._unmarked) < _AHEAD:
                question = self.left[0]
                turn = await self._site.answer(question.input(self._site.policy.top_k))
                await run_in_threadpool(
                    self._site.labels.record,
                    turn.result,
                    history=turn.history,
                    origin="file",
                    model_written=bool(question.model_written),
                )
                self.left.popleft()
        except Exception as error:
            self.error = explain(error)

    def _unmarked(self) -> int:
        answers = Sample(self._site.labels.marks(), self._site.setup).answers
        return sum(mark.right is None for mark in answers)
