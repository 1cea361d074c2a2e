"""A closed set in two calls, with a reason."""

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from selfrag_graph import Policy, build_graph
from selfrag_graph.backends import ChatBackend, Prompt
from selfrag_graph.evaluation.marks import setup_of
from tests.fakes import QUESTION, REFUNDS, SHIPPING, documents

ASKED = {"question": "Are refunds paid within a week?", "choices": ["Yes", "No", "N/A"]}
REASONED = "Yes\nRefunds take 5 days [passage 2].\nRELEVANT: 2"
BACKED = 'yes 98 "take 5 days"'


@pytest.fixture
def graph(provider):
    def graph(draft=REASONED, choice=BACKED, reason=BACKED, more="", **options):
        checked = f"1: {choice}\n2: {reason}\nUSEFUL: 90\n{more}"
        provider.script |= {"joint_draft": draft, "joint_check": checked, "writer": "NO_ANSWER"}
        found = documents(SHIPPING, REFUNDS)
        return build_graph(lambda query, filter: found, provider.model(), **options)

    return graph


def calls(provider):
    return [role for role, _ in provider.requests]


@pytest.mark.parametrize("said", ["Yes", "**yes.**\n", "Yes [passage 2]"])
def test_a_choice_and_its_cited_reason_take_two_calls(graph, provider, said):
    result = graph(REASONED.replace("Yes", said)).invoke(ASKED)
    assert (result["status"], result["answer"], result["conflict"]) == ("supported", "Yes", False)
    cited = [(s["text"], s["citations"][0]["quote"]) for s in result["sentences"]]
    assert cited == [("Yes", "Refunds take 5 days."), ("Refunds take 5 days.",) * 2]
    assert calls(provider) == ["joint_draft", "joint_check"]


def test_only_a_question_with_choices_is_told_of_them(graph, provider):
    graph().invoke(ASKED), graph().invoke(QUESTION)
    told = [
        "Choices are" in body["messages"][0]["content"] for body in provider.asked("joint_draft")
    ]
    assert told == [True, False]


@pytest.mark.parametrize("on_unsupported", ["remove", "flag", "redraft", "abstain"])
def test_a_true_reason_does_not_save_a_wrong_choice(graph, on_unsupported):
    wrong = graph(
        REASONED.replace("Yes", "No"), "no 2", policy=Policy(on_unsupported=on_unsupported)
    )
    assert wrong.invoke(ASKED)["status"] == "abstained"


def test_an_unbacked_reason_is_not_given(graph):
    result = graph(reason="no 2", policy=Policy(on_unsupported="remove")).invoke(ASKED)
    assert (result["answer"], [s["text"] for s in result["sentences"]]) == ("Yes", ["Yes"])


@pytest.mark.parametrize("doubt", [{"choice": "empty"}, {"more": "MISSING: Are refunds paid?"}])
def test_a_choice_that_passed_as_a_label_or_in_part_gets_its_own_check(graph, provider, doubt):
    provider.script["support"] = "no"
    assert graph(**doubt).invoke(ASKED)["status"] == "abstained"
    assert "support" in calls(provider)


@pytest.mark.parametrize(
    "draft", [f"PASSAGES_DISAGREE {REASONED}", REASONED.replace("Yes", "Soon")]
)
def test_a_disagreement_or_a_reply_without_a_choice_goes_to_a_vote(graph, provider, draft):
    voting = graph(draft)
    provider.script["writer"] = "No"
    assert (voting.invoke(ASKED)["answer"], calls(provider).count("writer")) == ("No", 2)


@pytest.mark.parametrize(("verdict", "status"), [(BACKED, "supported"), ("no 2", "partial")])
def test_a_draft_chosen_by_hand_gives_its_choice_alone(graph, verdict, status):
    first = {"select": lambda state: {"route": "finish", "chosen": 0}}
    result = graph(choice=verdict, replace=first).invoke(ASKED)
    assert (result["status"], result["answer"], len(result["sentences"])) == (status, "Yes", 2)


def test_a_node_after_select_sees_what_was_chosen(graph):
    seen = []
    graph(after={"select": lambda state: seen.append(state["chosen"]) or {}}).invoke(ASKED)
    assert seen == [0]


def test_a_certificate_covers_the_prompt_for_choices(provider):
    usual, own = (
        setup_of(build_graph(lambda query, filter: [], ChatBackend(provider.model(), prompts=each)))
        for each in ({}, {"choice_with_reason": Prompt("mine-1", "Choose.", "")})
    )
    assert [name for name in usual if usual[name] != own[name]] == ["joint_draft"]


def test_a_reviewer_approves_the_choice_alone(graph):
    reviewed = graph(policy=Policy(review="always"), checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    assert reviewed.invoke(ASKED, thread)["__interrupt__"][0].value["answer"] == "Yes"
    assert reviewed.invoke(Command(resume="approve"), thread)["answer"] == "Yes"
