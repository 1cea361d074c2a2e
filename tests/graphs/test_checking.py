import pytest

from selfrag_graph import InputError, ModelError, check
from tests.fakes import REFUNDS, SHIPPING, documents, verbatim


def test_each_sentence_gets_its_support_and_its_quote():
    text = "Shipping costs $8. Pigs fly."
    backed, unbacked = check(text, documents(REFUNDS, SHIPPING), judge=verbatim)
    assert (backed.support, unbacked.support, unbacked.citations) == ("full", "none", [])
    [citation] = backed.citations
    assert (citation.id, SHIPPING[citation.start : citation.end]) == ("doc2", backed.text)


def test_without_evidence_nothing_is_supported():
    assert [s.support for s in check("Pigs fly.", [" "], judge=lambda request: "full")] == ["none"]


@pytest.mark.parametrize(
    ("answer", "passages", "cause"),
    [(" ", [REFUNDS], "answer"), (None, [REFUNDS], "answer"), ("Yes.", REFUNDS, "passages")],
)
def test_bad_input_is_named(answer, passages, cause):
    with pytest.raises(InputError, match=cause):
        check(answer, passages, judge=verbatim)


def test_an_unreadable_verdict_is_an_error():
    with pytest.raises(ModelError, match="can't be read"):
        check("Pigs fly.", [REFUNDS], judge=lambda request: "hmm")
