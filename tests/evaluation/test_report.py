import subprocess
import sys

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from scipy.stats import binomtest

from selfrag_graph import (
    InputError,
    ModelError,
    build_graph,
    build_plain_graph,
    calibrate,
    evaluate,
)
from selfrag_graph.errors import QuotaError, RateLimitError
from selfrag_graph.evaluation import Report
from selfrag_graph.evaluation.figures import Share
from selfrag_graph.evaluation.grading import holds
from selfrag_graph.testing import FakeBackend
from tests.fakes import QUESTION, REFUNDS, SHIPPING, Script, documents

ANSWERABLE = QUESTION | {"answers": ["5 days"]}
ROWS = [
    ANSWERABLE,
    {"question": "What does shipping cost?", "answers": ["$9"]},
    {"question": "Who designed the logo?", "answers": []},
    {"question": "Hello", "retrieve": False},
]


def found(query, filter):
    return documents(REFUNDS, SHIPPING)


def test_the_graphs_are_counted_side_by_side():
    backend = FakeBackend()
    report = evaluate(build_graph(found, backend), ROWS, baseline=build_plain_graph(found, backend))
    counts = {
        name: (f.right.count, f.right.of, f.wrong.count, f.abstained.count, f.recall.count)
        for name, f in report.graphs.items()
    }
    assert (counts["selfrag"], counts["plain"]) == ((1, 2, 1, 1, 1), (1, 2, 3, 0, 1))
    assert [r.may_decline for r in backend.requests["writer"][-8:]] == [False] * 4 + [True] * 4
    own = report.graphs["selfrag"]
    assert [(point.coverage, point.risk) for point in own.curve] == [(0.5, 0.5)]
    assert own.nodes["gate_replies"].value == 1
    assert Report.model_validate_json(report.model_dump_json()) == report


def test_an_interval_is_wilsons():
    share = Share.among([True] * 40 + [False] * 460)
    assert str(share) == "8.0% (5.9% to 10.7%)"


@pytest.mark.parametrize(
    ("step", "script"),
    [
        ("gate", {"gate": "no", "writer": "Soon."}),
        ("retrieve", {"found": documents(SHIPPING)}),
        ("grade", {"relevance": "irrelevant", "policy": {"second_chance": False}}),
        ("draft", {"writer": "Gift cards are final."}),
        ("support", {"support": "none"}),
        ("utility", {"utility": 1}),
        ("threshold", {"utility": 4, "policy": {"min_confidence": 0.9}}),
        ("budget", {"policy": {"max_calls": 1}}),
        (
            "select",
            {
                "relevance": "relevant",
                "writer": lambda r: r.passages[0].text,
                "utility": lambda r: 4 if "Refunds" in r.draft else 5,
            },
        ),
    ],
)
def test_the_step_at_fault_is_named(step, script):
    assert evaluate(Script(**script).graph, [ANSWERABLE]).graphs["selfrag"].faults == {step: 1}


def test_cost_is_by_role_from_the_prices_given(provider):
    graph = build_graph(lambda q, f: documents(REFUNDS), provider.model())
    report = evaluate(graph, [ANSWERABLE], prices={"*": (1, 2), "writer": (10, 20)})
    assert report.graphs["selfrag"].cost == pytest.approx((14 + 140) / 1e6)


def test_a_long_answer_is_wrong_unless_the_limit_is_raised():
    graph = Script(writer=REFUNDS).graph
    rights = [evaluate(graph, [ANSWERABLE], max_words=n).graphs["selfrag"].right for n in (5, 50)]
    assert [right.count for right in rights] == [0, 1]


def test_a_function_or_a_model_can_say_what_is_right(provider):
    graph, rows = Script().graph, [QUESTION | {"answers": ["a working week"], "unit": "days"}]
    graders = [None, lambda row, answer: row["unit"] in answer, provider.model()]
    assert [evaluate(graph, rows, grader=g).graphs["selfrag"].right.count for g in graders] == [
        0,
        1,
        1,
    ]
    assert len(provider.requests) == 1


def test_a_question_without_answers_is_refused_before_anything_is_paid_for():
    script = Script()
    with pytest.raises(InputError, match='has no "answers"'):
        evaluate(script.graph, [ANSWERABLE, QUESTION])
    assert not script.asked


def test_a_second_run_pays_only_for_what_the_first_did_not_finish(tmp_path):
    def gate(request):
        if "logo" in request.question and down:
            raise ModelError("down")
        return "retrieve"

    script, results, down = Script(gate=gate), tmp_path / "results.jsonl", True
    with pytest.raises(ModelError):
        evaluate(script.graph, ROWS[:3], results=results)
    results.write_text(results.read_text() + '{"version": 1, "key": "torn')
    down = False
    for _ in range(2):
        evaluate(script.graph, ROWS[:3], results=results)
    assert len(script.asked["gate"]) == 4
    evaluate(script.graph, ROWS[:1], results=results, policy={"top_k": 1})
    assert len(script.asked["gate"]) == 5


def test_a_file_of_something_else_is_left_untouched(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="didn't write"):
        evaluate(Script().graph, ROWS, results=path)
    assert path.read_text() == "mine"


def test_a_graph_with_threads_and_review_is_measured_without_them():
    saver = InMemorySaver()
    script = Script(policy={"review": "always"}, options={"checkpointer": saver})
    assert evaluate(script.graph, [ANSWERABLE]).graphs["selfrag"].right.count == 1
    assert not saver.storage


