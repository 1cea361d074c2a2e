import asyncio
import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from selfrag_graph import Answer, InputError, build_graph, build_long_graph
from selfrag_graph.evaluation.questions import read_questions
from selfrag_graph.training.examples import Example, read_rows
from tests.fakes import QUESTION, Script

THREAD = {"configurable": {"thread_id": "1"}}


def reviewed(review="always", build=build_graph, **roles):
    options = {"checkpointer": InMemorySaver()}
    return Script(policy={"review": review}, options=options, build=build, **roles)


def decide(decision, **roles):
    script = reviewed(**roles)
    script.run(QUESTION, THREAD)
    return script.run(Command(resume=decision), THREAD)


@pytest.mark.parametrize("build", [build_graph, build_long_graph])
def test_an_approved_answer_is_the_one_that_was_shown(build):
    script = reviewed(build=build)
    [pause] = script.run(QUESTION, THREAD)["__interrupt__"]
    calls = sum(map(len, script.asked.values()))
    result = script.run(Command(resume={"decision": "approve", "by": "desk 4"}), THREAD)
    assert result["answer"] == pause.value["answer"] == "Refunds take 5 days."
    assert (result["review"]["by"], sum(map(len, script.asked.values()))) == ("desk 4", calls)


def test_a_rejected_answer_is_an_abstention():
    result = decide("reject")
    assert (result["status"], result["reason"], result["sentences"]) == (
        "abstained",
        "rejected",
        [],
    )


def test_a_correction_stands_and_is_checked_like_any_text():
    result = decide({"decision": "correct", "answer": "Gift cards are final. Owls bring them."})
    assert (result["status"], result["answer"][-16:]) == ("partial", "Owls bring them.")
    assert [len(sentence["citations"]) for sentence in result["sentences"]] == [1, 0]
    assert result["usage"]["by_role"]["support"]["calls"] > 1


@pytest.mark.parametrize("said", ["sure", {"decision": "correct"}, True])
def test_a_decision_that_cannot_be_used_is_asked_for_again(said):
    script = reviewed()
    script.run(QUESTION, THREAD)
    [pause] = script.run(Command(resume=said), THREAD)["__interrupt__"]
    assert "invalid decision" in pause.value["error"]
    assert script.run(Command(resume="approve"), THREAD)["status"] == "supported"


@pytest.mark.parametrize(
    ("review", "roles", "paused"),
    [
        (0.9, {"utility": 4}, True),
        (0.9, {"utility": 5}, False),
        (0.9, {"gate": "no"}, False),
        ("always", {"gate": "no"}, True),
        ("always", {"utility": 1}, False),
    ],
)
def test_the_policy_says_which_answers_wait(review, roles, paused):
    assert ("__interrupt__" in reviewed(review, **roles).run(QUESTION, THREAD)) is paused


def test_review_works_asynchronously_and_streams_no_text_before_it():
    async def events(graph, input):
        return [event["type"] async for event in graph.astream(input, THREAD, stream_mode="custom")]

    graph = reviewed().graph
    assert set(asyncio.run(events(graph, QUESTION))) == {"progress"}
    assert asyncio.run(events(graph, Command(resume="approve"))) == ["progress", "text", "end"]


def test_review_without_a_checkpointer_is_refused_before_any_call():
    script = Script(policy={"review": "always"})
    with pytest.raises(InputError, match="checkpointer"):
        script.run()
    assert not script.asked


def test_decisions_are_labels_for_calibrating_and_for_training(tmp_path):
    decisions = ["approve", {"decision": "correct", "answer": "Five days."}, "reject"]
    rows = [Answer.model_validate(decide(decision)).label() for decision in decisions]
    (path := tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert [q.answers for q in read_questions(path)] == [
        ["Refunds take 5 days."],
        ["Five days."],
        [],
    ]
    assert all(question.input(5) == QUESTION for question in read_questions(path))
    assert [(e.label, len(e.passages)) for e in read_rows(path, Example, "example")] == [
        ("5", 1),
        ("2", 1),
        ("1", 1),
    ]
