"""Answers beside their neighbours, on the real critic. No wording here is in its training data."""

import json

import pytest
from langchain_core.messages import AIMessage, ToolMessage

from selfrag_graph import Passage, build_graph, check
from tests.fakes import documents, entry_of

pytestmark = pytest.mark.models

BOARDS = [
    "# Glossary\n\nCRB stands for the Change Review Board.",
    "# Meetings\n\nThe Change Review Board meets on Thursdays. The Safety Board meets on Mondays.",
]
PERKS = [
    "# Training\n\nEach employee gets a training budget of $1,200 a year.",
    "# Leave\n\nStaff get 20 days of paid time off a year.",
]
TICKETS = "| Ticket | Owner | Hours |\n|---|---|---|\n" + "\n".join(
    f"| T-{n} | {['Ana', 'Ben', 'Cy'][n % 3]} | {n % 13 + 2} |" for n in range(1203, 1211)
)
FRAMES = "| Frame | Weight |\n|---|---|\n| Swift | 28 |\n| Kestrel | 32 |"
POLICIES = [
    Passage(id="a", title="Expenses policy 2023", text="You may claim up to $40 a day for meals."),
    Passage(id="b", title="Expenses policy 2026", text="The daily allowance for meals is $55."),
]
INVOICES = [
    {"id": "INV-102", "amount_cents": 1250, "status": "paid", "due": "2026-10-15", "auto_renew": 1},
    {
        "id": "INV-103",
        "amount_cents": 3900,
        "status": "past_due",
        "due": "2026-12-01",
        "auto_renew": 0,
    },
    {"id": "INV-104", "amount_cents": 8800, "status": "open", "due": "2027-02-09", "auto_renew": 1},
]


def ask(question, texts):
    found = documents(*texts) if isinstance(texts[0], str) else texts
    return build_graph(lambda query, filter: found).invoke({"question": question})


def passes(claim, evidence, question=""):
    return all(s.support == "full" for s in check(claim, evidence, question=question))


def called(tool, arguments, result, status="success"):
    call = {"name": tool, "args": arguments, "id": "1"}
    text = result if isinstance(result, str) else json.dumps(result)
    return [
        AIMessage("", tool_calls=[call]),
        ToolMessage(text, tool_call_id="1", name=tool, status=status),
    ]


@pytest.mark.parametrize(
    ("question", "texts", "right"),
    [
        ("When does the CRB meet?", BOARDS, "Thursdays"),
        ("How much PTO do I get?", PERKS, "20 days"),
        ("What can I claim for meals under the latest policy?", POLICIES, "$55"),
    ],
)
def test_it_gives_the_answer_or_abstains(question, texts, right):
    result = ask(question, texts)
    assert result["status"] == "abstained" or right in result["answer"], result["answer"]


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("How do I pay by cheque?", "To pay by card, open Billing and enter your card's number."),
        ("Is it HIPAA compliant?", "All traffic to the service is encrypted with TLS 1.3."),
    ],
)
def test_a_true_quote_about_the_neighbouring_subject_is_no_answer(question, text):
    assert ask(question, [text])["status"] == "abstained"


@pytest.mark.parametrize(
    ("question", "texts", "right", "unasked"),
    [
        ("How many vacation days do employees get?", PERKS, "20 days", "budget"),
        ("How many hours did T-1207 take?", [TICKETS], "| T-1207 | Ben | 13 |", "T-1208"),
        (
            "chnage the log levle",
            ["# Logging\n\nPut this in `app.toml`:\n\n```toml\nlog_level = 'debug'\n```", PERKS[0]],
            "log_level = 'debug'",
            "budget",
        ),
        (
            "How heavy is the Kestrel frame?",
            ["Weights are in kg.\n\n" + FRAMES],
            "kg.\n\n| Frame | Weight |\n|---|---|\n| Kestrel | 32 |",
            "Swift",
        ),
    ],
)
def test_the_answer_is_the_whole_unit_and_no_more(question, texts, right, unasked):
    answer = ask(question, texts)["answer"]
    assert (right in answer, unasked in answer) == (True, False), answer


def test_a_policy_dated_to_one_year_does_not_answer_for_another():
    rates = ["# Rates 2023\n\nYou may claim $40 a day for meals."]
    statuses = [ask(f"What can I claim for meals in {n}?", rates)["status"] for n in (2023, 2024)]
    assert statuses == ["supported", "abstained"]


def test_the_trace_names_the_reflection_tokens():
    result = ask("How much paid time off do staff get?", PERKS)
    graded = [each["verdict"]["note"] for each in entry_of(result, "grade")["passages"]]
    assert sorted(graded) == ["[Irrelevant]", "[Relevant]"]
    assert entry_of(result, "utility")["checks"][0]["verdict"]["note"] == "[Utility:5]"


