"""Work through a long list of items, several at a time, and lose none that was paid for."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any, TypeVar

import tenacity

from selfrag_graph.errors import QuotaError, RateLimitError

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], None]
"""Called with the number of items done and the total."""

# Providers count by the minute, and several jobs at once may use up the next minute's share too.
_PATIENCE = tenacity.stop_after_delay(180)
_PAUSE = tenacity.wait_exponential_jitter(2, 20)


def run_jobs(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int = 1,
    progress: Progress | None = None,
    on_error: Callable[[Item, Exception], Result] | None = None,
) -> Iterator[Result]:
    """Yield each item's result, in order. An item that meets a rate limit waits, and goes again.

    After an error or Ctrl-C no item is started. Those under way are finished and yielded, and then
    the error is raised.

    With `on_error`, an item that fails gets that function's result, and the rest go on. But after
    a spent quota, or a rate limit that doesn't lift, the rest fail with it and make no call.
    """
    stopped, causes = Event(), list[BaseException]()
    patiently = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(RateLimitError),
        stop=_PATIENCE | tenacity.stop_when_event_set(stopped),
        wait=_PAUSE,
        sleep=tenacity.sleep_using_event(stopped),
        before_sleep=_say_why,
        reraise=True,
    ).wraps(work)

    def stop(cause: BaseException) -> None:
        causes.append(cause)
        stopped.set()

    def attempt(item: Item) -> Result:
        try:
            if stopped.is_set():
                raise causes[0]
            return patiently(item)
        except BaseException as error:
            if on_error is None or isinstance(error, QuotaError | RateLimitError):
                stop(error)
            if on_error is None or not isinstance(error, Exception):
                raise
            return on_error(item, error)

    failed = False
    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = deque(pool.submit(attempt, item) for item in items)
            while futures:
                future = futures.popleft()  # so that a long job doesn't hold every result
                try:
                    wait([future])
                except KeyboardInterrupt as interrupt:
                    stop(interrupt)
                    failed = True
                if error := future.exception():
                    stop(error)
                    failed = True
                else:
                    yield future.result()
                    if progress:
                        progress(len(items) - len(futures), len(items))
        finally:
            stop(GeneratorExit())
    if failed:
        raise causes[0]


def _say_why(state: Any) -> None:
    if state.attempt_number == 1:
        logger.warning("waiting out a rate limit: %s", state.outcome.exception())
