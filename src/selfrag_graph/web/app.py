"""Put the tabs, the route and the guards together."""

from secrets import compare_digest

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError, StoreError
from selfrag_graph.evaluation.questions import Question
from selfrag_graph.web.ask import AskTab
from selfrag_graph.web.completions import openai_app
from selfrag_graph.web.gaps import gaps_page
from selfrag_graph.web.guards import guards
from selfrag_graph.web.mark import MarkTab
from selfrag_graph.web.rendering import render
from selfrag_graph.web.site import Site, explain


def build_app(
    site: Site, questions: list[Question], max_error: float, key: str = "", **allowed: list[str]
) -> Starlette:
    """The `key`, and the `hosts` and `origins` allowed, are for `/v1` alone."""

    def context(request: Request) -> Json:
        sent = request.headers.get("authorization", "")
        if key and not compare_digest(sent.encode(), f"Bearer {key}".encode()):
            raise HTTPException(401, "the API key is missing or wrong: send SELFRAG_API_KEY's")
        return site.context

    ask, mark = AskTab(site), MarkTab(site, questions, max_error)
    routes = [
        Route("/", ask.page),
        Route("/ask", ask.ask, methods=["POST"]),
        Route("/turn", ask.turn, methods=["POST"]),
        Route("/mark", mark.page),
        Route("/mark/retry", mark.retry, methods=["POST"]),
        Route("/mark/{id}", mark.page),
        Route("/mark/{id}/{verdict}", mark.mark, methods=["POST"]),
        Route("/gaps", lambda request: gaps_page(site, request)),
        Mount("/static", StaticFiles(packages=[(__package__, "static")])),
    ]
    handlers = dict.fromkeys([InputError, StoreError], _labels_failed)
    page = Starlette(routes=routes, middleware=guards(), exception_handlers=handlers)
    api = Mount("/v1", openai_app(site.graph, context), middleware=guards(**allowed))
    return Starlette(routes=[api, Mount("", page)])


def _labels_failed(request: Request, error: Exception) -> Response:
    title = "Error: the labels file or the store can’t be used, and nothing was saved."
    return HTMLResponse(render("error.html", title=title, message=explain(error), onward=None), 500)
