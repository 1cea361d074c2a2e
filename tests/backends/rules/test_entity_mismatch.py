import pytest

from selfrag_graph.backends.local.rules.entity_mismatch import missing_sibling

EVIDENCE = (
    "Plan A costs $5. Plan B costs $9. The Silver tier and the Bronze tier renew yearly. "
    "You get 25 days of leave, rising to 30 days. Room 4 is free."
)


@pytest.mark.parametrize(
    ("question", "missing"),
    [
        ("What does plan C cost?", "plan C"),
        ("what does plan c cost", "plan c"),
        ("When does the Gold tier renew?", "Gold tier"),
        ("when does the gold tier renew", "gold tier"),
        ("Is room 7 free?", "room 7"),
        ("What does plan B cost?", None),
        ("When does the silver tier renew?", None),
        ("What does the cheapest plan cost?", None),
        ("Which tier renews in Europe?", None),
        ("How many vacation days do I get?", None),
        ("Can I get 28 days of leave?", None),
    ],
)
def test_a_question_about_another_of_the_same_kind_is_noticed(question, missing):
    assert missing_sibling(question, EVIDENCE) == missing


def test_a_document_dated_to_one_year_does_not_answer_for_another():
    rates = ("Meals are $40. The rule dates from 2019.", "Rates 2023")
    assert [missing_sibling(f"Meals in {year}?", *rates) for year in (2024, 2023, 2019)] == [
        "2024",
        None,
        None,
    ]
