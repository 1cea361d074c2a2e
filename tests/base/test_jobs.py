import signal
import threading
import weakref
from collections import Counter

import pytest
import tenacity

from selfrag_graph import ModelError
from selfrag_graph.base.jobs import run_jobs
from selfrag_graph.errors import QuotaError, RateLimitError


@pytest.fixture
def clock(monkeypatch):
    """The seconds that the jobs have waited. No wait takes any time."""
    waited = [0.0]

    class Event(threading.Event):
        def wait(self, timeout):
            waited[0] += timeout
            return self.is_set()

    monkeypatch.setattr("selfrag_graph.base.jobs.Event", Event)
    since_start = property(lambda state: waited[0])
    monkeypatch.setattr(tenacity.RetryCallState, "seconds_since_start", since_start)
    return waited


def failing(error, when):
    calls = Counter()

    def work(item):
        calls[item] += 1
        if when(item):
            raise error
        return item

    return work, calls


@pytest.mark.parametrize("seconds", [61, 100])
def test_a_rate_limit_that_lasts_a_minute_is_waited_out(clock, caplog, seconds):
    work, calls = failing(RateLimitError("slow down"), lambda n: n == 1 and clock[0] < seconds)
    assert list(run_jobs(work, range(3))) == [0, 1, 2]
    assert (calls[0], calls[1] < 12, calls[2]) == (1, True, 1)
    assert caplog.messages == ["waiting out a rate limit: slow down"]


@pytest.mark.parametrize("error", [QuotaError("spent"), RateLimitError("for ever")])
def test_no_item_is_tried_after_a_limit_that_will_not_lift(clock, error):
    work, calls = failing(error, lambda n: n >= 1)
    assert list(run_jobs(work, range(3), on_error=lambda n, e: e)) == [0, error, error]
    assert (calls[1] == 1, calls[2]) == (isinstance(error, QuotaError), 0)


def test_with_a_handler_other_errors_stop_nothing():
    work, _ = failing(ModelError("no"), lambda n: n == 1)
    assert list(run_jobs(work, range(3), on_error=lambda n, e: str(e))) == [0, "no", 2]


@pytest.mark.parametrize("error", [QuotaError, ModelError])
def test_what_is_under_way_at_an_error_is_still_given(error):
    both, results = threading.Barrier(2, timeout=60), []

    def work(item):
        if item < 2:
            both.wait()
        if item != 1:
            raise error(item)
        return item

    with pytest.raises(error):
        results.extend(run_jobs(work, range(50), jobs=2))
    assert results == [1]


def test_ctrl_c_keeps_what_is_under_way_and_starts_nothing(monkeypatch):
    started, go_on, results = threading.Event(), threading.Event(), []

    def interrupted(futures):
        started.wait(60)
        monkeypatch.undo()
        signal.default_int_handler(signal.SIGINT, None)

    def work(item):
        started.set()
        go_on.wait(60)
        return item

    monkeypatch.setattr("selfrag_graph.base.jobs.Event", lambda: go_on)  # set as the run stops
    monkeypatch.setattr("selfrag_graph.base.jobs.wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        results.extend(run_jobs(work, range(5), on_error=lambda n, e: e))
    assert results == [0]


def test_ctrl_c_in_a_rate_limit_leaves_no_gap_that_shifts_the_later_results(monkeypatch):
    began, results = [threading.Event(), threading.Event()], []

    def interrupted(futures):
        assert all(each.wait(60) for each in began)
        monkeypatch.undo()
        signal.default_int_handler(signal.SIGINT, None)

    def work(item):
        began[item].set()
        if item == 0:
            raise RateLimitError("slow down")
        return item

    monkeypatch.setattr("selfrag_graph.base.jobs.wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        results.extend(run_jobs(work, range(2), jobs=2, on_error=lambda n, e: str(e)))
    assert results == ["slow down", 1]


def test_a_result_is_not_held_once_it_is_given():
    results = run_jobs(lambda item: {item}, range(3))
    first = weakref.ref(next(results))
    assert (next(results), first()) == ({1}, None)
