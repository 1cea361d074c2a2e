"""Long jobs against a provider that limits its calls."""

import json

import pytest

from tests.provider import DEFAULTS, Says

LIMITED = Says("slow down", status=429, headers={"Retry-After": "0.01"})
SPENT = Says("no credit", status=429, code="insufficient_quota", headers={"Retry-After": "0.01"})


@pytest.fixture
def batch(selfrag, provider, handbook_path, tmp_path, monkeypatch):
    """Ask three questions, and return the exit status and which of them failed."""
    monkeypatch.setattr("selfrag_graph.base.jobs._PAUSE", lambda state: 0)
    store, served = ["--store", tmp_path / "store"], ["--base-url", provider.url]
    selfrag("index", handbook_path, *store, "--embedder=openai:e", *served)
    rows = [json.dumps({"question": f"Refund {n}?"}) for n in range(3)]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(rows))

    def batch():
        options = [*store, *served, "--model=openai:m", "--jobs=1"]
        status, out, _ = selfrag("ask", "--batch", path, *options)
        return status, ["error" in json.loads(line) for line in out.splitlines()]

    return batch


def test_a_batch_outlasts_a_rate_limit_that_the_sdks_retries_do_not(batch, provider):
    provider.script["joint_draft"] = [*[LIMITED] * 12, DEFAULTS["joint_draft"]]
    assert batch() == (0, [False] * 3)


def test_a_batch_stops_on_a_spent_quota_and_keeps_its_answers_in_place(batch, provider):
    provider.script["joint_draft"] = [DEFAULTS["joint_draft"], SPENT]
    assert batch() == (1, [False, True, True])
    assert "Refund 2?" not in str(provider.requests)
