import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from selfrag_graph import Answer, InputError, Policy, StoreError, build_graph, calibrate, evaluate
from selfrag_graph.backends import backend_from
from selfrag_graph.evaluation import UncertifiedError
from selfrag_graph.evaluation.certifying import Outcome
from selfrag_graph.evaluation.marks import LabelsFile, setup_of
from selfrag_graph.evaluation.questions import read_questions
from selfrag_graph.evaluation.sequential import SequentialTrial, _passes
from tests.evaluation.certainty import simulate_marking
from tests.fakes import QUESTION, Script

GRAPH = Script().graph


@cache
def real_answer(**policy):
    return Answer.model_validate(GRAPH.invoke(QUESTION, context={"policy": policy}))


def answer(number, confidence=1.0, status="supported", **policy):
    fields = {"question": f"Refund {number}?", "confidence": confidence, "status": status}
    return real_answer(**policy).model_copy(update=fields)


@pytest.fixture
def labels(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    return LabelsFile(tmp_path / "labels.jsonl")


def fill(labels, rights, start=0, policy=None, **options):
    """Record and mark an answer for each of `rights`. None skips one."""
    shown = [answer(n, **policy or {}) for n in range(start, start + len(rights))]
    ids = [labels.record(each, **options).id for each in shown]
    return [labels.mark(id, right) for id, right in zip(ids, rights, strict=True)]


def test_marks_and_what_waits_for_one_survive_a_restart_and_can_be_changed(labels):
    first, second = fill(labels, [True, True])
    labels.record(answer(2, 0.0, "abstained"), history=[{"role": "user", "content": "Hi"}])
    labels.mark(first.id, False)
    labels.mark(second.id, None)
    marks = LabelsFile(labels.path).marks()
    assert [(m.order, m.right, m.certifies) for m in marks] == [
        (1, False, True),
        (2, None, True),
        (3, None, False),
    ]
    assert (marks[0].result, marks[2].history[0].content) == (answer(0), "Hi")
    row = json.loads(labels.path.read_text().splitlines()[-2])
    assert (row["version"], row["answer"], row["right"]) == (2, "Refunds take 5 days.", False)


def test_twenty_threads_and_another_process_lose_no_mark(labels):
    program = (
        "import sys; from selfrag_graph.evaluation.marks import LabelsFile\n"
        "labels = LabelsFile(sys.argv[1]); result = labels.marks()[0].result; print(flush=True)\n"
        "for _ in range(40): labels.mark(labels.record(result).id, False)"
    )
    fill(labels, [True])
    command = [sys.executable, "-c", program, labels.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as other, ThreadPoolExecutor(20) as pool:
        other.stdout.readline()
        list(pool.map(lambda n: fill(labels, [True] * 2), range(20)))
    marks = LabelsFile(labels.path).marks()
    assert [mark.order for mark in marks] == list(range(1, 82))
    assert [sum(mark.right is right for mark in marks) for right in (True, False)] == [41, 40]


@pytest.mark.parametrize("kept", [1, 12, 60, -2, -1])
def test_a_write_that_was_cut_short_costs_only_its_own_row(labels, kept):
    [mark] = fill(labels, [True])
    before = labels.path.read_bytes()
    labels.mark(mark.id, False)
    labels.path.write_bytes(before + labels.path.read_bytes()[len(before) :][:kept])
    fill(LabelsFile(labels.path), [True], start=1)
    assert [m.right for m in LabelsFile(labels.path).marks()] == [kept != -1, True]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('{"question": "Why?"}\n', "line 1 is not a mark"),
        ("my notes", "line 1 is not a mark"),
        ('{"version": 3}\n', "newer selfrag-graph"),
        ('{"version": 2, "id": "a"}\n', "invalid mark in .*line 1"),
    ],
)
def test_a_file_of_something_else_is_left_untouched(tmp_path, text, error):
    (path := tmp_path / "other.jsonl").write_text(text)
    with pytest.raises(InputError, match=error):
        LabelsFile(path)
    assert path.read_text() == text


def test_bad_marks_and_a_lost_file_are_errors(labels):
    [mark] = fill(labels, [True])
    with pytest.raises(InputError, match="no answer with the id"):
        labels.mark("other", True)
    with pytest.raises(InputError, match="true, false or null"):
        labels.mark(mark.id, "wrong")
    labels.path.unlink()
    with pytest.raises(StoreError, match="moved or deleted"):
        labels.mark(mark.id, True)


