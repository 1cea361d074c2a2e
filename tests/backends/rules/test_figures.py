from selfrag_graph.backends.local.rules.figures import numbers


def test_figures_are_equal_however_they_are_written():
    said = "1,200 seats for one of them, five days, twenty-one weeks, $4.50"
    assert numbers(said) == numbers("4.5 1200 5 21")
