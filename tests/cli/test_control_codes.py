"""A document's control codes are shown or removed, and never reach the terminal."""

import io
import json
import re

import pytest
from langchain_core.documents import Document

from selfrag_graph import Corpus
from tests.provider import Says

TEXT = "Refunds take 5 days."


@pytest.fixture(params=["\x1b[31m\t", "\x9b2J\x07\r\n"], ids=["escape and tab", "C1 and newline"])
def code(request):
    return request.param


@pytest.fixture
def store(provider, tmp_path, code):
    corpus = Corpus(tmp_path / "store", embedder="openai:e", base_url=provider.url)
    metadata = {"source": f"s{code}.md", "title": f"T{code}"}
    corpus.add([Document(f"Ref{code}unds. {TEXT}", id=f"a{code}b", metadata=metadata)])
    return ["--store", tmp_path / "store"]


@pytest.fixture
def served(provider):
    return ["--model", "openai:m", "--base-url", provider.url]


def harmless(output):
    return not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", output)


def spelled(code):
    return ascii(code)[1:-1]


def test_list_keeps_its_columns(selfrag, store, code):
    assert selfrag("list", *store)[1] == f"a{spelled(code)}b\t1\ts{spelled(code)}.md\n"


def test_search_ask_and_chat_spell_out_an_id(selfrag, store, served, provider, code, monkeypatch):
    provider.script["writer"] = f"Refunds take{code} 5 days [1]."
    monkeypatch.setattr("sys.stdin", io.StringIO("Refunds?\n"))
    for command in (["search", "refunds"], ["ask", "Q?", "--trace", *served], ["chat", *served]):
        status, out, err = selfrag(*command, *store)
        assert (status, harmless(out + err)) == (0, True)
        assert f"a{spelled(code)}b" in out


def test_json_is_exact(selfrag, store, served, code):
    for command in (["list"], ["search", "refunds"], ["ask", "Refunds?", *served]):
        out = selfrag(*command, *store, "--json")[1]
        found = json.loads(out)
        assert (found["passages"] if "ask" in command else found)[0]["id"] == f"a{code}b"
        assert harmless(out)


def test_eval_is_harmless_as_a_table_and_exact_as_json(selfrag, store, served, code, tmp_path):
    questions = tmp_path / "questions.jsonl"
    questions.write_text(json.dumps({"question": "Refunds?", "answers": ["9"], "gold": [code]}))
    command = ["eval", questions, *store, *served, "--no-baseline", "--results", tmp_path / "r"]
    status, out, err = selfrag(*command)
    assert (status, "warning" in err, harmless(out + err)) == (0, True, True)
    out = selfrag(*command, "--json")[1]
    assert json.loads(out)["failures"][0]["result"]["passages"][0]["id"] == f"a{code}b"
    assert harmless(out)


def test_a_warning_spells_out_a_files_name(selfrag, provider, code, tmp_path):
    (docs := tmp_path / "docs").mkdir()
    (docs / "good.md").write_text(TEXT)
    (docs / f"bad{code}.pdf").write_text("not a PDF")
    options = ["--embedder", "openai:e", "--base-url", provider.url]
    _, out, err = selfrag("index", docs, "--store", tmp_path / f"store{code}", *options)
    assert f"bad{spelled(code)}.pdf" in err
    assert (harmless(out + err), err.count("\n")) == (True, 1)


def test_an_error_is_one_harmless_line(selfrag, store, served, provider, code, monkeypatch):
    provider.script["joint_draft"] = Says(f"no{code}", status=404)
    lines = {"chat": "Refunds?", "ask": '{"question": "Refunds?"}'}
    for command in (
        ["remove", f"missing{code}"],
        ["index", f"missing{code}"],
        ["chat", *served],
        ["ask", "--batch", "-", *served],
    ):
        typed = io.BytesIO(lines.get(command[0], "").encode())
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(typed))
        status, out, err = selfrag(*command, *store)
        assert status
        assert (harmless(out + err), err.count("\n")) == (True, 1)
