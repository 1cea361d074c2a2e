import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfrag_graph.backends.local.rules.arithmetic import derive

SEATS = "The team has 3 seats at $20."
PARTS = "Bolts cost $11, nuts $19, pins $27 and caps $43."
PLANS = "Basic costs $10. Pro costs $25."


@pytest.mark.parametrize(
    ("claim", "evidence", "question", "working"),
    [
        ("That is $60 in all.", SEATS, "", "3 seats × $20 = $60"),
        ("They cost 60 dollars.", "We have three seats, at $20 each.", "", "three seats × $20"),
        ("4 seats cost $80.", "A seat is $20 per month.", "What do 4 seats cost?", "4 seats × $20"),
        ("The total is $65.", f"{SEATS} Set-up is $5.", "", "3 seats × $20 + $5"),
        ("Together they cost $35.", PLANS, "", "$10 + $25"),
        ("The four cost $100 in total.", PARTS, "", "$11 + $19 + $27 + $43"),
        ("Bolts and pins cost $38 together.", PARTS, "", "$11 + $27"),
        ("Members pay $72.", "A helmet is $80. Members save 10%.", "", "$80 − 10%"),
        ("You have $20 left.", "A helmet is $80.", "I have $100. What remains?", "$100 − $80"),
        ("Basic is $15 cheaper.", PLANS, "", "$25 − $10"),
        ("Pro costs $15 more.", PLANS, "", "$25 − $10"),
        ("Each seat costs $33.33.", "3 seats cost $100.", "", "$100 ÷ 3 seats"),
        ("Members pay $72.", "A helmet is $80. Members get 10% off.", "", "$80 − 10%"),
        ("It takes 7 days in total.", "Packing takes 2 days, and shipping 5 days.", "", "2 days +"),
    ],
)
def test_a_figure_that_follows_gets_its_working(claim, evidence, question, working):
    [found] = derive(claim, evidence, question)
    assert found.working.startswith(working)


@pytest.mark.parametrize(
    ("claim", "evidence", "question"),
    [
        ("That is $80 in all.", SEATS, ""),
        ("That is $23 in all.", SEATS, ""),
        ("4 seats cost $60.", SEATS, ""),
        ("A seat is $60 each.", SEATS, ""),
        ("Returns are open for 60 days.", "You may return 2 items per order within 30 days.", ""),
        ("Basic costs $15 more.", PLANS, ""),
        ("3 seats cost $180.", "3 seats cost only $60.", ""),
        ("3 seats cost $180.", "3 seats are priced at $60.", ""),
        ("The total is $25.", f"{SEATS} Set-up is $5.", ""),
        ("The four cost $30 in total.", PARTS, ""),
        ("Members pay $8.", "A helmet is $80. Members save 10%.", ""),
        ("3 seats cost $15.", "A seat costs $20 per month.", "What do 3 seats at $5 each cost?"),
        ("That is $40 in all.", SEATS, "What is the total for 3 seats at $20?"),
        ("Pro costs $35.", PLANS, ""),
        ("Pro costs $15.", PLANS, ""),
        ("3 seats cost $180.", "3 seats cost $60.", ""),
        ("Members pay $88.", "A helmet is $80. Members get 10% off.", ""),
        ("It is 60 days.", "Returns are open for 30 days.", "Is it 60 days?"),
        ("Each seat costs $5.", "0 seats cost $100.", ""),
    ],
)
def test_a_figure_that_is_wrong_or_only_a_coincidence_gets_none(claim, evidence, question):
    assert not any(found.working for found in derive(claim, evidence, question))


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        ("Revenue was $1.5 million.", "Revenue was $1,500,000, plus 10% tax."),
        ("Mitglieder zahlen €72.", "Ein Helm kostet €80. Mitglieder erhalten 10% Rabatt."),
        ("The first two cost $30 in total.", PARTS),
    ],
)
def test_what_arithmetic_cannot_settle_is_left_to_the_judge(claim, evidence):
    assert derive(claim, evidence) == []


@given(st.integers(2, 99), st.integers(100, 9999), st.sampled_from([-1, 0, 1]))
def test_only_the_exact_product_passes(count, price, error):
    claim, evidence = f"You pay ${count * price + error:,}.", f"{count} desks at ${price} each."
    [found] = derive(claim, evidence)
    assert bool(found.working) == (error == 0)


@given(st.text("0123456789$%., seatpr", max_size=60), st.text("0123456789$%., seatpr", max_size=60))
def test_any_text_can_be_read(claim, evidence):
    for found in derive(f"In all, each more: {claim}", evidence):
        assert found.figure.text in " ".join(claim.split())
