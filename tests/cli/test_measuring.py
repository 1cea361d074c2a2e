import io
import json
import sys

import pytest

from selfrag_graph import Policy
from tests.provider import Says

pytestmark = pytest.mark.models  # for the embedder

ROW = {"question": "How long do refunds take?", "answers": ["5 days"]}


@pytest.fixture
def run(selfrag, provider, handbook_path, tmp_path, monkeypatch):
    monkeypatch.setattr("selfrag_graph.cli.labelled.Path.home", lambda: tmp_path)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.chdir(tmp_path)

    def run(command, rows, *options, docs=("--docs", handbook_path)):
        (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, rows)))
        served = ["--model", "openai:m", "--base-url", provider.url, "--set", "top_k=1"]
        served += ["--set", "calls=separate"]
        return selfrag(command, *["q.jsonl"] * bool(rows), *docs, *served, *options)

    return run


def test_eval_prints_a_table_or_json_and_writes_a_page(run, tmp_path):
    status, out, _ = run("eval", [ROW], "--html", "report.html", "--price", "1,2")
    assert (status, "plain, may decline" in out, "cost of 1,000" in out) == (0, True, True)
    assert "Risk and coverage" in (tmp_path / "report.html").read_text()
    report = json.loads(run("eval", [ROW], "--json", "--no-baseline")[1])
    assert (list(report["graphs"]), report["graphs"]["selfrag"]["right"]["value"]) == (
        ["selfrag"],
        1,
    )


@pytest.mark.parametrize(
    ("bar", "status"), [("--max-wrong=0.4", 3), ("--max-wrong=0.5", 0), ("--min-right=0.6", 3)]
)
def test_eval_fails_under_a_bar(run, bar, status):
    rows = [ROW, {"question": "And returns?", "answers": ["30 days"]}]
    assert run("eval", rows, "--no-baseline", bar)[0] == status


def test_a_run_that_was_cut_off_resumes_and_a_finished_one_starts_afresh(run, provider):
    rows = [ROW | {"question": f"Refund {n}?"} for n in range(3)]
    provider.script["gate"] = ["search", "search", Says(status=401), "search"]
    statuses = [run("eval", rows[:n], "--no-baseline", "--jobs=1")[0] for n in (3, 3, 1)]
    assert (statuses, len(provider.asked("writer"))) == ([1, 0, 0], 4)


def test_the_papers_format_needs_no_documents(run):
    row = ROW | {"ctxs": [{"title": "Refunds", "text": "Refunds take 5 days."}]}
    assert json.loads(run("eval", [row], "--json", docs=())[1])["graphs"]["plain"]["right"]["count"]
    assert run("eval", [ROW], docs=())[0] == 2


def test_calibrate_writes_a_policy_only_when_the_target_is_met(run, tmp_path):
    rows = [ROW | {"question": f"Refund {n}?"} for n in range(12)]
    status, _, err = run("calibrate", rows, "--max-error=0.05", "--out=p.json")
    assert (status, "needs about" in err, (tmp_path / "p.json").exists()) == (2, True, False)
    status, out, _ = run("calibrate", rows, "--max-error=0.4", "--out=p.json")
    assert (status, "Direct replies are not covered" in out) == (0, True)
    assert Policy.load("p.json").certificate.answers == 8
    assert "certificate" not in run("ask", [], "Refunds?", "--policy=p.json")[2]
    assert (
        "support_model was" in run("ask", [], "Refunds?", "--policy=p.json", "--judge=openai:n")[2]
    )


def test_chat_carries_the_conversation_until_told_to_start_afresh(run, provider, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("Refunds?\n\nWhy so long?\n/new\nRefunds?\n"))
    status, out, _ = run("chat", [], "--json")
    assert (status, len(out.splitlines())) == (0, 3)
    told = ["<history>" in body["messages"][1]["content"] for body in provider.asked("writer")]
    assert told == [False, True, False]


def test_a_cache_file_serves_the_next_run(run, provider):
    for _ in range(2):
        run("ask", [], "Refunds?", "--cache=verdicts.db")
    assert (len(provider.asked("support")), len(provider.asked("writer"))) == (1, 2)


