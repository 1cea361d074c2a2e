import pytest

from selfrag_graph.backends.local.rules.misprints import misplaced, misprint

EVIDENCE = "Dr Müller of Canada charges £1450, or 12840 cents, from 2026-12-01. Ring 555-0142."


@pytest.mark.parametrize(
    ("claim", "found"),
    [
        ("It is £1,540.", "1,540"),
        ("It starts in 2025.", "2025"),
        ("Ask Dr Möller.", "Moller"),
        ("It is £1,450.00, or $128.40, from December 1, 2026.", None),
        ("Ring 5550142 within 2 weeks.", None),
        ("Canary yellow suits Dr Müller.", None),
        ("Müller's office is Canadian.", None),
    ],
)
def test_a_long_figure_or_a_name_must_be_as_the_evidence_has_it(claim, found):
    assert misprint(claim, EVIDENCE) == found


@pytest.mark.parametrize(
    ("claim", "found"),
    [
        ("Set BIN_DIR.", "BIN_DIR"),
        ("Set APP_GLOBAL.", "APP_GLOBAL"),
        ("Pass --force.", "--force"),
        ("Pass --force-sync-all.", "--force-sync-all"),
        ("Set $APP_GLOBAL_BIN_DIR, or pass --force-sync=yes.", None),
        ("It is PAST_DUE--so pass --no-verify.", None),
    ],
)
def test_a_flag_or_a_variable_must_be_as_the_evidence_has_it(claim, found):
    evidence = r"Use APP\_GLOBAL\_BIN\_DIR, `--force-sync` or --[no-]verify when past_due."
    assert misprint(claim, evidence) == found


@pytest.mark.parametrize(
    ("claim", "found"),
    [
        ("The refund of $4,599 went through.", "$4,599"),
        ("We refunded 4599 dollars.", "4599 dollars"),
        ("The refund of $45.99 went through.", None),
        ("We refunded 4599 cents.", None),
        ("The limit is $500.", None),
    ],
)
def test_cents_are_not_dollars(claim, found):
    assert misprint(claim, '{"amount_cents": 4599, "feeCents": 500, "limit": 500}') == found


@pytest.mark.parametrize(
    ("row", "cell"),
    [
        ("City: Hull, Days: $9, Fee: 4.", "$9"),
        ("City: Hull, Days: 4, Fee: $9.", None),
        ("Town: Hull, Cost: $9, Wait: 4.", None),
        ("Delivery to Hull costs $9.", None),
    ],
)
def test_a_cell_must_stay_under_its_columns_name(row, cell):
    assert (
        misplaced(row, ["City: York, Fee: $5, Days: 1.", "City: Hull, Fee: $9, Days: 4."]) == cell
    )
