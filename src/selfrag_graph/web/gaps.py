"""The Gaps tab."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from selfrag_graph.evaluation.gaps import gaps_in
from selfrag_graph.web.rendering import render
from selfrag_graph.web.site import Site


def gaps_page(site: Site, request: Request) -> Response:
    # What was asked under another filter may name documents that this one hides.
    marks = [m for m in site.labels.marks() if m.setup.get("filter") == site.setup["filter"]]
    results = [mark.result for mark in marks if mark.result]
    # A gap closes when its question is asked again, in any conversation, and answered.
    latest = {result.question: result for result in results}
    closed = {q: r for q, r in latest.items() if r.status != "abstained" and not r.unanswered}
    gaps = gaps_in(closed.get(result.question, result) for result in results)
    return HTMLResponse(render("gaps.html", gaps=gaps, asked=len(results)))
