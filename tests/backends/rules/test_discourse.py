import pytest

from selfrag_graph.backends.local.rules.discourse import claims_nothing, repeats


@pytest.mark.parametrize(
    ("sentence", "idle"),
    [
        ("Here is how it works.", True),
        ("Here’s what you need to know:", True),
        ("The steps are as follows:", True),
        ("Feel free to ask any other questions.", True),
        ("Here are the 3 steps:", False),
        ("Here is why refunds are free.", False),
        ("Here is why it works.", False),
        ("In short, no.", False),
        ("In short, it works.", False),
        ("It works.", False),
        ("Sure!", False),
    ],
)
def test_only_a_signpost_claims_nothing(sentence, idle):
    assert claims_nothing(sentence) is idle


@pytest.mark.parametrize(
    ("sentence", "again"),
    [
        ("The yearly price of plan A for small teams is $10.", True),
        ("For small teams, plan B has a yearly price of $10.", False),
        ("For small teams, plan A has a yearly price of $12.", False),
        ("For small teams, plan A has no yearly price.", False),
    ],
)
def test_a_new_name_figure_or_negation_is_no_repeat(sentence, again):
    assert repeats(sentence, "For small teams, plan A has a yearly price of $10.") is again


@pytest.mark.parametrize("denial", ["cannot", "can not", "can't"])
def test_a_sentence_and_its_denial_do_not_repeat_each_other(denial):
    said, denied = (f"Gift cards bought online {verb} be refunded." for verb in ("can", denial))
    assert (repeats(said, denied), repeats(denied, said)) == (False, False)
