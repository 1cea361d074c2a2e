import pytest

from selfrag_graph.nodes._plumbing.closed_sets import choice_in


@pytest.mark.parametrize(
    ("text", "choices", "choice"),
    [
        ("**Yes.**", ["yes", "no"], "yes"),
        ("No, it is not.", ["yes", "no"], "no"),
        ("There is no way to tell.", ["yes", "no"], None),
        ("c++", ["C", "C++"], "C++"),
        ("B. Paris", ["A", "B"], "B"),
        ("A city in France", ["A", "B"], None),
        ("It is in New York.", ["York", "New York"], "New York"),
        ("It is not true.", ["true", "false"], None),
        ("Paris, or else Rome", ["Paris", "Rome"], None),
        ("-5", ["5", "-5"], "-5"),
        ("", ["?", "!"], None),
    ],
)
def test_a_choice_is_read_only_when_it_is_plain(text, choices, choice):
    assert choice_in(text, choices) == choice
