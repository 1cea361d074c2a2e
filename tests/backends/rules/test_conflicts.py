import pytest

from selfrag_graph.backends.local.rules.conflicts import Statement, disagree

RETURNS, REFUNDS = "How long do I have to return an item?", "How long do refunds take?"


def both_ways(question, first, second):
    a, b = (Statement(*reversed(text.split("|"))) for text in (first, second))
    return {disagree(a, b, question), disagree(b, a, question)}


@pytest.mark.parametrize(
    "case",
    [
        (RETURNS, "Returns are accepted within 30 days.", "You have 14 days to return an item."),
        (RETURNS, "The return window is thirty days.", "Items can be returned within 14 days."),
        (REFUNDS, "Refunds take 5 business days to reach your card.", "Refunds arrive in 9 days."),
        ("How much is shipping?", "Shipping costs $8.", "The shipping fee is 12 dollars."),
        (REFUNDS, "Refund policy 2023|Refunds take 5 days.", "Refund FAQ|Refunds take 9 days."),
        ("When was Acme founded?", "Acme was founded in 1990.", "Acme was founded in 1992."),
        (
            "Can I refund a gift card?",
            "Gift cards are refundable.",
            "Gift cards aren't refundable.",
        ),
        ("Who is the treasurer?", "The treasurer is Ann Lee.", "Bob Roy is the treasurer."),
    ],
)
def test_different_answers_about_one_thing_disagree(case):
    assert both_ways(*case) == {True}


@pytest.mark.parametrize(
    "case",
    [
        (REFUNDS, "Refunds take 5 days.", "Refunds arrive within five days."),
        (REFUNDS, "Refunds take 5 days.", "You have 30 days to ask for a refund."),
        (REFUNDS, "Refunds take 7 days.", "Refunds take 168 hours."),
        (REFUNDS, "Refunds take 5 days.", "Refunds take 3 to 5 days."),
        ("How much is shipping?", "Standard shipping costs $8.", "Express shipping costs $25."),
        ("How much is shipping?", "Shipping costs $8.", "Express shipping costs $25."),
        ("How much is shipping?", "Shipping is $8 for members.", "Shipping is $12 for guests."),
        ("How much is shipping?", "Shipping costs $8.", "Shipping costs $25 for overseas orders."),
        ("And shipping?", "Home orders|Shipping costs $8.", "Export orders|Shipping costs $25."),
        ("Is there a discount?", "Staff get a 20% discount.", "Customers get a 10% discount."),
        (RETURNS, "Returns are accepted within 30 days.", "Returns are processed within 5 days."),
        ("What do plans cost?", "Plan A costs $10.", "Plan B costs $20."),
        ("What is the fee in 2024?", "Rates 2023|The fee is $10.", "Rates 2024|The fee is $12."),
        ("Who is a director?", "Ann Lee is a director.", "Bob Roy is a director."),
        ("Are cards refundable?", "Gift cards are not refundable.", "Rail cards are refundable."),
    ],
)
def test_the_same_answer_or_another_subject_does_not(case):
    assert both_ways(*case) == {False}