def test_the_questions_are_never_written_over(run, tmp_path):
    assert run("eval", [ROW], "--html=q.jsonl")[0] == 2
    assert run("calibrate", [ROW], "--max-error=0.9", "--out=./q.jsonl")[0] == 2
    assert json.loads((tmp_path / "q.jsonl").read_text()) == ROW


def test_eval_without_labels_shows_reasons_and_gaps_and_takes_no_bar(run, provider):
    provider.script |= {"relevance": "no", "writer": "NO_ANSWER"}
    rows = [{"question": "Is [bold]parking free?"}]
    status, out, _ = run("eval", rows, "--no-baseline")
    assert (status, "no_relevant_passage 1" in out, "[bold]parking" in out) == (0, True, True)
    assert run("eval", rows, "--max-wrong=0.1")[0] == 2


def test_eval_sets_your_function_beside_the_graph(run, tmp_path):
    (tmp_path / "present_system.py").write_text("def helpdesk(question): return 'Soon.'")
    report = json.loads(run("eval", [ROW], "--json", "--baseline=present_system:helpdesk")[1])
    rights = {name: figures["right"]["count"] for name, figures in report["graphs"].items()}
    assert rights == {"selfrag": 1, "baseline": 0}


@pytest.fixture
def write(selfrag, provider, tmp_path):
    (page := tmp_path / "refunds.md").write_text("Refunds take 5 days. Gift cards are final.")
    provider.script["tester"] = [f"QUESTION: Refund {n}?\nANSWER: 5 days" for n in range(10, 30)]
    served = ["--model", "openai:m", "--base-url", provider.url]
    return lambda *options: selfrag("questions", "--docs", page, *served, *options)


def test_written_questions_are_measured_and_certified_as_model_written(write, run, tmp_path):
    assert write("-n", 12, "--unanswered=0", "--out=written.jsonl")[0] == 0
    rows = [json.loads(line) for line in (tmp_path / "written.jsonl").read_text().splitlines()]
    docs = ("--docs", "refunds.md")
    assert "12 are model-written" in run("eval", rows, "--no-baseline", docs=docs)[1]
    out = run("calibrate", rows, "--max-error=0.4", "--out=p.json", docs=docs)[1]
    assert "not real users'" in out
    assert "not real users'" in (tmp_path / "p.json").read_text()


def test_a_failed_writer_loses_no_question_and_no_file(write, provider, tmp_path):
    (out := tmp_path / "out.jsonl").write_text(json.dumps(ROW))
    assert (write("--out", out)[0], json.loads(out.read_text())) == (2, ROW)
    out.unlink()
    provider.script["tester"][1:] = [Says(status=401)]
    assert (write("--out", out)[0], json.loads(out.read_text())["answers"]) == (1, ["5 days"])
    provider.script["tester"] = "Hello!"
    status, _, err = write("-n", 1, "--out", out)
    assert (status, "4 no question written" in err, "5 days" in out.read_text()) == (1, True, True)


def test_writing_that_was_stopped_is_taken_up(write, provider, tmp_path):
    replies, out = provider.script["tester"], tmp_path / "out.jsonl"
    replies[2:2] = [Says(status=401)]
    options = ["-n", 4, "--unanswered=0", "--out", out]
    assert write(*options)[0] == 1
    paid = out.read_text()
    assert (write(*options)[0], len(provider.asked("tester"))) == (0, 5)
    assert (out.read_text().startswith(paid), paid.count("\n")) == (True, 2)
    assert out.read_text().count("\n") == 4


def test_a_run_that_was_cut_off_is_not_taken_up_by_edited_code(run, tmp_path):
    rows, module = [ROW, ROW | {"question": "Refunds?"}], tmp_path / "edited_system.py"
    for code, status in [("'Soon.' if 'How' in question else 1 / 0", 1), ("'In 5 days.'", 0)]:
        module.write_text(f"def helpdesk(question): return {code}")
        sys.modules.pop(module.stem, None)
        finished, out, _ = run("eval", rows, "--json", f"--baseline={module.stem}:helpdesk")
        assert finished == status
    assert json.loads(out)["graphs"]["baseline"]["right"]["count"] == 2
