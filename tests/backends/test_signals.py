"""Replies as mid-size models write them: signal lines out of place, and chances from 0 to 1."""

import pytest

from selfrag_graph import build_graph
from selfrag_graph.backends.chat.drafts import settled, split_at_grades
from tests.fakes import QUESTION, REFUNDS, SHIPPING, documents, entry_of

DRAFT = "Refunds take 5 days [passage 2]."
TWO_CALLS = ["joint_draft", "joint_check"]


@pytest.fixture
def ask(provider):
    def ask(draft=f"{DRAFT}\nRELEVANT: 2", checked='1: yes 98 "take 5 days"\nUSEFUL: 90'):
        provider.script |= {"joint_draft": draft, "joint_check": checked}
        graph = build_graph(lambda query, filter: documents(SHIPPING, REFUNDS), provider.model())
        return graph.invoke(QUESTION), [role for role, _ in provider.requests]

    return ask


@pytest.mark.parametrize("layout", ["{draft}\n{grades}", "{grades}\n\n{draft}", "{draft} {grades}"])
@pytest.mark.parametrize(
    "grades",
    [
        "RELEVANT: 1, 2",
        "Relevant: 1, 2",
        "RELEVANT 1 2",
        "RELEVANT PASSAGES: 1, 2",
        "RELEVANT：1、2",
        "**Relevant passages:** 1 and 2 (5 days)",
        "relevant:\n- Passage 1\n- Passage 2",
    ],
)
def test_the_grades_are_read_wherever_and_however_they_are_written(ask, layout, grades):
    result, calls = ask(layout.format(draft=DRAFT, grades=grades))
    assert (result["status"], result["answer"]) == ("supported", "Refunds take 5 days.")
    assert [p["grade"] for p in entry_of(result, "grade")["passages"]] == ["relevant"] * 2
    assert calls == TWO_CALLS


@pytest.mark.parametrize("reply", ["RELEVANT: 2", f"RELEVANT: 2 {DRAFT}"])
def test_grades_with_no_draft_to_be_found_are_asked_again(ask, reply):
    result, calls = ask(reply)
    assert (result["status"], "writer" in calls) == ("supported", True)


def test_a_remark_below_the_grades_is_dropped_and_more_of_the_draft_is_not(ask):
    assert ask(f"{DRAFT}\nRELEVANT: 2\nThe other is about shipping.")[0]["answer"] == (
        "Refunds take 5 days."
    )
    result, _ = ask(
        f"{DRAFT}\nRELEVANT: 1, 2\nShipping costs $8 [passage 1].",
        '1: yes 98 "take 5 days"\n2: yes 98 "costs $8"\nUSEFUL: 90',
    )
    assert result["answer"].endswith("Shipping costs $8.")


@pytest.mark.parametrize(
    "text",
    [
        "Relevant records are kept for 5 years [passage 1].",
        "Two sections are relevant: 2 and 3",
        "Relevant:\n- Your receipt [passage 1]",
        "| Relevant | 2 |",
        "IRRELEVANT: 1",
    ],
)
def test_an_answer_may_use_the_word_relevant(text):
    assert split_at_grades(text) is None


@pytest.mark.parametrize("grades", ["Relevant passages: 1 and 2", "**RELEVANT**：2"])
def test_no_part_of_the_grades_is_streamed(grades):
    shown = {settled(f"{DRAFT}\n{grades[:end]}") for end in range(len(grades) + 1)}
    assert shown == {DRAFT}


def test_other_signals_may_have_a_wide_colon(ask):
    result, _ = ask("CHAT：你好！\nRELEVANT：none")
    assert (result["status"], result["answer"]) == ("direct", "你好！")


@pytest.mark.parametrize(
    ("support", "useful", "confidence"),
    [
        ("1", "1", 1),
        ("1.0", "1.00", 1),
        (".9", "1", 0.9),
        ("1", "0.9", 0.9),
        ("97.5", "100", 0.975),
    ],
)
def test_chances_are_read_on_the_scale_that_the_reply_uses(ask, support, useful, confidence):
    result, calls = ask(checked=f'1：yes {support} "take 5 days"\nUSEFUL：{useful}')
    assert (result["confidence"], calls) == (pytest.approx(confidence, abs=0.005), TWO_CALLS)


def test_one_in_a_hundred_is_no_pass(ask):
    assert ask(checked='1: yes 98 "take 5 days"\nUSEFUL: 1')[0]["reason"] == "low_utility"


@pytest.mark.parametrize(
    ("checked", "asked"),
    [('1: yes "5 days"\nUSEFUL: 1', "utility"), ('1: yes 1 "5 days"\nUSEFUL: 90', "support")],
)
def test_a_chance_on_an_unclear_scale_is_asked_again(ask, checked, asked):
    result, calls = ask(checked=checked)
    assert (result["status"], calls) == ("supported", [*TWO_CALLS, asked])
