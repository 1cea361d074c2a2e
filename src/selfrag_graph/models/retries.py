"""Decide whether to retry a request to a provider, and how long to wait first."""

import random
import re
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from tenacity import RetryCallState, retry_if_exception, wait_exponential

TIMEOUT = 120.0
RETRIES = 5
MAX_CONCURRENCY = 64

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 60.0
# A server that is down or hangs seldom comes back at once, and each try may take the whole timeout.
_RETRIES_IF_UNREACHABLE = 2


def retry_options(retries: int, is_retryable: Callable[[BaseException], bool]) -> dict[str, Any]:
    """Return the arguments of tenacity's `Retrying` or `AsyncRetrying`, for one request only."""
    unreachable = 0

    def stop(state: RetryCallState) -> bool:
        nonlocal unreachable
        unreachable += is_unreachable(state.outcome and state.outcome.exception())
        used_up = state.attempt_number > retries or unreachable > _RETRIES_IF_UNREACHABLE
        return used_up or state.upcoming_sleep > _LONGEST_WAIT

    return {"retry": retry_if_exception(is_retryable), "wait": _wait, "stop": stop, "reraise": True}


def is_retryable_status(status: int) -> bool:
    return status in (408, 429) or status >= 500


def status_of(error: BaseException) -> int | None:
    """Find an error's HTTP status. Each client library keeps it in a place of its own."""
    for each in _causes(error):
        from_botocore = _botocore_response(each).get("HTTPStatusCode")
        for status in (
            getattr(each, "status_code", None),
            getattr(each, "code", None),
            from_botocore,
        ):
            if isinstance(status, int):
                return status
    return None


def kinds_of(error: BaseException | None) -> set[str]:
    """Name the classes of an error and its causes, whose libraries may not be installed."""
    return {kind.__name__ for each in _causes(error) for kind in type(each).__mro__}


def is_unreachable(error: Any) -> bool:
    """Tell whether a request timed out, or found nothing listening."""
    refused = {"ConnectError", "ConnectionRefusedError", "EndpointConnectionError"}
    return any("Timeout" in kind or kind in refused for kind in kinds_of(error))


def _wait(state: RetryCallState) -> float:
    """Back off with jitter, or for longer if the provider asks for that."""
    errors = _causes(state.outcome.exception() if state.outcome else None)
    backoff = wait_exponential(_FIRST_WAIT)(state) * random.uniform(0.5, 1)
    return max(backoff, *map(_seconds_asked, errors), 0)


def _seconds_asked(error: BaseException) -> float:
    """Read `Retry-After`, in seconds or as a date, or its like from OpenAI, Anthropic or Gemini."""
    headers = getattr(getattr(error, "response", None), "headers", None)
    headers = headers or _botocore_response(error).get("HTTPHeaders", {})
    in_body = re.search(r"retryDelay\W+([\d.]+)s", str(error))
    after = headers.get("retry-after", in_body[1] if in_body else "0")
    try:
        return float(headers.get("retry-after-ms", 0)) / 1000 or float(after)
    except ValueError:
        return mktime_tz(date) - time.time() if (date := parsedate_tz(after)) else 0


def _botocore_response(error: BaseException) -> Mapping[str, Any]:
    response = getattr(error, "response", None)
    return response.get("ResponseMetadata", {}) if isinstance(response, dict) else {}


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__
