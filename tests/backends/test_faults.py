import asyncio
import re
import threading
import time
from random import Random

import pytest

from selfrag_graph import ModelError, build_graph
from selfrag_graph.backends import backend_from
from tests.fakes import QUESTION, REFUNDS, SEPARATE, SHIPPING, documents
from tests.provider import DEFAULTS, Says

TIMEOUT = 3
FAULTS = {
    "timeout": Says("late", delay=TIMEOUT * 3),
    "429": Says("slow down", status=429, headers={"Retry-After": "0.2"}),
    "500": Says("oops", status=500),
    "503": Says("busy", status=503),
    "dropped": Says(fault="drop"),
    "torn": Says("yes", fault="torn"),
    "garbled": Says("yes", fault="garbled"),
    "cut off": Says("Ref", finish="length"),
}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.01)


def graph_on(provider, policy=SEPARATE, **limits):
    backend = backend_from("openai:m", base_url=provider.url, timeout=TIMEOUT, **limits)
    return build_graph(lambda query, filter: documents(REFUNDS, SHIPPING), backend, policy=policy)


@pytest.mark.parametrize("how", ["invoke", "ainvoke"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_retried_once(provider, fault, how):
    provider.script["writer"] = [FAULTS[fault], DEFAULTS["writer"]]
    run = getattr(graph_on(provider), how)(QUESTION)
    result = asyncio.run(run) if how == "ainvoke" else run
    assert result["answer"] == "Refunds take 5 days."
    calls = 2 if fault in ("garbled", "cut off") else 1  # the SDK's own retries aren't counted
    assert (result["usage"]["by_role"]["writer"]["calls"], len(provider.asked("writer"))) == (
        calls,
        2,
    )


@pytest.mark.parametrize("call", ["joint_draft", "joint_check"])
@pytest.mark.parametrize("fault", ["429", "torn"])
def test_a_joint_call_is_retried_too(provider, fault, call):
    provider.script[call] = [FAULTS[fault], DEFAULTS[call]]
    result = graph_on(provider, policy=None).invoke(QUESTION)
    assert result["answer"] == "Refunds take 5 days."
    assert (result["usage"]["calls"], len(provider.asked(call))) == (2, 2)


@pytest.mark.parametrize("call", ["joint_draft", "joint_check"])
def test_a_joint_call_that_keeps_failing_is_an_error_and_no_abstention(provider, call):
    provider.script[call] = FAULTS["500"]
    with pytest.raises(ModelError, match="500"):
        graph_on(provider, policy=None).invoke(QUESTION)


@pytest.mark.parametrize(
    ("said", "calls"),
    [
        (Says(status=401), 1),
        (Says(status=404), 1),
        (Says("No quota is left.", status=429, code="insufficient_quota"), 1),
        (Says(status=429, headers={"Retry-After": "3600"}), 1),
        (Says(status=500), 5),
    ],
)
def test_a_lasting_fault_is_an_error_after_bounded_tries(provider, said, calls):
    provider.script["gate"] = said
    with pytest.raises(ModelError):
        graph_on(provider).invoke(QUESTION)
    assert len(provider.requests) == calls


def test_a_writer_that_is_always_cut_short_is_an_error_and_no_abstention(provider):
    provider.script["writer"] = FAULTS["cut off"]
    with pytest.raises(ModelError, match="cutting its reply short"):
        graph_on(provider).invoke(QUESTION)
    assert len(provider.asked("writer")) == 3


@pytest.mark.parametrize("lost", ["Shipping", "Refunds"])
def test_one_failed_call_is_survived_unless_that_would_end_in_an_abstention(provider, lost):
    def grade(body):
        shown = body["messages"][1]["content"]
        return Says(status=500) if lost in shown else "yes" if "Refunds" in shown else "no"

    provider.script["relevance"] = grade
    provider.script["writer"] = "Refunds take 5 days [1]." if lost == "Shipping" else "NO_ANSWER"
    if lost == "Refunds":
        with pytest.raises(ModelError, match="500"):
            graph_on(provider).invoke(QUESTION)
    else:
        result = graph_on(provider).invoke(QUESTION)
        assert result["status"] == "supported"
        assert [entry["node"] for entry in result["trace"] if "faults" in entry] == ["grade"]


@pytest.mark.parametrize("how", ["batch", "abatch"])
def test_the_calls_in_flight_are_capped_over_all_questions(provider, how):
    room, crowded = threading.Semaphore(3), []

    def grade(body):
        if room.acquire(blocking=False):
            time.sleep(0.05)
            room.release()
        else:
            crowded.append(body)
        return "yes"

    provider.script["relevance"] = grade
    run = getattr(graph_on(provider, max_concurrency=3), how)([QUESTION] * 6)
    assert len(asyncio.run(run) if how == "abatch" else run) == 6
    assert not crowded


def test_with_a_fifth_of_requests_failing_99_of_100_results_are_the_same(provider):
    def asked_about(body):
        return re.search(r"crate (\d+)", body["messages"][1]["content"].split("<question>")[1])[1]

    def grade(body):
        return "yes" if f"Crate {asked_about(body)} " in body["messages"][1]["content"] else "no"

    sound = DEFAULTS | {
        "relevance": grade,
        "writer": lambda body: f"Crate {asked_about(body)} is ripe [1].",
        "utility": lambda body: "1" if asked_about(body).endswith("7") else "5",
    }

    def flaky(role, said):
        tries = {}

        def reply(body):
            shown = role, body["messages"][1]["content"]
            tries[shown] = tries.get(shown, 0) + 1
            luck = Random(f"{shown} {tries[shown]}")
            if luck.random() < 0.2:
                faults.append(fault := luck.choice([*FAULTS]))
                return FAULTS[fault]
            return said(body) if callable(said) else said

        return reply

    def outcomes():
        backend = backend_from("openai:m", base_url=provider.url, timeout=TIMEOUT)
        graph = build_graph(
            lambda q, f: documents(f"{q[3:-6].title()} is ripe.", SHIPPING),
            backend,
            policy=SEPARATE,
        )
        questions = [{"question": f"Is crate {n} ripe?"} for n in range(100)]
        results = graph.batch(questions, {"max_concurrency": 10}, return_exceptions=True)
        return [isinstance(r, dict) and (r["status"], r["answer"], r["sentences"]) for r in results]

    provider.script, faults = sound, []
    expected = outcomes()
    provider.script = {role: flaky(role, said) for role, said in sound.items()}
    assert sum(got == want for got, want in zip(outcomes(), expected, strict=True)) >= 99
    assert (set(faults), sum(want[0] == "supported" for want in expected)) == (set(FAULTS), 90)
