"""The Gaps tab."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from selfrag_graph.evaluation.gaps import gaps_in
from selfrag_graph.web.rendering import render
from selfrag_graph.web.site import Site


class GapsTab:
    def __init__(self, site: Site) -> None:
        self._site = site

    def page(self, request: Request) -> Response:
        # What was asked under another filter may name documents that this one hides.
        filter = self._site.setup["filter"]
        marks = [mark for mark in self._site.labels.marks() if mark.setup.get("filter") == filter]
        # A gap closes when its question is asked again, and answered.
        latest = {mark.asked: mark.result for mark in marks if mark.result}
        closed = {q for q, r in latest.items() if r.status != "abstained" and not r.unanswered}
        results = [latest[m.asked] if m.asked in closed else m.result for m in marks]
        gaps = gaps_in(result for result in results if result)
        return HTMLResponse(render("gaps.html", gaps=gaps, asked=len(marks)))
