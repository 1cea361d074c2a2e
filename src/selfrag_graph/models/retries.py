"""Decide whether to retry a request to a provider, and how long to wait first."""

import random
import time
from collections.abc import Callable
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
        unreachable += _is_unreachable(state.outcome and state.outcome.exception())
        used_up = state.attempt_number > retries or unreachable > _RETRIES_IF_UNREACHABLE
        return used_up or state.upcoming_sleep > _LONGEST_WAIT

    return {"retry": retry_if_exception(is_retryable), "wait": _wait, "stop": stop, "reraise": True}


def is_retryable_status(status: int) -> bool:
    return status in (408, 429) or status >= 500


def _is_unreachable(error: Any) -> bool:
    """Tell a timeout or a refused connection by name, since each client has its own classes."""
    names = f"{type(error).__name__} {type(error.__cause__).__name__}"
    return "Timeout" in names or "ConnectError" in names


def _wait(state: RetryCallState) -> float:
    """Back off with jitter, or for longer if `Retry-After` gives more seconds or a later date."""
    response = getattr(state.outcome and state.outcome.exception(), "response", None)
    after = getattr(response, "headers", {}).get("retry-after", "0")
    try:
        asked = float(after)
    except ValueError:
        asked = mktime_tz(date) - time.time() if (date := parsedate_tz(after)) else 0
    return max(asked, wait_exponential(_FIRST_WAIT)(state) * random.uniform(0.5, 1))
