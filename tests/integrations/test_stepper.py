import socket
from xml.etree import ElementTree

import pytest

from selfrag_graph import Answer, InputError, Stepper, build_graph, build_long_graph
from selfrag_graph.testing import FakeBackend
from tests.fakes import QUESTION, REFUNDS, Script, documents


def stepper(*found, **roles):
    return Stepper(Script(*found, **roles).graph, QUESTION)


def test_each_step_runs_the_next_nodes_and_no_more():
    walk, path = stepper(), []
    while walk.next:
        path.append("+".join(sorted(entry["node"] for entry in walk.step())))
    assert path == ["gate", "retrieve", "grade", "draft", "support+utility", "select", "finish"]
    assert (walk.step(), walk.finish().status) == ([], "supported")


@pytest.mark.parametrize("reached", ["grade", "select", "finish"])
def test_a_branch_with_an_overruled_grade_goes_its_own_way(reached):
    walk = stepper(writer=lambda r: r.passages[0].text).until(reached)
    other = walk.branch().overrule("doc1", "irrelevant").overrule(1, "relevant")
    assert (other.finish().citations[0].id, walk.finish().citations[0].id) == ("doc2", "doc1")


@pytest.mark.parametrize("reached", ["draft", "support", "finish"])
def test_an_edited_draft_is_checked_afresh(reached):
    walk = stepper(policy={"on_unsupported": "abstain"}).until(reached)
    assert walk.branch().edit(0, "Gift cards are final.").finish().answer == "Gift cards are final."
    assert walk.edit(0, "Refunds take a year.").finish().reason == "unsupported"


@pytest.mark.parametrize("reached", ["draft", "support", "select", "finish"])
def test_new_weights_choose_again_without_another_call(reached):
    walk = stepper(
        relevance=lambda r: "relevant" if "Refunds" in r.passages[0].text else "partial",
        writer=lambda r: r.passages[0].text,
        utility=lambda r: 4 if "Refunds" in r.draft else 5,
    ).until(reached)
    reweighed, usual = walk.branch().reweigh(relevance_weight=0).finish(), walk.finish()
    assert (usual.citations[0].id, reweighed.citations[0].id) == ("doc1", "doc2")
    assert usual.usage.calls == reweighed.usage.calls


def test_a_review_is_decided_when_finishing():
    assert stepper(policy={"review": "always"}).finish("reject").reason == "rejected"


@pytest.mark.parametrize(
    "change",
    [lambda w: w.until("grader"), lambda w: w.edit(0, "x"), lambda w: w.overrule("x", "relevant")],
)
def test_a_change_that_has_nothing_to_act_on_is_refused(change):
    with pytest.raises(InputError):
        change(stepper())


@pytest.mark.parametrize("build", [build_graph, build_long_graph])
def test_a_notebook_draws_the_graph_without_the_network(build, monkeypatch):
    graph = Script(build=build).graph.with_config(tags=["copied"])
    monkeypatch.delattr(socket, "socket")
    picture = ElementTree.fromstring(graph._repr_mimebundle_()["image/svg+xml"].strip())
    labels = [label.text for label in picture.findall("{*}text")]
    assert (labels[0], set(labels)) == ("begin", set(graph.nodes) - {"__start__"})


def test_a_result_shows_its_quote_marked_and_a_documents_markup_as_text():
    found = documents(f"<script>alert(1)</script> is code. {REFUNDS}")
    html = Answer.model_validate(Script(found).run())._repr_html_()
    assert "<mark>Refunds take 5 days.</mark><sup>[1]</sup> Gift cards" in html
    assert ("<script" in html, "&lt;script&gt;alert" in html, "chosen" in html) == (
        False,
        True,
        True,
    )


def test_an_edit_replaces_what_was_found_for_a_question_in_parts():
    walk = Stepper(
        Script(rewriter=FakeBackend()).graph,
        "How long do refunds take, and how long are returns open?",
    )
    assert (
        walk.until("finish").edit(0, "Gift cards are final.").finish().answer
        == "Gift cards are final."
    )
