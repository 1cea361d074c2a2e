"""A batch's questions share the cores."""

import json

import pytest

from selfrag_graph.cli import ask


@pytest.mark.models
def test_a_batch_side_by_side_gives_the_answers_of_one_at_a_time(
    selfrag, handbook_path, tmp_path, monkeypatch
):
    questions = ["How long do refunds take?", "How much is express shipping?", "Who is the CEO?"]
    batch, store = tmp_path / "batch.jsonl", ["--store", tmp_path / "store"]
    batch.write_text("\n".join(json.dumps({"question": question}) for question in questions))
    selfrag("index", handbook_path, *store)
    run_batch, shares = ask.run_batch, []

    def watched(*arguments):
        shares.append(arguments[-1])
        return run_batch(*arguments)

    def answers(*options):
        results = map(
            json.loads, selfrag("ask", "--batch", batch, *store, *options)[1].splitlines()
        )
        return [(result["answer"], result["status"]) for result in results]

    monkeypatch.setattr(ask.os, "cpu_count", lambda: 4)
    monkeypatch.setattr(ask, "run_batch", watched)
    together = answers()
    assert [status for _, status in together] == ["supported", "supported", "abstained"]
    assert together == answers("--jobs=1")
    assert together == answers("--set", "max_seconds=600")
    assert shares == [2, 1, 1]
