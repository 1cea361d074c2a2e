"""Tell what a chat client's error means, whichever library raised it."""

import re

from langchain_core.exceptions import ContextOverflowError

from selfrag_graph.backends.chat.identity import name_of
from selfrag_graph.backends.chat.wrappers import Inner
from selfrag_graph.errors import ModelError
from selfrag_graph.models.providers import server_of, without_keys, without_secrets
from selfrag_graph.models.retries import is_retryable_status, is_unreachable, kinds_of, status_of

_TOO_LONG = re.compile(r"context (?:size|length|window)|prompt is too long", re.IGNORECASE)
# The base classes, in httpx, botocore, urllib3, aiohttp and Python, of a line that broke.
_BROKEN = {
    *("TransportError", "HTTPClientError", "EventStreamError", "ProtocolError"),
    *("ClientConnectionError", "ClientPayloadError"),
    *("ConnectionError", "TimeoutError", "JSONDecodeError"),
}


def is_too_long(error: BaseException) -> bool:
    if isinstance(error, ModelError):
        return False
    return isinstance(error, ContextOverflowError) or bool(_TOO_LONG.search(str(error)))


def is_retryable(error: BaseException) -> bool:
    if is_too_long(error) or "insufficient_quota" in str(error):  # waiting mends neither
        return False
    if (status := status_of(error)) is not None and status >= 400:
        return is_retryable_status(status)
    # Any other status belongs to a reply that began well, and failed on the way.
    broke = status is not None or bool(kinds_of(error) & _BROKEN)
    return broke or getattr(error, "is_retryable", False)


def explain(error: Exception, model: Inner) -> str:
    """Name the cause and what to do about it, without the model's keys."""
    status, said = status_of(error), without_keys(" ".join(str(error).split()), model.chat)
    try:
        url = without_secrets(str(error.request.url))  # type: ignore[attr-defined]
    except (AttributeError, RuntimeError):
        url = server_of(model.chat)
    where = f"{name_of(model)} at {url}" if url else name_of(model)
    if status == 401:  # the provider's own message may repeat part of the key
        return f"{where} refused the API key: check it"
    if status == 404:
        return f"{where} was not found: check the model's name and the base URL"
    if status is None and any("Timeout" in kind for kind in kinds_of(error)):
        return f"{where} timed out: check the server, or allow it more time"
    if status is None and (is_unreachable(error) or kinds_of(error) & {"APIConnectionError"}):
        return f"can't reach {where} ({said.rstrip('.')}): check that the server is up"
    return f"{where} failed: {said[:300] or type(error).__name__}"
