"""The commands, with a scripted server behind the models and the embedder."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from tests.provider import DEFAULTS, Says


@pytest.fixture
def store(selfrag, provider, handbook_path, tmp_path):
    options = ["--embedder", "openai:e", "--base-url", provider.url, "--metadata", '{"team": "hr"}']
    _, out, _ = selfrag("index", handbook_path, "--store", tmp_path / "store", *options)
    assert "5 indexed" in out
    return ["--store", tmp_path / "store"]


@pytest.fixture
def ask(selfrag, provider, store):
    served = ["--model", "openai:m", "--base-url", provider.url]
    return lambda *arguments: selfrag("ask", *store, *served, *arguments)


def lines_file(tmp_path, *rows):
    path = tmp_path / "rows.jsonl"
    path.write_text("\n".join(row if isinstance(row, str) else json.dumps(row) for row in rows))
    return path


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "selfrag_graph", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "selfrag_graph.cli" in imported
    assert not imported & {"torch", "chromadb", "transformers", "langgraph"}


def test_an_answer_shows_its_sources_and_on_request_its_trace(ask):
    status, out, err = ask("How long do refunds take?", "--trace")
    assert (status, err) == (0, "")
    assert "Refunds take 5 days. [1]\n" in out
    assert "refunds.md\n    “Refunds take 5 business days" in out
    assert "→ retrieve (stated)" in out
    assert "seemed relevant" in out
    assert "retrieve=0.90" in ask("Refunds?", "--trace", "--set", "calls=separate")[1]


def test_an_abstention_is_a_result(ask):
    status, out, _ = ask("Refunds?", "--json", "--filter", '{"team": "it"}')
    assert (status, json.loads(out)["reason"]) == (0, "no_passages")


def test_the_narrowest_model_option_wins(ask, provider):
    ask("Refunds?", "--judge", "openai:judge", "--role", "support=openai:stern")
    assert {role: body["model"] for role, body in provider.requests} == {
        "gate": "judge",
        "relevance": "judge",
        "writer": "m",
        "joint_check": "stern",
        "support": "stern",
        "utility": "judge",
    }


def test_settings_override_the_policy_file(ask, tmp_path):
    policy = lines_file(tmp_path, {"top_k": 4, "gate": "always"})
    result = json.loads(ask("Refunds?", "--json", "--policy", policy, "--set", "top_k=2")[1])
    assert len(result["passages"]) == 2
    assert "gate" not in result["usage"]["by_role"]


@pytest.mark.parametrize(
    ("graph", "status"), [("plain", "unchecked"), ("selfrag_graph:build_graph", "supported")]
)
def test_another_graph_can_answer(ask, graph, status):
    assert json.loads(ask("Refunds?", "--json", "--graph", graph)[1])["status"] == status


def test_a_bad_line_gives_an_error_row_in_its_place(ask, tmp_path):
    rows = [
        {"question": "One?"},
        "{oops",
        {"question": ""},
        [],
        {"question": "?", "filter": {}},
        {"question": "Two?", "id": 1},
    ]
    status, out, err = ask("--batch", lines_file(tmp_path, *rows))
    results = [json.loads(line) for line in out.splitlines()]
    assert [r.get("question") or r["error"][:6] for r in results] == [
        *["One?", "line 2", "line 3", "line 4", "line 5", "Two?"]
    ]
    assert (status, "4 of 6 lines failed" in err) == (2, True)


def test_a_second_interrupt_does_not_wait_for_the_calls_under_way(provider, store, tmp_path):
    asked, released = threading.Event(), threading.Event()
    provider.script["joint_draft"] = lambda body: (asked.set(), released.wait(120), "")[-1]
    batch = lines_file(tmp_path, {"question": "A?"})
    options = ["--batch", batch, *store, "--model", "openai:m", "--base-url", provider.url]
    # A test run in the background would pass on that it ignores the signal.
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{heeding}; import selfrag_graph.__main__", "ask", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert asked.wait(60)
            process.send_signal(signal.SIGINT)
            assert any("Ctrl-C again" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            assert (process.wait(20), process.stderr.read()) == (130, "")
        finally:
            released.set()


def test_a_failed_model_in_a_batch_exits_with_one(ask, provider, tmp_path):
    def draft(body):
        doomed = "Doomed?" in str(body["messages"])
        return Says("no", status=404) if doomed else DEFAULTS["joint_draft"]

    provider.script["joint_draft"] = draft
    batch = lines_file(tmp_path, {"question": "Doomed?"}, {"question": "B?"})
    status, out, _ = ask("--batch", batch)
    assert (status, ["error" in json.loads(line) for line in out.splitlines()]) == (
        1,
        [True, False],
    )


def test_search_lists_passages(selfrag, store):
    hits = json.loads(selfrag("search", "helmets", *store, "--json", "-k", 2)[1])
    assert [list(hit) for hit in hits] == [["id", "source", "text", "score"]] * 2
    assert "Helmets" in hits[0]["text"]
    assert "Helmets" in selfrag("search", "helmets", *store)[1]


def test_documents_are_listed_and_removed(selfrag, store):
    assert selfrag("remove", "staff.md", "warranty.md", *store)[:2] == (0, "2 removed\n")
    assert selfrag("remove", "refunds.md", "staff.md", *store)[0] == 2
    names = [line.split("\t")[0] for line in selfrag("list", *store)[1].splitlines()]
    assert names == ["refunds.md", "service-plans.md", "shipping.md"]
    assert json.loads(selfrag("list", *store, "--json")[1])[0]["metadata"]["team"] == "hr"
    assert selfrag("list", *store, "--json", "--filter", '{"team": "it"}')[1] == "[]\n"


def test_a_url_is_all_that_another_process_needs(selfrag, provider, handbook_path, chroma_url):
    store = ["--store", f"{chroma_url}#commands"]
    assert "there is no store" in selfrag("search", "helmets", *store)[2]
    selfrag("index", handbook_path, *store, "--embedder", "openai:e", "--base-url", provider.url)
    search = [sys.executable, "-m", "selfrag_graph", "search", "helmets", *store, "--json"]
    assert "Helmets" in json.loads(subprocess.check_output(search))[0]["text"]


def test_output_survives_an_encoding_that_lacks_its_characters(store, provider):
    served = ["--model", "openai:m", "--base-url", provider.url]
    command = [sys.executable, "-m", "selfrag_graph", "ask", "Refunds?", *store, *served]
    out = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert b"Refunds take 5 days. [1]" in out


def test_check_labels_each_claim_by_its_weakest_sentence(selfrag, provider, tmp_path):
    provider.script["support"] = lambda body: "no" if "owl" in str(body["messages"]) else "yes"
    rows = [{"claim": claim, "evidence": ["E."]} for claim in ("Fine.", "Fine. By owl.")]
    batch = lines_file(tmp_path, *rows, {"claim": "Fine.", "evidence": []}, {"claim": "Fine."})
    status, out, _ = selfrag(
        "check", "--batch", batch, "--judge", "openai:m", "--base-url", provider.url
    )
    results = [json.loads(line) for line in out.splitlines()]
    assert [r.get("label") for r in results] == ["full", "none", "none", None]
    assert results[0]["score"] > results[1]["score"]
    assert (status, "evidence" in results[3]["error"]) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", " ", "--docs", "."], "the question is empty"),
        (["ask", "Q", "--docs", "nowhere"], "no such file or folder: nowhere"),
        (["ask", "Q", "--store", "nowhere"], "nowhere: check its spelling"),
        (["ask", "Q"], "--docs --store is required"),
        (["ask", "Q", "--docs", "."], "no documents to read"),
        (["ask", "Q", "--docs", ".", "--model", "gpt"], "unknown model spec 'gpt'"),
        (["ask", "Q", "--docs", ".", "--model", "critics"], "critics only judge"),
        (["ask", "Q", "--docs", ".", "--model", "openai:m"], "OPENAI_API_KEY is not set"),
        (["ask", "Q", "--docs", ".", "--judge", "anthropic:m"], "ANTHROPIC_API_KEY is not set"),
        (["ask", "Q", "--docs", ".", "--role", "boss=local"], "unknown role 'boss'"),
        (["ask", "Q", "--docs", ".", "--set", "topk=3"], "unknown field 'topk'"),
        (["ask", "Q", "--docs", ".", "--policy", "p.json"], "there is no policy p.json"),
        (["ask", "Q", "--docs", ".", "--filter", "team=hr"], "is not valid JSON"),
        (["ask", "Q", "--docs", ".", "--graph", "wide"], "unknown graph 'wide'"),
        (["index", "nowhere", "--store", "s"], "no such file or folder"),
        (["index", ".", "--store", "s", "--embedder", "x"], "unknown embedder 'x'"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing(selfrag, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    status, out, err = selfrag(*arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err
    assert not list(tmp_path.iterdir())


def test_an_unreachable_server_is_one_line(selfrag, store, dead_url):
    status, out, err = selfrag("ask", "Q", *store, "--model", "openai:m", "--base-url", dead_url)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert f"can't reach m at {dead_url}" in err


def test_a_local_model_without_its_extra_gives_the_install_command(selfrag, store, monkeypatch):
    monkeypatch.setattr("selfrag_graph.errors.find_spec", lambda name: None)
    status, _, err = selfrag("ask", "Q", *store, "--model", "local:NAME")
    assert status == 2
    assert "pip install 'selfrag-graph[local]'" in err
