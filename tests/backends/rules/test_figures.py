from selfrag_graph.backends.local.rules.figures import in_one_form, numbers


def test_figures_are_equal_however_they_are_written():
    said = "1,200 seats for one of them, five days, twenty-one weeks, $4.50"
    assert numbers(said) == numbers("4.5 1200 5 21")


def test_figures_are_put_in_one_form():
    record = '{"fee_cents": 390, "at": "2026-12-01T09:30", "id": "A-2026-01-02"} 1,450'
    written = '{"fee": 3.90, "at": "December 1, 2026 09:30", "id": "A-2026-01-02"} 1450'
    assert in_one_form(record) == written
