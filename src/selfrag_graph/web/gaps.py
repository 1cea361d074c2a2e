"""The Gaps tab. A visit has the open gaps tried again, if new documents bear on them."""

import asyncio
from collections.abc import Callable

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from selfrag_graph.evaluation.gaps import gaps_in, unanswered_in
from selfrag_graph.evaluation.mark_rows import Mark
from selfrag_graph.web.rendering import render
from selfrag_graph.web.site import Site, explain

_PATIENCE = 1
"""The seconds that a visit waits for the retries. After that the page shows, and asks again."""


class GapsTab:
    def __init__(self, site: Site, sync: Callable[[], object]) -> None:
        self._site, self._sync = site, sync
        self._task: asyncio.Task[str | None] | None = None
        self._searched: set[tuple[str, object]] = set()

    async def page(self, request: Request) -> Response:
        # Trying again can cost money, and another site's picture or link sends no `Origin`.
        if request.headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return HTMLResponse(await run_in_threadpool(self._render, False, None))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._try_again())
        done, trying = await asyncio.wait([self._task], timeout=_PATIENCE)
        error = done.pop().result() if done else None
        return HTMLResponse(await run_in_threadpool(self._render, bool(trying), error))

    def _marks(self) -> list[Mark]:
        # What was asked under another filter may name documents that this one hides.
        filter = self._site.setup["filter"]
        return [m for m in self._site.labels.marks() if m.setup.get("filter") == filter]

    async def _try_again(self) -> str | None:
        """Returns what went wrong, if anything did."""
        try:
            await run_in_threadpool(self._sync)
            for mark in {m.asked: m for m in await run_in_threadpool(self._marks)}.values():
                if await run_in_threadpool(self._may_close, mark):
                    input = mark.model_dump(include={"question", "history"})
                    # It is asked for how it turned out, so its answer can't certify.
                    await self._site.answer(input, origin="gap", picked=True)
        except Exception as error:
            return explain(error)
        return None

    def _may_close(self, mark: Mark) -> bool:
        if not (mark.result and any(unanswered_in(mark.result)) and self._site.has_corpus):
            return False
        documents = self._site.documents()
        search = mark.id, documents.fingerprint
        if mark.fingerprint == documents.fingerprint or search in self._searched:
            return False
        if not (more := documents.finds_more(mark.result, self._site.policy.top_k)):
            self._searched.add(search)
        return more

    def _render(self, trying: bool, error: str | None) -> str:
        marks = self._marks()
        # A gap closes when its question is asked again, in any conversation, and answered.
        latest = {mark.question: mark.result for mark in marks if mark.result}
        closed = {q: r for q, r in latest.items() if r.status != "abstained" and not r.unanswered}
        again = {mark.asked: mark.result for mark in marks if mark.result}
        asked = [mark for mark in marks if mark.result and mark.origin != "gap"]
        results = [closed.get(mark.question) or again[mark.asked] for mark in asked]
        return render(
            "gaps.html",
            gaps=gaps_in(results, self._site.documents().embed),
            asked=len(asked),
            closed=[m.question for m in marks if m.origin == "gap" and m.question in closed],
            trying=trying,
            error=error,
        )
