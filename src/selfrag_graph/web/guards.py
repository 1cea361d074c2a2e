"""Keep other sites away from the server, and keep the page from loading anything of theirs."""

from collections.abc import Sequence

from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.cors import CORSMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from selfrag_graph.base.files import MB

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class SameOrigin:
    """Refuse a request that another site's page sent. Programs send no `Origin`, and pass."""

    def __init__(self, app: ASGIApp, allowed: Sequence[str]) -> None:
        self._app, self._allowed = app, allowed

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        ours = headers.get("origin") in (None, f"http://{headers['host']}", *self._allowed)
        respond = self._app if ours else PlainTextResponse("Invalid origin header", 403)
        await respond(scope, receive, send_with_headers)


def guards(hosts: Sequence[str] = (), origins: Sequence[str] = ()) -> list[Middleware]:
    """Let in this machine's programs and the page itself, and these others."""
    return [
        # A site can point its own name at 127.0.0.1, and would then be of the same origin.
        Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost", *hosts]),
        Middleware(SameOrigin, origins),
        Middleware(CORSMiddleware, origins, ["GET", "POST"], ["*"], allow_private_network=True),
        Middleware(RequestBodyLimitMiddleware, max_body_size=MB),
    ]
