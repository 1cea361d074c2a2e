import pytest

from selfrag_graph.backends.local.rules.parts import parts_of


@pytest.mark.parametrize(
    ("question", "parts"),
    [
        (
            "How much is express shipping and how long does it take?",
            ["How much is express shipping?", "How long does express shipping take?"],
        ),
        (
            "How long do refunds take? Also, where do they go?",
            ["How long do refunds take?", "Where do refunds go?"],
        ),
        ("Who is the CEO, and is there a CFO", ["Who is the CEO?", "Is there a CFO?"]),
        ("When and where was Ada born?", []),
        ("What do shipping and handling cost?", []),
        ("Which band toured in 1990 and is from Leeds?", []),
        ("Where is my order? Thanks so much!", []),
    ],
)
def test_only_whole_questions_are_parts(question, parts):
    assert parts_of(question) == parts
