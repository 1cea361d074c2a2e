"""Whether to try a provider again, and how long to wait first."""

import random
import time
from email.utils import mktime_tz, parsedate_tz

__all__ = ["MAX_CONCURRENCY", "RETRIES", "TIMEOUT", "Patience", "is_retryable"]

TIMEOUT = 120.0
RETRIES = 5
MAX_CONCURRENCY = 64

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 60.0
# A server that is down or hangs seldom comes back at once, and each try may take the whole timeout.
_RETRIES_IF_SILENT = 2


class Patience:
    """The retries left to one request."""

    def __init__(self, retries: int) -> None:
        self._retries, self._faults, self._silences = retries, 0, 0

    def wait_after(self, error: BaseException) -> float | None:
        """The seconds to wait, or None to give up."""
        self._faults += 1
        self._silences += _is_silence(error)
        spent = self._faults > self._retries or self._silences > _RETRIES_IF_SILENT
        wait = max(
            _asked_for(error), _FIRST_WAIT * 2 ** (self._faults - 1) * random.uniform(0.5, 1)
        )
        return None if spent or wait > _LONGEST_WAIT else wait


def is_retryable(status: int) -> bool:
    """Whether an HTTP status says that the same request may succeed later."""
    return status in (408, 429) or status >= 500


def _is_silence(error: BaseException) -> bool:
    """By name, because each provider's client brings its own classes."""
    names = f"{type(error).__name__} {type(error.__cause__).__name__}"
    return "Timeout" in names or "ConnectError" in names


def _asked_for(error: BaseException) -> float:
    """`Retry-After` is a number of seconds or a date."""
    after = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "0")
    try:
        return float(after)
    except ValueError:
        return mktime_tz(date) - time.time() if (date := parsedate_tz(after)) else 0.0
