import pytest

from selfrag_graph import build_graph
from tests.fakes import QUESTION, REFUNDS, Script, path_of


def test_a_direct_reply_searches_nothing():
    script = Script(gate="no", writer="Hello!")
    result = script.run({"question": "Hi"})
    assert (result["status"], result["answer"], result["confidence"]) == ("direct", "Hello!", None)
    assert "retriever" not in script.asked


def test_a_useless_direct_reply_leads_to_retrieval():
    script = Script(gate="no", writer=["I don't know.", "Refunds take 5 days."], utility=[1, 5])
    assert script.run()["status"] == "supported"


@pytest.mark.parametrize(
    ("verdict", "policy", "route"),
    [
        ({"retrieve": 0.3, "no": 0.7}, {}, "retrieve"),
        ({"retrieve": 0.1, "no": 0.9}, {}, "direct"),
        ({"retrieve": 0.1, "no": 0.9}, {"retrieval_threshold": 0.05}, "retrieve"),
        (None, {"retrieval_threshold": 1}, "retrieve"),
        ("creative", {}, "direct"),
        ("off_topic", {}, "retrieve"),
        ("continue", {}, "retrieve"),
        ("no", {"gate": "always"}, "retrieve"),
        ("no", {"gate": "on_topic"}, "direct"),
        ("retrieve", {"gate": "on_topic"}, "retrieve"),
        ("creative", {"gate": "on_topic"}, "abstain"),
        ("off_topic", {"gate": "on_topic"}, "abstain"),
    ],
)
def test_the_gate_errs_toward_retrieval(verdict, policy, route):
    result = Script(gate=verdict, policy=policy).run()
    assert path_of(result)[2] == route
    assert result["reason"] == ("out_of_scope" if route == "abstain" else None)


@pytest.mark.parametrize(("given", "searches"), [(REFUNDS, 0), ("Bikes are red.", 1)])
def test_continue_uses_the_evidence_held_if_it_will_do(given, searches):
    result = Script(gate="continue").run(QUESTION | {"passages": [given]})
    assert (result["status"], result["usage"]["retrievals"]) == ("supported", searches)


REMOTE = "Staff may work from home on two days a week."


@pytest.mark.models
@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ("Write an email explaining how long refunds take.", "5 business days"),
        ("Draft a letter to a customer about what express shipping costs.", "$25"),
        ("Do you work from home?", "days a week"),  # the handbook answers this too
    ],
)
def test_what_the_documents_cover_is_answered_from_them(handbook, asked, words):
    result = build_graph(handbook.as_retriever()).invoke({"question": asked, "passages": [REMOTE]})
    assert (result["status"], words in result["answer"]) == ("supported", True)


@pytest.mark.models
@pytest.mark.parametrize(
    "asked", ["Write a poem about refunds", "Tell me a joke about how long refunds take."]
)
def test_quotes_are_not_passed_off_as_a_poem(handbook, asked):
    assert build_graph(handbook.as_retriever()).invoke({"question": asked})["status"] == "abstained"


@pytest.mark.models
@pytest.mark.parametrize("said", ["Hello!", "Thanks a lot!", "How are you today?", "Bye for now"])
def test_small_talk_that_they_do_not_cover_still_gets_a_direct_reply(handbook, said):
    assert build_graph(handbook.as_retriever()).invoke({"question": said})["status"] == "direct"
