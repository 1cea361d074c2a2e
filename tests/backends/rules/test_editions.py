import pytest

from selfrag_graph import Passage
from selfrag_graph.backends.local.rules.editions import latest

TITLES = ["Policy 2023 > Meals", "Policy 2026 > Food", "News > 2.10.0", "News > 2.6.1"]
OTHERS = ["FAQ", "Rules > 4.1 Sick pay", "Rules > 4.2 Holidays", "2023 Expenses", "2026 Parking"]
TITLES += OTHERS


@pytest.mark.parametrize(
    ("question", "kept"),
    [
        ("What is the latest version?", ["Policy 2026 > Food", "News > 2.10.0", *OTHERS]),
        ("What was the latest rule in 2023?", TITLES),
        ("What may I claim for meals?", TITLES),
    ],
)
def test_older_editions_go_only_when_the_latest_is_asked_for(question, kept):
    hits = [Passage(title=title, text="Some text.") for title in TITLES]
    assert [hit.title for hit in latest(question, hits)] == kept
