from selfrag_graph.text.tables import as_prose


def test_a_cell_is_named_by_both_rows_of_its_header():
    table = "| | 2024 | |\n|---|---|---|\n| City | Q1 | Q2 |\n| Leeds | $7 | $9 |"
    assert as_prose(table).strip() == "City: Leeds, 2024 Q1: $7, 2024 Q2: $9."
