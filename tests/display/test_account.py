from typing import get_args

import pytest

from selfrag_graph import Answer, Verdict, build_graph, build_long_graph, build_plain_graph
from selfrag_graph.core.result import Reason
from selfrag_graph.display import account
from selfrag_graph.testing import FakeBackend

REFUNDS = "How long do refunds take?"
BARELY = {"support": lambda request: Verdict(probabilities={"full": 0.6, "none": 0.4})}


@pytest.mark.parametrize(
    ("question", "given", "words"),
    [
        (REFUNDS, {}, "1 passage came up, and 1 seemed relevant."),
        (REFUNDS, {"build": build_long_graph}, "its quotes back what it says"),
        (REFUNDS, {"build": build_plain_graph}, "Nothing in the reply was checked"),
        (REFUNDS, BARELY, "Its confidence is low"),
        (
            REFUNDS,
            BARELY | {"policy": {"min_confidence": 0.8}},
            "was 0.60, and the policy asks for",
        ),
        (REFUNDS, {"writer": "Refunds take <b>years</b>."}, "was: “Refunds take <b>years</b>.”"),
        ("Hello!", {}, "small talk"),
        ("Is there a gym?", {}, "none seemed relevant"),
        ("How long do refunds take, and where is the gym?", {}, "found to: “Where is the gym?”"),
    ],
)
def test_the_account_fits_what_happened_and_a_notebook_shows_it(question, given, words):
    script = dict(given)
    build, policy = script.pop("build", build_graph), script.pop("policy", None)
    graph = build(lambda query, filter: ["Refunds take 5 days."], FakeBackend(**script))
    result = Answer.model_validate(graph.invoke({"question": question}, context={"policy": policy}))
    assert words in " ".join(account(result))
    assert words.replace("<", "&lt;").replace(">", "&gt;") in result.html()


@pytest.mark.parametrize("reason", get_args(Reason))
def test_every_reason_has_its_words(reason):
    [told] = account(Answer(question="Why?", status="abstained", answer="No.", reason=reason))
    assert told.startswith("No answer was given, because ")
