"""Local models that run side by side."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from selfrag_graph.backends.local.models import using
from selfrag_graph.cli import ask
from selfrag_graph.models import concurrency, critic


@pytest.fixture
def four_cores(monkeypatch):
    monkeypatch.setattr(concurrency, "device", lambda: "cpu")
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


def meet(count):
    """Whether that many threads can hold a model slot at once."""
    barrier = threading.Barrier(count, timeout=1)

    def run(_):
        with concurrency.model_slot():
            barrier.wait()

    with ThreadPoolExecutor(count) as pool:
        return not any(done.exception() for done in [pool.submit(run, n) for n in range(count)])


@pytest.mark.parametrize(("most", "count", "threads"), [(1, 1, 4), (2, 2, 2), (3, 2, 2), (9, 4, 1)])
def test_the_cores_are_divided_and_then_given_back(four_cores, most, count, threads):
    with concurrency.share_cores(most) as given, ThreadPoolExecutor(1) as pool:
        assert (given, pool.submit(torch.get_num_threads).result()) == (count, threads)
        assert (meet(count), meet(count + 1)) == (True, False)
    assert (torch.get_num_threads(), meet(2)) == (4, False)


def test_on_a_gpu_models_still_take_turns(four_cores, monkeypatch):
    monkeypatch.setattr(concurrency, "device", lambda: "cuda")
    with concurrency.share_cores(2) as given:
        assert (given, torch.get_num_threads(), meet(2)) == (1, 4, False)


@pytest.mark.models
def test_one_threads_truncation_never_reaches_another(four_cores):
    def lengths(_):
        with using(critic.BASE, "SequenceClassification") as (tokenizer, _):
            cut = tokenizer("word " * 900, truncation=True, max_length=512).input_ids
            whole = tokenizer("word " * 900, verbose=False).input_ids
            return len(cut), len(whole)

    with concurrency.share_cores(4), ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lengths, range(400))) == {(512, 902)}


@pytest.mark.models
def test_a_batch_side_by_side_gives_the_answers_of_one_at_a_time(
    four_cores, selfrag, handbook_path, tmp_path, monkeypatch
):
    questions = ["How long do refunds take?", "How much is express shipping?", "Who is the CEO?"]
    batch, store = tmp_path / "batch.jsonl", ["--store", tmp_path / "store"]
    batch.write_text("\n".join(json.dumps({"question": question}) for question in questions))
    selfrag("index", handbook_path, *store)
    run_batch, shares = ask.run_batch, []

    def watched(*arguments):
        shares.append((arguments[-1], torch.get_num_threads()))
        return run_batch(*arguments)

    def answers(*options):
        results = map(
            json.loads, selfrag("ask", "--batch", batch, *store, *options)[1].splitlines()
        )
        return [(result["answer"], result["status"]) for result in results]

    monkeypatch.setattr(ask, "run_batch", watched)
    together = answers()
    assert [status for _, status in together] == ["supported", "supported", "abstained"]
    assert together == answers("--jobs=1")
    assert together == answers("--set", "max_seconds=600")
    assert shares == [(2, 2), (1, 4), (1, 4)]
