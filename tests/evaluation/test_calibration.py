import json
from random import Random

import pytest
from langchain_core.runnables import RunnableLambda

from selfrag_graph import InputError, Policy, build_graph, calibrate, evaluate
from selfrag_graph.evaluation import UncertifiedError
from selfrag_graph.evaluation.certifying import Outcome, Trial
from selfrag_graph.testing import FakeBackend
from tests.evaluation.certainty import WORLDS, simulate
from tests.fakes import Script


def crates(count, start=0):
    """The judge is sure of even crates, which are right. Half of the odd ones are wrong."""
    return [
        {"question": f"Crate {n}?", "answers": ["rotten" if n % 4 == 1 else "ripe"]}
        for n in range(start, start + count)
    ]


def graph_of(stated=False, **options):
    def utility(request):
        even = int(request.question[6:-1]) % 2 == 0
        sure = Random(request.question).uniform(*(0.85, 1) if even else (0.6, 0.8))
        return (5 if even else 4) if stated else {5: sure, 1: 1 - sure}

    backend = FakeBackend(utility=utility)
    return build_graph(lambda query, filter: [f"{query[:-1]} is ripe."], backend, **options)


@pytest.fixture(scope="module")
def certified():
    return calibrate(graph_of(), crates(160), max_error=0.15)


@pytest.mark.parametrize("world", WORLDS)
def test_at_most_one_calibration_in_twenty_is_false(world):
    assert simulate(world)[1] <= 50


def test_a_true_target_is_usually_certified():
    assert simulate("honest confidence", runs=100)[0] > 80


@pytest.mark.parametrize(("given", "threshold"), [(28, None), (29, 0.0)])
def test_ten_percent_takes_29_answers_without_an_error(given, threshold):
    assert Trial([1.0] * 10, 3, [Outcome(1.0, False)] * given).threshold(0.1) == threshold


@pytest.mark.parametrize("stated", [False, True])
def test_the_policy_holds_on_new_questions_and_still_answers(stated, certified):
    policy = calibrate(graph_of(True), crates(160), max_error=0.15) if stated else certified
    figures = evaluate(graph_of(stated), crates(80, 1000), policy=policy).graphs["selfrag"]
    assert (figures.risk.value <= 0.15, figures.right.value >= 0.45) == (True, True)


def test_the_certificate_counts_what_the_policy_then_does(tmp_path):
    graph, results = graph_of(), tmp_path / "results.jsonl"
    policy = calibrate(graph, crates(160), max_error=0.15, results=results)
    made = [json.loads(line)["value"] for line in results.read_text().splitlines()][48:]
    assert {r["trace"][0]["policy"]["confidence_bias"] for r in made} == {policy.confidence_bias}
    again = [graph.invoke({"question": r["question"]}, context={"policy": policy}) for r in made]
    assert sum(r["status"] == "supported" for r in again) == policy.certificate.answers


def test_too_few_labels_give_the_best_that_holds_and_how_many_would_do():
    with pytest.raises(UncertifiedError, match=r"best that they certify is \d+%") as raised:
        calibrate(graph_of(), crates(40), max_error=0.1)
    assert raised.value.best > 0.1
    assert calibrate(graph_of(), crates(40), max_error=raised.value.best).certificate
    assert 60 <= raised.value.needed <= 300


def test_copies_of_a_few_questions_prove_no_more_than_those_do():
    with pytest.raises(UncertifiedError):
        calibrate(graph_of(), crates(1, 2) * 200, max_error=0.1)


def test_direct_replies_certify_nothing():
    with pytest.raises(UncertifiedError, match="Nor any other"):
        calibrate(Script(gate="no").graph, crates(20), max_error=0.5)


@pytest.mark.parametrize(
    ("options", "fields", "warning"),
    [
        ({}, {"abstention": "No idea."}, None),
        ({}, {"top_k": 2}, "top_k was 5 and is 2"),
        ({"instructions": "Rhyme."}, {}, "instructions was None"),
        ({"gate": lambda request: "retrieve"}, {}, "gate_model was"),
    ],
)
def test_other_models_or_settings_warn_once(certified, tmp_path, caplog, options, fields, warning):
    (path := tmp_path / "policy.json").write_text(certified.model_dump_json())
    graph = graph_of(policy=Policy.load(path).replace(**fields), **options)
    results = [graph.invoke({"question": "Crate 2?"}) for _ in range(2)]
    assert [warning in message for message in caplog.messages] == [True] * bool(warning)
    assert ("uncertified" in results[1]["trace"][0]) is bool(warning)


def test_the_threshold_falls_on_the_whole_of_an_answer_in_parts_and_causes_no_retry():
    question = {"question": "How long do refunds take, and how long are returns open?"}
    free, held = (Script(utility=4, policy={"min_confidence": least}) for least in (0, 0.9))
    assert (free.run(question)["reason"], held.run(question)["reason"]) == (None, "low_confidence")
    assert len(free.asked["retriever"]) == len(held.asked["retriever"])


@pytest.mark.parametrize("max_error", [0, 1, 10])
def test_the_target_is_a_share(max_error):
    with pytest.raises(InputError, match="between 0 and 1"):
        calibrate(graph_of(), crates(4), max_error=max_error)


def test_a_popular_wrong_answer_is_not_certified_away():
    right = [row for row in crates(160) if row["answers"] == ["ripe"]]
    with pytest.raises(UncertifiedError):
        calibrate(
            graph_of(), right + [{"question": "Crate 2?", "answers": ["no"]}] * 80, max_error=0.15
        )


def test_a_graph_that_ignores_the_policy_is_refused():
    deaf = RunnableLambda(lambda input, **options: graph_of().invoke(input, context={}))
    with pytest.raises(InputError, match="ignores a call's policy"):
        calibrate(deaf, crates(8), max_error=0.5, policy={"top_k": 2})


def test_a_judge_that_stops_giving_probabilities_is_not_covered(caplog):
    sure = {"relevance": lambda r: {"relevant": 1}, "support": lambda r: {"full": 1}}
    policy = calibrate(graph_of(**sure), crates(60), max_error=0.4)
    result = graph_of(True, policy=policy, **sure).invoke({"question": "Crate 2?"})
    assert "bare label" in result["trace"][-1]["uncertified"]


def test_confidence_is_the_chance_of_the_answer_and_not_of_the_drafts_that_lose():
    def utility(request):
        return {5: 0.9, 1: 0.1} if "ripe" in request.draft else {5: 0.895, 1: 0.105}

    def found(query, filter):
        return [f"{query[:-1]} is {state}." for state in ("ripe", "red")]

    graph = build_graph(found, FakeBackend(utility=utility))
    rows = [row | {"answers": ["ripe"]} for row in crates(40)]
    policy = calibrate(graph, rows, max_error=0.3)
    assert graph.invoke({"question": "Crate 99?"}, context={"policy": policy})["confidence"] > 0.9
