"""The Mark tab. It offers no way to skip an answer, since a picked sample cannot certify."""

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from selfrag_graph.evaluation.figures import Share
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.web.backlog import Backlog
from selfrag_graph.web.documents import with_addresses
from selfrag_graph.web.rendering import render
from selfrag_graph.web.site import Site

_VERDICTS = {"right": True, "wrong": False}


class MarkTab:
    def __init__(
        self, site: Site, questions: list[Question], max_error: float, command: str
    ) -> None:
        self._site, self._max_error, self._command = site, max_error, command
        self._backlog = Backlog(site, questions)
        self._expected = {each.question: each for each in questions if each.answers is not None}

    async def page(self, request: Request) -> Response:
        """Show the first answer that has no mark, or the one that the path names."""
        self._backlog.top_up()
        return HTMLResponse(await run_in_threadpool(self._render, request.path_params.get("id")))

    def mark(self, request: Request) -> Response:
        """Save a mark, unless the answer or its mark has changed since the page showed it."""
        id, verdict = request.path_params["id"], request.path_params["verdict"]
        sample, labels = self._site.sample(), self._site.labels
        if verdict not in _VERDICTS:
            raise HTTPException(404)
        if id in [mark.id for mark in sample.outdated] + [m.replaces for m in sample.same_setup]:
            return _refused("The documents have changed since that answer was given.", "/mark")
        if id not in [mark.id for mark in sample.same_setup]:
            raise HTTPException(404)
        right, shown = _VERDICTS[verdict], _VERDICTS.get(request.query_params.get("was", ""))
        with labels.log.writing():
            if (saved := labels.get(id).right) not in (shown, right):
                other = (
                    "taken away" if saved is None else "set to right" if saved else "set to wrong"
                )
                return _refused(f"That answer’s mark was {other} in the meantime.", f"/mark/{id}")
            labels.mark(id, right)
        return RedirectResponse("/mark", 303)

    def retry(self, request: Request) -> Response:
        self._backlog.error = None
        return RedirectResponse("/mark", 303)

    def _render(self, id: str | None) -> str:
        # Read before the marks, or the file's last answer could be in neither.
        left, error = self._backlog.left(), self._backlog.error
        sample = self._site.sample()
        answers = {mark.id: mark for mark in sample.answers}
        if id and id not in answers:
            raise HTTPException(404)
        waiting = [mark for mark in answers.values() if mark.right is None]
        shown = answers[id] if id else next(iter(waiting), None)
        marked = [mark for mark in answers.values() if mark.right is not None]
        earlier = [mark for mark in marked if not shown or mark.order < shown.order]
        return render(
            "mark.html",
            shown=shown,
            result=shown and shown.result and with_addresses(shown.result, self._site),
            expected=self._expected.get(shown.question) if shown else None,
            previous=earlier[-1] if earlier else None,
            marked=marked,
            waiting=waiting,
            rate=Share.among(not mark.right for mark in marked),
            sample=sample,
            max_error=self._max_error,
            watched=self._site.has_corpus,
            left=left,
            error=error,
            command=self._command,
            policy=self._site.policy,
            standing=self._site.standing(),
        )


def _refused(why: str, onward: str) -> Response:
    page = render("error.html", title="Your mark was not saved.", message=why, onward=onward)
    return HTMLResponse(page, 409)
