"""The Ask tab, and `POST /ask` for programs."""

import json
from collections.abc import AsyncIterator
from uuid import uuid4

from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response, StreamingResponse

from selfrag_graph.base.files import parse_object
from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError, ModelError
from selfrag_graph.web.documents import with_addresses
from selfrag_graph.web.rendering import render
from selfrag_graph.web.site import Site, Turn, explain

_INPUT = {"question", "messages", "history", "choices", "passages"}
_THE_SERVERS = {"filter", "policy", "context"}
_MESSAGES, _CHARS = 8, 2000  # as much as a thread remembers


class AskTab:
    def __init__(self, site: Site) -> None:
        self._site = site

    def page(self, request: Request) -> Response:
        return HTMLResponse(render("ask.html", site=self._site))

    async def ask(self, request: Request) -> Response:
        """Take the graph's input, and return its result."""
        body = await request.body()
        try:
            turn = await self._site.answer(_input(body))
        except Exception as error:
            status = 502 if isinstance(error, ModelError) else 500
            status = 400 if isinstance(error, InputError) else status
            return JSONResponse({"error": explain(error)}, status)
        return JSONResponse(turn.result.model_dump(mode="json"))

    async def turn(self, request: Request) -> Response:
        """The same for the page: events as JSON Lines, which end with a `reply` or an `error`."""
        if request.query_params.get("scope", self._site.scope) != self._site.scope:
            return Response("The server now has other documents. Reload the page.", 409)
        lines = (json.dumps(event) + "\n" async for event in self._events(await request.body()))
        return StreamingResponse(lines, media_type="application/x-ndjson")

    async def _events(self, body: bytes) -> AsyncIterator[Json]:
        try:
            async for event in self._site.stream(_input(body)):
                if isinstance(event, Turn):
                    yield _reply(event, self._site)
                elif event.get("type") in ("progress", "draft", "withdrawn"):
                    yield event
        except Exception as error:
            yield {"type": "error", "message": explain(error)}


def fields_in(body: bytes) -> Json:
    try:
        given = parse_object(body.decode(), "the request")
    except UnicodeDecodeError:
        raise InputError("the request is not UTF-8 text") from None
    if misplaced := given.keys() & _THE_SERVERS:
        raise InputError(f"a request can't set {min(misplaced)}: only the server's options do")
    return given


def _input(body: bytes) -> Json:
    return {key: value for key, value in fields_in(body).items() if key in _INPUT}


def _reply(turn: Turn, site: Site) -> Json:
    said = [("user", turn.result.question), ("assistant", turn.result.answer)]
    history = turn.history + [{"role": role, "content": text[:_CHARS]} for role, text in said]
    result = with_addresses(turn.result, site)
    html = render("reply.html", result=result, anchor=uuid4().hex, marking=False)
    return {"type": "reply", "html": html, "history": history[-_MESSAGES:]}
