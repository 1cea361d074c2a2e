"""A replaced node may leave a trace entry, or a result, with little in it."""

from argparse import Namespace

import pytest

from selfrag_graph import Answer, evaluate
from selfrag_graph.cli.display import show_result
from tests.fakes import Script

NODES = ["begin", "gate", "retrieve", "grade", "draft", "support", "utility", "select", "finish"]


@pytest.fixture(params=[[{"node": node} for node in NODES], [{}, {"node": "select", "chosen": 0}]])
def result(request):
    passages = [{"id": "a", "text": "Yes.", "grade": "relevant"}]
    return Answer(
        question="Q?", status="supported", answer="Yes.", passages=passages, trace=request.param
    )


def test_the_terminal_shows_a_bare_entry(result, capsys):
    show_result(result, Namespace(json=False, trace=True))
    assert "select" in capsys.readouterr().out


def test_the_answers_html_shows_a_bare_entry(result):
    assert '<span class="tag">select</span>' in result.html()


def test_the_reports_html_shows_a_bare_entry(result):
    report = evaluate(Script().graph, [{"question": "How long do refunds take?", "answers": ["9"]}])
    report.failures[0].result = result
    assert '<span class="tag">select</span>' in report.html()