def test_a_files_questions_are_shuffled_once_and_taken_up_where_they_stopped(labels):
    questions = read_questions([{"question": f"Refund {n}?"} for n in range(20)])
    order = labels.unasked(questions)
    labels.record(answer(order[0].question[7:-1]), origin="file")
    assert (order != questions, labels.unasked(questions)) == (True, order[1:])
    assert labels.unasked(questions, setup_of(GRAPH, {"top_k": 2})) == order


def test_progress_counts_down_to_the_mark_at_which_calibrate_succeeds(labels):
    assert labels.sample().trial.more_needed(0.1) == 45
    fill(labels, [True] * 44)
    assert (labels.sample().trial.more_needed(0.1), labels.sample().threshold(0.1)) == (1, None)
    with pytest.raises(UncertifiedError, match=r"44 marks don't .* 11%.* about 45 marks"):
        calibrate(GRAPH, labels.path, max_error=0.1)
    fill(labels, [True], start=44)
    assert labels.sample().threshold(0.1) == 0
    assert calibrate(GRAPH, labels.path, max_error=0.1).certificate.answers == 45


@pytest.mark.parametrize("seed", range(4))
def test_no_right_answer_raises_the_estimate(seed):
    random = np.random.default_rng(seed)
    outcomes = [Outcome(random.random(), n == seed or random.random() < 0.03) for n in range(50)]
    needed = [SequentialTrial(outcomes[:n]).more_needed(0.1) or np.inf for n in range(51)]
    assert all(needed[n + 1] <= needed[n] for n in range(50) if not outcomes[n].wrong)
    assert needed[seed + 1] < 100


def test_marks_made_under_a_certified_threshold_test_no_lower_one(labels):
    for n in range(60):
        labels.mark(labels.record(answer(n, 0.9 if n % 2 else 0.6)).id, n % 2 == 1)
    policy = calibrate(GRAPH, labels.path, max_error=0.3)
    assert calibrate(GRAPH, labels.path, max_error=0.3, policy=policy) == policy
    fill(labels, [True] * 150, start=60, policy={"min_confidence": 0.9})
    again = calibrate(GRAPH, labels.path, max_error=0.3, policy=policy)
    assert (again.min_confidence, again.certificate.answers) == (0.9, 180)
    with pytest.raises(UncertifiedError, match=r"another configuration.* is 0\.95\.$"):
        calibrate(GRAPH, labels.path, max_error=0.3, policy={"min_confidence": 0.95})


def test_marks_set_only_the_threshold_and_nothing_is_asked(labels):
    for n in range(120):
        sure = n % 2 == 0
        labels.mark(labels.record(answer(n, 0.9 if sure else 0.6)).id, sure or n % 4 == 1)
    script, rows = Script(), map(json.loads, labels.path.read_text().splitlines())
    policy = calibrate(script.graph, labels.path, max_error=0.15)
    proof = policy.certificate
    assert (policy.settings, script.asked) == (Policy(min_confidence=0.9).settings, {})
    assert (proof.questions, proof.answers, proof.wrong, proof.covers) == (120, 60, 0, None)
    assert calibrate(GRAPH, rows, max_error=0.15) == policy
    trace = script.run(context={"policy": policy})["trace"]
    assert not any("uncertified" in entry for entry in trace)


def test_the_threshold_stays_above_the_one_under_which_the_marks_were_made(labels):
    fill(labels, [True] * 20, policy={"min_confidence": 0.7})
    policy = calibrate(GRAPH, labels.path, max_error=0.3, policy={"min_confidence": 0.7})
    assert policy.min_confidence == 0.7


@pytest.mark.parametrize(
    ("graph", "options", "difference"),
    [
        (GRAPH, {"policy": {"top_k": 2}}, "top_k was 5 and is 2"),
        (GRAPH, {"filter": {"team": "hr"}}, "filter was None"),
        (Script(options={"instructions": "Rhyme."}).graph, {}, "instructions was None"),
    ],
)
def test_marks_of_another_setup_cannot_certify(labels, graph, options, difference):
    fill(labels, [True] * 20)
    with pytest.raises(
        UncertifiedError, match=f"20 marks made under another configuration.*{difference}"
    ):
        calibrate(graph, labels.path, max_error=0.3, **options)