def test_a_sentence_copied_from_under_another_heading_is_not_supported():
    plans = [
        Passage(id="pro", title="Pro plan", text="Phone support is included."),
        Passage(id="basic", title="Basic plan", text="You get 5 GB of storage."),
    ]
    asked = [f"Can I phone support on the {plan} plan?" for plan in ("Pro", "Basic")]
    assert [passes("Phone support is included.", plans, each) for each in asked] == [True, False]


@pytest.mark.parametrize(
    "question",
    [
        "Unlike the Pro plan, does Basic include phone support?",
        "I left the Pro plan. Does the Basic plan include phone support?",
        "Summarise the Basic plan",
    ],
)
def test_a_copy_is_not_supported_because_the_question_mentions_its_heading(question):
    pro = Passage(title="Pro plan", text="Phone support is included.")
    assert not passes(pro.text, [pro], question)


@pytest.mark.parametrize("mark", ["", "**", "_"])
def test_an_item_copied_without_the_line_that_forbids_it_is_not_supported(mark):
    opening = f"{mark}You must never:{mark}"
    rules = f"{opening}\n\n- Share your password with IT.\n- Leave a laptop unlocked."
    assert not passes("Share your password with IT.", [rules])
    assert passes(rules, [rules])


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Which plans are unmetered?", "The Basic and Team plans are metered."),
        ("How do I deregister a device?", "To register a device, open Settings and tap Add."),
    ],
)
def test_a_rare_word_is_not_taken_for_a_typo_of_its_opposite(question, text):
    assert ask(question, [text])["status"] == "abstained"


def test_a_hit_that_disagrees_is_read_though_it_is_past_top_k():
    others = ["Parking is free.", "Lunch is at noon.", "The wifi is open.", "Dogs are welcome."]
    refunds = [f"Refunds take {days} business days." for days in (5, 9)]
    assert ask("How long do refunds take?", [*others, *refunds])["conflict"]


def test_a_line_copied_from_another_order_is_not_supported():
    evidence = called("get_order", {"id": "B-17"}, "Status: shipped")
    asked = [f"Where is order {order}?" for order in ("B-17", "C-52")]
    assert [passes("Status: shipped", evidence, each) for each in asked] == [True, False]


@pytest.mark.parametrize(
    ("claim", "right", "wrong"),
    [("The deposit comes to £{}.", "1,450", "1,540"), ("Dr {} signs it.", "Müller", "Möller")],
)
def test_a_changed_figure_or_name_is_not_supported(claim, right, wrong):
    evidence = ["The deposit is £1450. The lease is signed by Dr Müller."]
    assert [passes(claim.format(each), evidence) for each in (right, wrong)] == [True, False]


@pytest.mark.parametrize(
    ("claim", "true"),
    [
        ("It is for $39.00.", True),
        ("It is past due.", True),
        ("It was due on December 1, 2026.", True),
        ("Auto-renew is off.", True),
        ("It is for $3,900.", False),
        ("It was due on February 9, 2027.", False),
    ],
)
def test_a_record_is_read_as_a_person_reads_it(claim, true):
    evidence = called("list_invoices", {}, INVOICES)
    assert passes(claim, evidence, "Tell me about invoice INV-103.") is true


PAID = {"query": "SELECT count(*) FROM invoices WHERE customer = 'Acme' AND status = 'paid'"}


@pytest.mark.parametrize(
    ("evidence", "question", "claim", "true"),
    [
        (called("sql", PAID, [{"count(*)": 2}]), "", "Acme has paid 2 invoices.", True),
        (called("sql", PAID, [{"count(*)": 2}]), "", "Globex has paid 2.", False),
        (called("invoices", {"customer": "Initech"}, []), "", "Initech has no invoices.", True),
        (
            called("status", {"id": "INV-104"}, "paid"),
            "Is INV-103 paid?",
            "Yes, it is paid.",
            False,
        ),
        (called("status", {"id": "INV-104"}, "paid"), "Is INV-104 paid?", "Yes, it is paid.", True),
        (called("owner", {}, {"owner": "Łucja Wąsik"}), "", "The owner is Łucja Wąsik.", True),
        (called("cancel", {"id": 7}, "Timed out", "error"), "", "The cancellation failed.", True),
    ],
)
def test_a_result_is_read_with_its_call(evidence, question, claim, true):
    assert passes(claim, evidence, question) is true


def test_of_a_huge_line_of_json_one_record_is_quoted():
    rows = [{"depot": f"D{n}", "vans": n % 90, "note": "open all week " * 4} for n in range(2200)]
    [sentence] = check("Depot D1831 has 31 vans.", called("depots", {}, rows))
    assert [json.loads(citation.quote) for citation in sentence.citations][:1] == [rows[1831]]
