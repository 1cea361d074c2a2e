"""Put the tabs, the route and the guards together."""

from collections.abc import Callable
from functools import partial
from secrets import compare_digest
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError, StoreError
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.web.ask import AskTab
from selfrag_graph.web.completions import openai_app
from selfrag_graph.web.documents import document_page, with_addresses
from selfrag_graph.web.gaps import GapsTab
from selfrag_graph.web.guards import guards
from selfrag_graph.web.mark import MarkTab
from selfrag_graph.web.rendering import render
from selfrag_graph.web.site import Site, explain


def build_app(
    site: Site,
    questions: list[Question],
    max_error: float,
    key: str = "",
    *,
    command: str = "",
    sync: Callable[[], object] = lambda: None,
    **allowed: list[str],
) -> Starlette:
    """The `key`, and the `hosts` and `origins` allowed, are for `/v1` alone.

    `command` certifies a policy from this server's marks, and `sync` indexes any new files.
    """

    def context(request: Request) -> Json:
        sent = request.headers.get("authorization", "")
        if key and not compare_digest(sent.encode(), f"Bearer {key}".encode()):
            raise HTTPException(401, "the API key is missing or wrong: send SELFRAG_API_KEY's")
        return site.context

    def linked(answer: Answer, request: Request) -> Answer:
        # The reader's browser follows the links, and to it the page is open under no other name.
        return with_addresses(answer, site, f"http://127.0.0.1:{request.url.port or 80}")

    ask, mark = AskTab(site), MarkTab(site, questions, max_error, command)
    routes = [
        Route("/", ask.page),
        Route("/ask", ask.ask, methods=["POST"]),
        Route("/turn", ask.turn, methods=["POST"]),
        Route("/mark", mark.page),
        Route("/mark/retry", mark.retry, methods=["POST"]),
        Route("/mark/{id}", mark.page),
        Route("/mark/{id}/{verdict}", mark.mark, methods=["POST"]),
        Route("/gaps", GapsTab(site, sync).page),
        Route("/document", partial(document_page, site)),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    handlers: dict[Any, Any] = {InputError: _labels_failed, StoreError: _labels_failed, 404: _gone}
    page = Starlette(routes=routes, middleware=guards(), exception_handlers=handlers)
    api = Mount("/v1", openai_app(site.graph, context, linked=linked), middleware=guards(**allowed))
    return Starlette(routes=[api, Mount("", page)])


def _labels_failed(request: Request, error: Exception) -> Response:
    title = "Error: the labels file or the store can’t be used, and nothing was saved."
    return HTMLResponse(render("error.html", title=title, message=explain(error), onward="/"), 500)


def _gone(request: Request, error: Exception) -> Response:
    why = "The link may be from before the documents, or the server’s options, were changed."
    onward = "/mark" if request.url.path.startswith("/mark") else "/"
    page = render("error.html", title="That is not on this server.", message=why, onward=onward)
    return HTMLResponse(page, 404)