def test_marks_after_a_skipped_answer_wait_until_it_is_marked(labels):
    skipped = fill(labels, [True, None, *[True] * 30])[1]
    assert (len(labels.sample().counted), labels.sample().answers[1].id) == (1, skipped.id)
    with pytest.raises(
        UncertifiedError, match=r"picked sample: answer 2 \('Refund 1\?'\) was skip"
    ):
        calibrate(GRAPH, labels.path, max_error=0.3)
    labels.mark(skipped.id, False)
    assert calibrate(GRAPH, labels.path, max_error=0.3).certificate.wrong == 1


def test_removing_the_wrong_answers_from_the_file_is_seen(labels):
    wrong = fill(labels, [True, False, *[True] * 20])[1]
    lines = labels.path.read_text().splitlines(keepends=True)
    labels.path.write_text("".join(line for line in lines if wrong.id not in line))
    assert "answer 2 was removed" in labels.sample().left_out()[0]
    assert labels.sample().threshold(0.3) is None


def test_picked_answers_repeats_and_direct_replies_prove_nothing(labels):
    fill(labels, [True] * 15, picked=True)
    for n in range(15):
        fill(labels, [True])
        labels.mark(labels.record(answer(100 + n, None, "direct")).id, True)
    with pytest.raises(UncertifiedError, match="15 marks on a picked sample"):
        calibrate(GRAPH, labels.path, max_error=0.3)


def test_the_same_question_and_answer_in_another_conversation_is_a_repeat(labels):
    def ask(result, after):
        labels.mark(labels.record(result, history=[{"role": "user", "content": after}]).id, True)

    for n in range(15):
        ask(answer(0), f"Hi {n}")
    assert labels.sample().threshold(0.3) is None
    for n in range(15):  # a follow-up, whose words mean something else each time
        ask(answer(0).model_copy(update={"answer": f"In {n} days."}), f"Order {n}?")
    assert labels.sample().threshold(0.3) is not None


def written(count, setup=None, **fields):
    """Rows as a script would write them."""
    row = {"version": 2, "status": "supported", "answer": "Soon.", "confidence": 0.9, "right": True}
    row |= {"setup": setup or setup_of(GRAPH), **fields}
    return [row | {"id": f"a{n}", "order": n, "question": f"{n}?"} for n in range(1, count + 1)]


@pytest.mark.parametrize(
    ("without", "version", "error"),
    [
        (
            ["id", "order", "status"],
            2,
            "id: .*; order: .*; status: Field required$",
        ),
        (["id"], 1, "version: Input should be 2; id: Field required$"),
        (["version", "status", "setup"], 2, "version: .*; status: .*; setup: Field required$"),
        (["right"], 2, "right: Field required$"),
    ],
)
def test_a_written_row_is_told_what_it_lacks(labels, without, version, error):
    row = {k: v for k, v in written(1, version=version)[0].items() if k not in without}
    labels.path.write_text(json.dumps(row))
    for source, where in [(labels.path, "line 1"), ([row], "row 1")]:
        with pytest.raises(InputError, match=f"{where}: {error}"):
            calibrate(GRAPH, source, max_error=0.3)


def test_written_rows_certify_only_with_the_whole_setup():
    assert calibrate(GRAPH, written(15), max_error=0.3).certificate.answers == 15
    partial = {name: value for name, value in setup_of(GRAPH).items() if name != "filter"}
    with pytest.raises(UncertifiedError, match=r'"setup" lacks filter\.'):
        calibrate(GRAPH, written(15, partial), max_error=0.3)


def test_marks_on_answers_that_the_policy_withholds_prove_nothing():
    policy = {"min_confidence": 0.95}
    with pytest.raises(UncertifiedError):
        calibrate(GRAPH, written(15, setup_of(GRAPH, policy)), max_error=0.3, policy=policy)


def test_a_slip_in_an_edit_is_an_error_and_a_cut_at_any_place_is_not(labels):
    fill(labels, [True])
    before = labels.path.read_text()
    last = before.splitlines()[-1].replace("Refund 0", r"{\u00e9} \ud83d\ude00 \"")
    for end in range(len(last)):
        labels.path.write_text(before + last[:end])
        assert labels.marks()[0].right
    labels.path.write_text(before + last.replace('"right": true', '"right": False') + "\n")
    with pytest.raises(InputError, match=r"line 3 .* valid JSON"):
        calibrate(GRAPH, labels.path, max_error=0.3)


