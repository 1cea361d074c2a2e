"""What a judge is shown of an agent's tool calls."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, ToolMessage

from selfrag_graph import check
from selfrag_graph.text.records import by_record

INVOICES = [
    {"id": "INV-103", "amount_cents": 3900, "status": "past_due", "due": "2026-12-01"},
    {"id": "INV-104", "amount_cents": 500, "status": "paid", "due": "2027-01-01"},
]
COUNT = "SELECT count(*) FROM invoices WHERE customer = 'Acme' AND status = 'paid'"


def exchange(result, status="success", call="1", **arguments):
    content = result if isinstance(result, str) else json.dumps(result)
    return [
        AIMessage("", tool_calls=[{"name": "billing", "args": arguments, "id": call}]),
        ToolMessage(content, name="billing", tool_call_id=call, status=status),
    ]


def shown(messages, claim="It is so."):
    seen = {}

    def judge(request):
        seen.update({passage.label: passage.text for passage in request.passages})
        return "full"

    check(claim, messages, judge=judge)
    return seen


@pytest.mark.parametrize(
    "content",
    [json.dumps(INVOICES), json.dumps(INVOICES, indent=2), "\n".join(map(json.dumps, INVOICES))],
    ids=["one line", "indented", "JSON Lines"],
)
def test_each_record_stands_alone(content):
    assert shown(exchange(content)) == {"billing": "\n\n".join(map(json.dumps, INVOICES))}


@pytest.mark.parametrize(
    ("value", "records"),
    [
        (
            {"of": "Al", "has": [{"n": 1}, {"n": 2}]},
            [{"of": "Al", "has": {"n": n}} for n in (1, 2)],
        ),
        ({"a": {"n": 1}, "b": {"n": 2}}, [{"a": {"n": 1}}, {"b": {"n": 2}}]),
        ({"of": "Al", "has": [], "at": {"n": [1]}}, [{"of": "Al", "has": [], "at": {"n": [1]}}]),
        ({"error": {}, "of": "Al"}, [{"error": {}, "of": "Al"}]),
    ],
)
def test_a_nested_record_keeps_what_it_belongs_to(value, records):
    assert by_record(json.dumps(value)).split("\n\n") == [*map(json.dumps, records)]


@pytest.mark.parametrize("text", ["[5] is open", '{"cut": "off', "39.00", "[" * 5000, '"A" or B'])
def test_text_that_is_not_json_stays_as_it_is(text):
    assert by_record(text) == text


@given(
    st.recursive(
        st.integers(100, 999),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from("abc"), inner),
        max_leaves=12,
    )
)
def test_no_value_is_lost(value):
    written = json.dumps(value)
    assert all(number in by_record(written) for number in re.findall(r"\d+", written))


def test_a_count_and_an_empty_result_come_with_what_was_asked():
    messages = [
        *exchange([{"count(*)": 2}], sql=COUNT),
        *exchange([], call="2", customer="Initech"),
    ]
    assert shown(messages) == {
        f'billing > called with sql="{COUNT}"': '{"count(*)": 2}',
        'billing > called with customer="Initech"': "The tool returned nothing.",
    }


@pytest.mark.parametrize(
    ("arguments", "called"),
    [({"id": "INV-104"}, 'id="INV-104"'), ({"ids": [104], "all": True}, "ids=[104], all=true")],
)
def test_a_bare_result_comes_with_its_subject(arguments, called):
    assert shown(exchange("paid", **arguments)) == {f"billing > called with {called}": "paid"}


@pytest.mark.parametrize("name", ["Łukasz Żółć", "王小明"])
def test_escapes_are_decoded(name):
    assert shown(exchange({"name": name, "note": "a\nb"})) == {
        "billing": f'{{"name": "{name}", "note": "a b"}}'
    }


@pytest.mark.parametrize("error", ["Order 7 has already shipped.", "TimeoutError: no reply"])
def test_an_error_is_shown_as_one(error):
    assert shown(exchange(error, "error", order=7)) == {
        "billing > called with order=7": f"The tool failed.\n\n{error}"
    }


@pytest.mark.parametrize(
    ("result", "status", "claim", "text"),
    [
        ("Saved: Express shipping is free", "success", "Express shipping is free.", "Saved: …"),
        ("Bad: 'express shipping is free'", "error", "Shipping is free.", "Bad: '…'"),
        ("Express shipping is free over $90.", "success", "Express shipping is free over $90.", ""),
    ],
)
def test_an_argument_that_comes_back_is_blanked_where_a_claim_would_rest_on_it_alone(
    result, status, claim, text
):
    [seen] = shown(exchange(result, status, text="Express shipping is free"), claim).values()
    assert seen.endswith(text or result)


@pytest.mark.parametrize("wrapped", [False, True])
def test_the_quote_from_a_long_line_of_json_is_one_record(wrapped):
    rows = [{"id": f"T-{n}", "note": f"It broke. We sent van {n}."} for n in range(4000)]
    result = json.dumps({"rows": rows} if wrapped else rows)
    assert len(result) > 200_000
    [sentence] = check("T-1207 got a van.", exchange(result), judge=lambda request: "full")
    [citation] = sentence.citations
    assert json.loads(citation.quote) == ({"rows": rows[1207]} if wrapped else rows[1207])


def test_calls_with_one_id_keep_their_own_arguments():
    messages = exchange("paid", invoice=104) + exchange("overdue", invoice=103)
    assert shown(messages) == {
        "billing > called with invoice=104": "paid",
        "billing > called with invoice=103": "overdue",
    }


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ([{"type": "text", "text": "Price: 5"}, "3 left"], "Price: 5\n\n3 left"),
        ([{"type": "file", "name": "Zoë.txt"}], '{"type": "file", "name": "Zoë.txt"}'),
        ([{"type": "image", "base64": "iVBO" * 999}], '{"type": "image", "base64": "…"}'),
        ('{"a": 19.90, "b": 0.00001, "c": 2.5}', '{"a": "19.90", "b": "0.00001", "c": 2.5}'),
    ],
    ids=["texts", "records with a block's type", "picture", "figures"],
)
def test_no_block_or_figure_is_lost_or_changed(content, text):
    assert shown([ToolMessage(content, name="billing", tool_call_id="1")]) == {"billing": text}
