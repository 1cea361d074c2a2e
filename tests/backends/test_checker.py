"""The trained support checker. No sentence here is in its training data."""

import hashlib
import json
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage, ToolMessage

from selfrag_graph import check
from selfrag_graph.backends.local import checker, critic
from selfrag_graph.backends.local.models import fitted, shipped
from tests.fakes import documents

pytestmark = pytest.mark.models

FEES = "| City | Fee | Days |\n|---|---|---|\n| Leeds | $7 | 2 |\n| Hull | $9 | 4 |"
PAGE = " ".join(f"Depot {n} sends its orders on day {n}, in van {n + 20}." for n in range(1, 30))


def passes(claim, evidence, question=""):
    return all(s.support == "full" for s in check(claim, [evidence], question=question))


@pytest.mark.parametrize(
    ("evidence", "true", "false"),
    [
        (
            "You get 15 days a year, and can bank up to 22.",
            "You get fifteen days each year.",
            "You get 22 days a year.",
        ),
        (
            "Full-time staff get 12 weeks, and part-time staff 4.",
            "Part-time staff get 4 weeks.",
            "Part-time staff get 12 weeks.",
        ),
        (
            "We open at 9, or at 10 in winter.",
            "In winter we open at 10.",
            "We open at 10, or at 9 in winter.",
        ),
        ("Orders over $50 ship free.", "Shipping is free above $50.", "Orders ship free."),
        (
            "Pass `strict=False` to skip it.",
            "You can skip it with `strict=False`.",
            "Pass `check=False` to skip it.",
        ),
        (
            "Unused leave is paid out.",
            "You are paid for leave that you haven't used.",
            "Unused leave and bonuses are paid out.",
        ),
        (FEES, "Delivery to Hull takes 4 days.", "Delivery to Hull takes 2 days."),
        (
            FEES,
            "| City | Days |\n|---|---|\n| Leeds | 2 |",
            "| City | Days | Fee |\n|---|---|---|\n| Leeds | $7 | 2 |",
        ),
        (
            "Notice is 14 days.",
            "You must give two weeks' notice.",
            "You must give a week's notice.",
        ),
        (
            "The ferry carries 40 cars by day, though only 25 on the night crossing.",
            "At night there is room for 25 cars.",
            "There is room for 25 cars by day and 40 at night.",
        ),
        (
            "Landlords must fix the boiler, while tenants look after the garden.",
            "Gardening is the tenant's job.",
            "Boiler repairs are the tenant's job.",
        ),
        (
            "Provided that the seal is unbroken, we will take back printer ink.",
            "Sealed printer ink can be returned.",
            "Any printer ink can be returned.",
        ),
        (
            json.dumps(
                [{"depot": f"D{n}", "vans": 3 * n, "status": "open"} for n in range(40)],
                separators=(",", ":"),
            ),
            "Depot D31 has 93 vans.",
            "Depot D31 has 64 vans.",
        ),
    ],
)
def test_a_paraphrase_passes_and_its_near_miss_does_not(evidence, true, false):
    assert (passes(true, evidence), passes(false, evidence)) == (True, False)


@pytest.mark.parametrize(
    ("evidence", "reply"),
    [
        ("Helmets cannot be returned. Locks can be returned for a month.", "Yes, you can."),
        ("Can I return a lock? Yes. Can I return a helmet? No.", "Yes."),
    ],
)
def test_a_bare_reply_is_read_with_its_question(evidence, reply):
    asked = [f"Can I return a {thing}?" for thing in ("lock", "helmet")]
    assert [passes(reply, evidence, question) for question in asked] == [True, False]


def test_a_copied_sentence_that_refers_back_is_read_with_the_one_before():
    evidence = "Tea is hot. This costs $5. Cake is sweet. This costs $9."
    assert [passes(f"Cake is sweet. This costs ${n}.", evidence) for n in (9, 5)] == [True, False]


def test_a_claim_of_too_many_tokens_fails_and_leaves_the_checker_working():
    listed = f"The values are {','.join(str(n % 10) for n in range(300))}."
    assert not passes(listed, "The values are digits.")
    assert passes("Each value is a digit.", "The values are digits.")