def test_two_servers_of_other_documents_cannot_share_a_file(labels):
    shop, hr = LabelsFile(labels.path, ["shop"]), LabelsFile(labels.path, ["hr"])
    fill(shop, [True])
    with pytest.raises(InputError, match="has answers from shop, not hr"):
        hr.record(answer(1))
    assert len(LabelsFile(labels.path, ["shop"]).marks()) == 1


def test_a_target_that_is_out_of_reach_is_said_to_be(labels):
    fill(labels, [True, False] * 20)
    with pytest.raises(UncertifiedError, match="more labels may not help") as raised:
        calibrate(GRAPH, labels.path, max_error=0.1)
    assert raised.value.needed is None


def test_marks_are_not_gold_answers(labels):
    fill(labels, [False])
    with pytest.raises(InputError, match="line 1 is a mark"):
        evaluate(GRAPH, labels.path)


def test_the_command_needs_no_documents_and_names_model_written_questions(
    labels, selfrag, provider, tmp_path
):
    options = ["--model=openai:m", "--base-url", provider.url, "--max-error=0.3", "--out"]
    backend = backend_from("openai:m", base_url=provider.url)
    graph = build_graph(lambda q, f: ["Refunds take 5 days."], backend)
    shown = Answer.model_validate(graph.invoke(QUESTION))
    for n in range(15):
        result = shown.model_copy(update={"question": f"Refund {n}?"})
        labels.mark(labels.record(result, origin="file", model_written=True).id, True)
    status, out, _ = selfrag("calibrate", labels.path, *options, path := tmp_path / "policy.json")
    assert (status, "covers model-written questions, not real users'" in out) == (0, True)
    assert "model-written" in Policy.load(path).certificate.covers
    status, _, err = selfrag("calibrate", labels.path, *options, path, "--set=top_k=2")
    assert (status, "another configuration" in err, "with: --set top_k=5." in err) == (
        2,
        True,
        True,
    )
    rest = [labels.path, "--max-error=0.3", "--out", path]
    assert "--base-url" in selfrag("calibrate", *rest, "--model=openai:m")[2]
    err = selfrag("calibrate", *rest, "--model=openai:m", "--base-url", f"{provider.url}/b")[2]
    assert f"made with: --model with --base-url {provider.url}." in err


@pytest.mark.parametrize("max_error", [0.05, 0.1, 0.3])
def test_a_threshold_at_the_target_seldom_ever_passes(max_error):
    """The exact chance, over every way that 2,000 marks can fall, with a look after each."""
    going = np.array([1.0])  # by the number wrong, among the runs that haven't passed
    for given in range(1, 2001):
        going = np.convolve(going, [1 - max_error, max_error])
        going[_passes(given, np.arange(given + 1), max_error, 1.0)] = 0
    assert 0.025 < 1 - going.sum() <= 0.05


def test_the_thresholds_share_the_five_percent_and_are_not_tested_on_the_marks_that_placed_them():
    tests = SequentialTrial([Outcome(n / 40, False) for n in range(40)])._tests()
    assert sum(test.share for test in tests) == pytest.approx(1)
    assert [test.tallies[0][0] for test in tests] == [25, 25, 25, 40]


def test_the_threshold_0_inherits_no_share_that_its_own_marks_decided():
    def threshold(count):
        return SequentialTrial([Outcome(0.9, n < 4) for n in range(count)]).threshold(0.3)

    enough_at_twice_the_share = next(n for n in range(15, 99) if _passes(n, 4, 0.3, 1.0))
    assert (threshold(enough_at_twice_the_share), threshold(99)) == (0.9, 0)


def test_stopping_as_soon_as_there_are_enough_is_seldom_false():
    world = "uninformative, just over the target"
    assert simulate_marking(world, runs=1000, answers=150, every=15)[1] <= 50
    assert simulate_marking("honest confidence", runs=50, every=15)[0] > 25


@pytest.mark.parametrize("own", [{"instructions": "In French."}, {"policy": {"max_steps": 1}}])
def test_an_answer_under_a_calls_own_settings_does_not_take_over_the_sample(labels, own):
    fill(labels, [True] * 15)
    other = GRAPH.invoke(QUESTION, context=own)
    labels.mark(labels.record(Answer.model_validate(other)).id, True)
    proof = calibrate(GRAPH, labels.path, max_error=0.3).certificate
    assert (proof.answers, proof.setup.keys() - setup_of(GRAPH).keys()) == (15, set())
