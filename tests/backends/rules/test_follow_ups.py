import pytest

from selfrag_graph.backends.local.rules.follow_ups import standing_alone

SHIPPING = "How much is standard shipping?"


@pytest.mark.parametrize(
    ("questions", "alone"),
    [
        ([SHIPPING, "How long does it take?"], "How long does standard shipping take?"),
        ([SHIPPING, "What about express?"], "How much is express shipping?"),
        ([SHIPPING, "And how about gift wrap?"], "How much is gift wrap?"),
        ([SHIPPING, "Tell me more."], SHIPPING),
        ([SHIPPING, "What about express?", "Is it insured?"], "Is express shipping insured?"),
        ([SHIPPING, "Thanks!", "Is it insured?"], "Is standard shipping insured?"),
    ],
)
def test_a_follow_up_is_spelled_out(questions, alone):
    assert standing_alone(questions) == alone


@pytest.mark.parametrize(
    "question",
    [
        "How long do refunds take?",
        "How long does it take to get a refund?",
        "If I return a bike, is it free?",
    ],
)
def test_a_new_subject_is_left_alone(question):
    assert standing_alone([SHIPPING, question]) == question
