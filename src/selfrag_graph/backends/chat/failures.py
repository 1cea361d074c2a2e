"""Tell what a chat client's error means.

LangChain gives types to the errors of OpenAI, Anthropic and Gemini. Bedrock and Ollama have only a
status, and a server that imitates OpenAI has its own words for a full context.
"""

from collections.abc import Iterator

from langchain_core.exceptions import (
    ContextOverflowError,
    ModelConnectionError,
    ModelRateLimitError,
    ModelTimeoutError,
)

from selfrag_graph.errors import ModelError, QuotaError, RateLimitError
from selfrag_graph.models.providers import server_of, without_keys, without_secrets

_TOO_LONG = (
    *("context size", "context length", "context window", "context_length_exceeded"),
    *("prompt is too long", "input is too long", "`inputs` tokens + ", "`inputs` must have less"),
)
_QUOTA_SPENT = ("insufficient_quota", "credit balance", "per day", "perday")
_BUSY = (429, 503, 529)
_BUSY_MIDWAY = ("overloaded_error", "throttlingexception")  # in a stream, which has no status
# The classes, in httpx, botocore, urllib3, aiohttp and Python, of a line that is dead or broke.
_DEAD = {"ConnectError", "ConnectionRefusedError", "EndpointConnectionError"}
_DROPPED = {"TransportError", "HTTPClientError", "EventStreamError"}
_BROKE = {"ProtocolError", "ResponseStreamingError", "ClientPayloadError", "JSONDecodeError"}


def said_by(error: BaseException) -> str:
    """An error's message, with the codes or the unusual body that OpenAI's SDK leaves out of it."""
    body = getattr(error, "body", None)
    is_usual = isinstance(body, dict) and isinstance(body.get("message"), str)
    more = [body.get("code"), body.get("param")] if is_usual and body else [body]
    left_out = [str(each) for each in more if each and str(each) not in str(error)]
    return " ".join(" ".join([str(error), *left_out]).split())


def status_of(error: BaseException) -> int | None:
    """Find an error's HTTP status. Each client library keeps it in a place of its own."""
    for each in _causes(error):
        response = getattr(each, "response", None)
        botocore = response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}
        found = [getattr(each, "status_code", None), getattr(each, "code", None)]
        for status in [*found, botocore.get("HTTPStatusCode")]:
            if isinstance(status, int) and status >= 400:
                return status
    return None


def is_too_long(error: BaseException) -> bool:
    if isinstance(error, ModelError) or status_of(error) == 429:
        return False
    return isinstance(error, ContextOverflowError) or _says(error, _TOO_LONG)


def is_quota_spent(error: BaseException) -> bool:
    status = status_of(error)
    return status == 402 or (status in (400, 403, 429) and _says(error, _QUOTA_SPENT))


def is_passing(error: BaseException) -> bool:
    """Whether the same request may succeed a moment later."""
    if is_too_long(error) or is_quota_spent(error):
        return False
    if status := status_of(error):
        return status in (408, 429) or status >= 500
    if getattr(error, "is_retryable", False) or _says(error, _BUSY_MIDWAY):
        return True
    return bool(_kinds(error) & _DROPPED) or _timed_out(error) or _unreachable(error)


def broke_off(error: BaseException) -> bool:
    """Whether a reply began well and then failed, which no SDK retries."""
    kinds = {kind.__name__ for kind in type(error).__mro__}
    return bool(kinds & {"IncompleteStreamError", *_BROKE})


def explained(error: Exception, name: str, chat: object) -> ModelError:
    """Name the cause and what to do about it, without the model's keys."""
    status, said = status_of(error), without_keys(said_by(error), chat)
    try:
        url = without_secrets(str(error.request.url))  # type: ignore[attr-defined]
    except (AttributeError, RuntimeError):
        url = server_of(chat)
    where, said = f"{name} at {url}" if url else name, said[:300].rstrip(".")
    if is_quota_spent(error):
        return QuotaError(f"{where} has no quota left ({said}): check the account's plan")
    if isinstance(error, ModelRateLimitError) or status in _BUSY or _says(error, _BUSY_MIDWAY):
        return RateLimitError(f"{where} is limiting calls or is overloaded ({said}): try later")
    if status == 401:  # the provider's own message may repeat part of the key
        return ModelError(f"{where} refused the API key: check it")
    if status == 404:
        return ModelError(f"{where} was not found ({said}): check the model's name and base URL")
    if status is None and _timed_out(error):
        return ModelError(f"{where} timed out: check the server, or allow it more time")
    if status is None and _unreachable(error):
        return ModelError(f"can't reach {where} ({said}): check that the server is up")
    return ModelError(f"{where} failed: {said or type(error).__name__}")


def _says(error: BaseException, phrases: tuple[str, ...]) -> bool:
    said = said_by(error).lower()
    return any(phrase in said for phrase in phrases)


def _timed_out(error: BaseException) -> bool:
    return isinstance(error, ModelTimeoutError) or any("Timeout" in kind for kind in _kinds(error))


def _unreachable(error: BaseException) -> bool:
    return isinstance(error, ModelConnectionError | ConnectionError) or bool(_kinds(error) & _DEAD)


def _kinds(error: BaseException) -> set[str]:
    """Name the classes of an error and its causes, whose libraries may not be installed."""
    return {kind.__name__ for each in _causes(error) for kind in type(each).__mro__}


def _causes(error: BaseException) -> Iterator[BaseException]:
    yield error
    if error.__cause__ and error.__cause__ is not error:
        yield from _causes(error.__cause__)