def test_the_page_needs_no_network_and_users_text_stays_text():
    attack = "<script>alert(1)</script>"
    script = Script(documents(f"Refunds {attack}"), writer=f"Refunds {attack}")
    page = evaluate(script.graph, [{"question": attack, "answers": [f"{attack} no"]}]).html()
    assert ("<script" in page, "&lt;script&gt;" in page, page.count("<svg")) == (False, True, 2)
    loads = page.replace("<a href=", "")  # a citation's link fetches nothing
    assert not any(link in loads for link in ("src=", "href=", "url("))


@pytest.mark.parametrize(
    ("answer", "gold", "held"),
    [
        ("Take 2.5 mg.", "25 mg", False),
        ("It is -5 C.", "5 C", False),
        ("About 1,000 (net).", "1000", True),
        ("In “Paris”.", "paris", True),
        ("首都是北京。", "北京", True),
    ],
)
def test_a_gold_answer_is_found_by_its_words_and_exact_figures(answer, gold, held):
    assert holds(answer, [gold]) is held


def test_a_choice_must_be_the_gold_one_and_not_merely_hold_it():
    row = QUESTION | {"choices": ["refundable", "not refundable"], "answers": ["refundable"]}
    graph = Script(writer="not refundable", support="full").graph
    assert evaluate(graph, [row]).graphs["selfrag"].wrong.count == 1


@pytest.mark.parametrize(
    ("item", "right"),
    [("{n}. {step}\n", 1), ("- {step} Then wait.\n  - Check it.\n", 1), ("{step} ", 0)],
)
def test_a_whole_list_is_not_wrong_for_its_length(item, right):
    step = "Loosen bolt {} by a quarter of a turn with the long key, and hold the frame still."
    answer = "Do this:\n\n" + "".join(item.format(n=n, step=step.format(n)) for n in range(1, 13))
    graph = Script(documents(f"Refunds. {answer}"), writer=answer, support="full").graph
    rows = [{"question": f"How do I fold bike {n}?", "answers": ["bolt 12"]} for n in range(8)]
    assert evaluate(graph, rows[:1]).graphs["selfrag"].right.count == right
    if right:
        assert calibrate(graph, rows, max_error=0.5).certificate.wrong == 0


def test_a_passage_pasted_as_one_item_is_still_too_long():
    pasted = "- " + "Refunds take 5 days. " * 40
    assert evaluate(lambda question: pasted, [ANSWERABLE]).graphs["selfrag"].wrong.count == 1


def test_a_rows_own_filter_narrows_the_runs(tmp_path):
    script, shop, year = Script(), {"team": "shop"}, {"year": 2026}
    evaluate(script.graph, [ANSWERABLE | {"filter": year}, ANSWERABLE], filter=shop)
    (path := tmp_path / "q.csv").write_text('question,answers,filter\nWhen?,5,"{""year"": 2026}"')
    evaluate(script.graph, path, policy={"require_filter": True})
    assert [filter for _, filter in script.asked["retriever"]] == [
        {"$and": [shop, year]},
        shop,
        year,
    ]


@pytest.mark.parametrize("filter", ["shop", {"year": {"$after": 1}}, [1]])
def test_a_rows_filter_that_cannot_be_read_is_refused(filter):
    with pytest.raises(InputError, match="row 1: filter"):
        evaluate(Script().graph, [ANSWERABLE | {"filter": filter}])


def test_a_rate_limit_is_waited_out_and_a_spent_quota_loses_no_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("selfrag_graph.base.jobs._PAUSE", lambda state: 0)
    faults = [RateLimitError("later"), RateLimitError("later"), None, QuotaError("spent")]

    def gate(request):
        if faults and (fault := faults.pop(0)):
            raise fault
        return "retrieve"

    script, results = Script(gate=gate), tmp_path / "results.jsonl"
    with pytest.raises(QuotaError):
        evaluate(script.graph, ROWS[:3], results=results)
    assert len(script.asked["gate"]) == 4
    assert evaluate(script.graph, ROWS[:3], results=results).graphs["selfrag"].right.count == 1
    assert len(script.asked["gate"]) == 6


@pytest.mark.parametrize(("count", "of"), [(0, 1), (1, 1), (0, 7), (3, 7), (7, 7), (499, 500)])
def test_a_shares_interval_is_scipys(count, of):
    share = Share.among(n < count for n in range(of))
    interval = binomtest(count, of).proportion_ci(method="wilson")
    assert (share.low, share.high) == pytest.approx(interval, rel=1e-12, abs=0)


def test_scipy_is_not_loaded_until_it_is_used():
    modules = "selfrag_graph.cli.serve, selfrag_graph.cli.train, selfrag_graph.web.app"
    program = f"import sys, {modules}; sys.exit(len(sys.modules.keys() & {{'scipy', 'sklearn'}}))"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_run_goes_on_when_another_that_shared_its_results_deletes_them(tmp_path):
    def system(question):
        if "shipping" in question:
            results.unlink()
        return "In 5 days."

    results = tmp_path / "results.jsonl"
    assert evaluate(system, ROWS[:2], results=results).graphs["selfrag"].right.count == 1
    assert "shipping" in results.read_text()