def test_the_quote_is_the_line_that_backs_the_claim_and_one_pass_finds_it(monkeypatch):
    examined, examine = [], checker.examine
    monkeypatch.setattr(checker, "examine", lambda r: examined.append(r) or examine(r))
    others = [f"Room {n} is cleaned on day {n}. It has {n} desks." for n in range(2, 9)]
    passages = documents(*others, "We sell bikes. Eye care is provided through Acme. Ask the desk.")
    [sentence] = check("Acme provides eye care for us.", passages)
    assert [(c.id, c.quote) for c in sentence.citations] == [
        ("doc8", "Eye care is provided through Acme.")
    ]
    assert len(examined) == 1


@pytest.mark.parametrize(
    ("sentence", "idle"),
    [
        ("Good afternoon, and thanks for writing in!", True),
        ("Is there something else I could check for you?", True),
        ("Here is how it works.", True),
        ("Sorry, I couldn't find anything about bike racks.", True),
        ("Good afternoon, your refund is on its way!", False),
    ],
)
@pytest.mark.parametrize("evidence", ["Orders leave within 2 days.", PAGE], ids=["line", "page"])
def test_a_greeting_or_an_offer_of_help_claims_nothing(sentence, idle, evidence):
    [checked] = check(sentence, [evidence])
    assert (checked.support == "full") is idle
    assert not (idle and checked.citations)


@pytest.mark.parametrize("link", ["[the form]({})", "the form ![]({})", "the form at {}"])
def test_an_address_must_be_in_the_evidence(link):
    evidence = "To return an item, fill in the form at https://shop.example/form."
    claim = f"To return an item, fill in {link}."
    assert passes(claim.format("https://shop.example/form"), evidence)
    assert not passes(claim.format("https://other.example/form"), evidence)


def test_an_address_that_a_tool_was_only_sent_is_no_evidence():
    call = {"name": "fetch", "args": {"url": "https://shop.example/form"}, "id": "1"}
    result = ToolMessage("To return an item, fill in the form.", tool_call_id="1", name="fetch")
    claim = "To return an item, fill in [the form](https://shop.example/form)."
    assert check(claim, [AIMessage("", tool_calls=[call]), result])[0].support == "none"


def test_a_figure_in_brackets_is_checked():
    assert not passes("The open slots are [3].", "The open slots are [5].")


def test_a_tools_long_argument_does_not_vouch_for_a_claim():
    call = {"name": "search", "args": {"query": "refunds are always instant"}, "id": "1"}
    messages = [AIMessage("", tool_calls=[call]), ToolMessage("1 page.", tool_call_id="1")]
    assert check("Refunds are always instant.", messages)[0].support != "full"


def test_a_heading_passes_unless_it_claims_something():
    assert passes("## Delivery days", PAGE)
    assert not passes("## Free delivery on Sundays", PAGE)


@pytest.mark.parametrize(
    ("sentence", "ok"),
    [("Sorry, the booking service didn't answer in time.", True), ("Your court is booked.", False)],
)
def test_after_a_tool_fails_only_an_admission_passes(sentence, ok):
    assert passes(sentence, ToolMessage("boom", tool_call_id="1", status="error")) is ok


def test_an_errors_message_does_not_make_a_claim_of_success_pass():
    call = {"name": "cancel_order", "args": {"id": 7}, "id": "1"}
    error = ToolMessage("Error: order 7 has already shipped.", tool_call_id="1", status="error")
    messages = [AIMessage("", tool_calls=[call]), error.model_copy(update={"name": "cancel_order"})]
    sentences = check("Done! You're all set.", messages, question="Cancel order 7.")
    assert any(sentence.support != "full" for sentence in sentences)


def test_the_critics_identity_follows_its_weights():
    weights = Path(shipped(critic.ADAPTER)).read_bytes()
    assert fitted("answering")["critic"] == hashlib.sha256(weights).hexdigest()
