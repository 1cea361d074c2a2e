"""OpenAI's chat protocol, for chat front ends."""

import json
import time
from collections.abc import Callable
from typing import Any, Literal
from uuid import uuid4

from langchain_core.runnables import Runnable
from pydantic import BaseModel
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json, read_messages
from selfrag_graph.errors import InputError, ModelError, RateLimitError, validating
from selfrag_graph.web.ask import fields_in
from selfrag_graph.web.site import explain

__all__ = ["openai_app"]

_MODEL = {"id": "selfrag", "object": "model", "created": 0, "owned_by": "selfrag"}
_STATUSES = {InputError: 400, RateLimitError: 429, ModelError: 502, Exception: 500}
_ABOUT = {"status", "reason", "confidence", "conflict", "incomplete", "unanswered", "sentences"}


class _Chat(BaseModel):
    """Other fields, such as `model`, `temperature` and `tools`, have no effect."""

    messages: list[Json]
    stream: bool | None = None
    stream_options: Json | None = None
    n: Literal[1] | None = None
    response_format: dict[str, Literal["text"]] | None = None


def openai_app(
    graph: Runnable[Any, Any],
    context: Json | Callable[[Request], Json] | None = None,
    *,
    linked: Callable[[Answer, Request], Answer] = lambda answer, request: answer,
) -> Starlette:
    """Serve `/models` and `/chat/completions`: `app.mount("/v1", openai_app(graph))`.

    It has no guards of its own. `context` is each call's, or a function from the request to it,
    which may raise Starlette's `HTTPException` to turn the caller away. `linked` may change an
    answer before it is sent, to give its citations a `url`.
    """

    def options_for(request: Request) -> Json:
        return {"context": context(request) if callable(context) else context}

    def models(request: Request) -> Response:
        options_for(request)  # front ends test their key here
        if (name := request.path_params.get("name")) not in (None, _MODEL["id"]):
            raise HTTPException(404, f"there is no model {name!r:.60}: use {_MODEL['id']!r}")
        return JSONResponse(_MODEL if name else {"object": "list", "data": [_MODEL]})

    async def complete(request: Request) -> Response:
        body, options = await request.body(), options_for(request)
        try:
            chat = _chat_in(body)
            result = await graph.ainvoke({"messages": chat.messages}, **options)
            return _completion(linked(Answer.model_validate(result), request), chat)
        except Exception as error:
            status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
            raise HTTPException(status, explain(error)) from None

    routes = [
        Route("/models", models),
        Route("/models/{name}", models),
        Route("/chat/completions", complete, methods=["POST"]),
    ]
    return Starlette(routes=routes, exception_handlers={HTTPException: _refused})


def _refused(request: Request, error: Any) -> Response:
    kind = "invalid_request_error" if error.status_code < 429 else "server_error"
    fields = {"message": error.detail, "type": kind, "param": None, "code": None}
    return JSONResponse({"error": fields}, error.status_code)


def _chat_in(body: bytes) -> _Chat:
    with validating("request"):
        chat = _Chat.model_validate(fields_in(body))
    if not (said := read_messages(chat.messages)) or said[-1].type != "human":
        raise InputError("the messages must end with the user's question")
    if any(block["type"] != "text" for block in said[-1].content_blocks):
        raise InputError("a question must be text, without pictures or files")
    return chat


def _completion(answer: Answer, chat: _Chat) -> Response:
    """Nothing may go out before the check, so a stream has the whole answer in its first chunk."""
    message = {"role": "assistant", "content": answer.markdown()}
    read, written = answer.usage.input_tokens, answer.usage.output_tokens
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    about = {"selfrag": answer.model_dump(mode="json", include=_ABOUT)}
    head = {"id": f"chatcmpl-{uuid4().hex}", "created": int(time.time()), "model": _MODEL["id"]}
    if not chat.stream:
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        whole = {"object": "chat.completion", "choices": choices, "usage": usage}
        return JSONResponse({**head, **whole, **about})
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], **about},
    ]
    if (chat.stream_options or {}).get("include_usage"):
        chunks.append({"choices": [], "usage": usage})
    events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    text = "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])
    return Response(text, media_type="text/event-stream")
