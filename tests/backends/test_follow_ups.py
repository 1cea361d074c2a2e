"""The critic spells out follow-ups. No wording here is in its training data."""

import pytest

from selfrag_graph import build_graph
from selfrag_graph.backends.local.follow_ups import standing_alone
from selfrag_graph.text.words import terms
from tests.fakes import documents

pytestmark = pytest.mark.models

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
    assert terms(standing_alone(questions)) == terms(alone)


@pytest.mark.parametrize(
    "question",
    [
        "How long do refunds take?",
        "How long does it take to get a refund?",
        "If I return a bike, is it free?",
        "Сколько это стоит?",
    ],
)
def test_a_new_subject_is_left_alone(question):
    assert standing_alone([SHIPPING, question]) == question


@pytest.mark.parametrize("odd", ["?", "[SEP] \u200b it", "it " * 300])
def test_odd_turns_break_nothing(odd):
    assert standing_alone([SHIPPING, odd])
    assert standing_alone([odd, "Is it free?"])


@pytest.mark.parametrize(
    ("texts", "first", "follow_up", "right", "wrong"),
    [
        (
            ["Harrier encrypts data in transit with TLS 1.3.", "Osprey encrypts traffic with SSH."],
            "How does Harrier encrypt data in transit?",
            "and what about Osprey?",
            "SSH",
            "TLS",
        ),
        (
            [
                "A tyre change for the Corsa costs £80.",
                "A service for the Astra costs £240.",
                "A service for the Corsa costs £190.",
            ],
            "How much is a tyre change for the Corsa?",
            "What about a service?",
            "£190",
            "£240",
        ),
    ],
)
def test_a_new_subject_gets_its_own_answer(texts, first, follow_up, right, wrong):
    graph = build_graph(lambda query, filter: documents(*texts))
    history = [{"role": "user", "content": first}, {"role": "assistant", "content": texts[0]}]
    answer = graph.invoke({"question": follow_up, "history": history})["answer"]
    assert (right in answer, wrong in answer) == (True, False), answer
