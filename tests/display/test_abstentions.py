from argparse import Namespace

import pytest

from selfrag_graph import Answer, Passage
from selfrag_graph.cli.display import show_result
from selfrag_graph.integrations.tool import for_a_model

SECTIONS = ["Hotels", "Hotels", "Meals <img src=x>", "Flights", "Taxis"]
PASSAGES = [
    Passage(text=f"Rule {n}.", source="docs/travel.md", title="Travel", section=section)
    for n, section in enumerate(SECTIONS)
]


def ended(status="abstained", reason="low_utility"):
    return Answer(question="Why?", status=status, reason=reason, answer="No.", passages=PASSAGES)


def test_every_form_of_an_abstention_names_the_three_closest_sections(capsys):
    show_result(ended(), Namespace(json=False, trace=False))
    page = ended().html().partition("<h3>")[0]
    for shown in (capsys.readouterr().out, ended().markdown(), page, for_a_model(ended())):
        listed = shown.partition("The closest sections:")[2]
        assert [listed.count(name) for name in ("Hotels", "Meals", "Flights", "Taxis")] == [
            1,
            1,
            1,
            0,
        ]
    assert "<img" not in page
    assert r"Meals \<img src=x\>](docs/travel.md#meals-img-srcx)" in ended().markdown()


@pytest.mark.parametrize(
    "how", [("abstained", "out_of_scope"), ("abstained", "rejected"), ("unchecked", None)]
)
def test_sections_are_named_only_where_they_could_help(how):
    assert ended(*how).markdown() == "No."


def test_a_list_that_may_go_on_is_shown_as_incomplete(capsys):
    cut = ended("supported", None).model_copy(update={"incomplete": True})
    show_result(cut, Namespace(json=False, trace=False))
    assert "supported · incomplete" in capsys.readouterr().out
    assert ">incomplete<" in cut.html()


def test_half_an_answer_is_not_shown_as_a_whole_one(capsys):
    half = ended("supported", None).model_copy(update={"unanswered": ["When?"]})
    show_result(half, Namespace(json=False, trace=False))
    assert "supported · only part of the question is answered" in capsys.readouterr().out
    assert "partly answered" in half.html()
