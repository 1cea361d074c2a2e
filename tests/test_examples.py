import json
import re
import runpy
import sys

import nbformat
import pytest
from fastapi.testclient import TestClient
from nbclient import NotebookClient

pytestmark = pytest.mark.models


@pytest.fixture
def run(pytestconfig, capsys, monkeypatch):
    monkeypatch.chdir(pytestconfig.rootpath)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(f"examples/{name}", run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_demo_answers_abstains_and_replies(run):
    out = run("demo.py")
    assert re.findall(r"^  \((\w+)", out, re.MULTILINE) == ["supported", "abstained", "direct"]
    assert "5 business days" in out


def test_own_parts_mix_with_local_roles(run):
    assert [line.split("]")[0] for line in run("own_parts.py").splitlines()] == [
        "supported ['call'",
        "abstained [",
        "supported ['status'",
        "supported ['account'",
    ]


def test_the_chat_example_cites_its_source(run, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    assert "Refunds take 5 days. [[1]](" in run("chat_model.py", "m")


def test_the_guarded_agent_marks_a_turn_that_used_no_tool(run, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    provider.script["custom"] = "On Friday."
    assert run("guarded_agent.py", "m") == "On Friday. unchecked\n"


def test_the_subgraph_holds_a_conversation(run):
    first, second, third = run("subgraph.py").split("> ")[1:]
    assert ("$8" in first, "$25" in second, "A colleague" in third) == (True, True, True)


def test_the_graph_wired_by_hand_answers_in_two_calls(run, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    provider.script["joint_check"] = '1: yes 98 "take 5 business days"\nUSEFUL: 90'
    assert run("by_hand.py", "openai:m") == "Refunds take 5 days. (2 calls)\n"


def test_own_nodes_and_a_graph_wired_by_hand_answer(run, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")

    def quote(body):
        shown = body["messages"][1]["content"].split('<passage number="')
        return f"{said} [{next(text[0] for text in shown if said in text)}]"

    said = "Refunds take 5 business days to reach the card that you paid with."
    provider.script["writer"] = quote
    assert run("own_nodes.py", "m").splitlines() == [said, said]


def test_the_web_route_streams_for_its_tenant_and_logs_the_record(
    pytestconfig, monkeypatch, caplog
):
    monkeypatch.chdir(pytestconfig.rootpath)
    client = TestClient(runpy.run_path("examples/web.py")["app"])

    def ask(question, tenant):
        reply = client.get("/ask", params={"question": question}, headers={"X-Tenant": tenant})
        return [json.loads(line.removeprefix("data: ")) for line in reply.text.split("\n\n")[:-1]]

    first, *_, text, end = ask("How long do refunds take?", "shop")
    assert (first["type"], end["status"]) == ("progress", "supported")
    assert "5 business days" in text["text"]
    record = json.loads(caplog.messages[-1])
    assert (record["answer"], record["trace"][0]["filter"]) == (text["text"], {"tenant": "shop"})
    assert ask("How long do refunds take?", "rival")[-1]["reason"] == "no_passages"
    assert ask(" ", "shop")[-1]["type"] == "error"


STEPS = ["Heron motor -> The Heron", "Volta warranty -> Volta", "<mark>Volta motors"]
MENDED = ["lost at retrieve", "Heron motor -> The Heron", "right: 1 of 1"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("stepping", ["<svg", "low_confidence", "backed: False", "<mark>Refunds take 5", *STEPS]),
        ("evaluating", ["Risk and coverage", "don't certify an error of 5%", "$25", *MENDED]),
    ],
)
def test_the_notebooks_run(name, shown, pytestconfig):
    folder = pytestconfig.rootpath / "examples/notebooks"
    notebook = nbformat.read(folder / f"{name}.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": folder}}).execute()
    outputs = [out for cell in notebook.cells for out in cell.get("outputs", [])]
    text = " ".join(out.get("text") or " ".join(out["data"].values()) for out in outputs)
    assert [words for words in shown if words not in text] == []
