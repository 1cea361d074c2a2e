"""Whole graphs on real local models."""

import asyncio
from pathlib import Path

import pytest

from selfrag_graph import Answer, ModelError, Policy, Request, build_graph, build_plain_graph
from selfrag_graph.backends import backend_from
from tests.fakes import QUESTION, REFUNDS, entry_of

pytestmark = pytest.mark.models

SMALL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


def ask(retriever, question, **options):
    return Answer.model_validate(build_graph(retriever, **options).invoke({"question": question}))


def quote(question, text):
    request = Request(question=question, passages=[text])
    return backend_from("local").writer("writer").invoke(request).text


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("How long do refunds take?", "5 business days"),
        ("how much is express shipping", "$25"),
        ("How many vacation days do employees get?", "25 days"),
        ("Are gift cards refundable?", "not refundable"),
        ("How do I return an item?", "\n3. Pack the item in its original box.\n4. Hand"),
    ],
)
def test_the_handbook_answers_with_exact_quotes(handbook, question, words):
    answer = ask(handbook.as_retriever(), question)
    assert (answer.status, words in answer.answer) == ("supported", True)
    for sentence in answer.sentences:
        [cited] = sentence.citations
        assert Path(cited.source).read_text()[cited.start : cited.end] == cited.quote


@pytest.mark.parametrize(
    ("text", "known", "unknown"),
    [
        ("Plan A costs $10 a month. Plan B costs $20 a month.", "plan B", "plan C"),
        ("Plan A costs $10 a month. Plan B costs $20 a month.", "plan a", "plan c"),
        ("The Basic plan costs $9. The Pro plan costs $19.", "the Pro plan", "the Team plan"),
        ("The Basic plan costs $9. The Pro plan costs $19.", "the pro plan", "the team plan"),
    ],
)
def test_a_question_about_a_plan_that_is_not_listed_is_declined(text, known, unknown):
    for form in ("How much does {} cost?", "What is the price of {}?"):
        assert ask(lambda q, f: [text], form.format(known)).status == "supported"
        assert ask(lambda q, f: [text], form.format(unknown)).status == "abstained"


def test_off_topic_requests_can_be_declined(handbook):
    for question in ("Write a poem about the sea", "Who won the 1998 World Cup?"):
        answer = ask(handbook.as_retriever(), question, policy=Policy(gate="on_topic"))
        assert answer.reason == "out_of_scope"


def test_small_talk_invents_no_biography(handbook):
    answer = ask(handbook.as_retriever(), "Which city were you born in?")
    assert (answer.status, "AI" in answer.answer) == ("direct", True)


def test_local_roles_run_async_and_in_batches(handbook):
    graph = build_graph(handbook.as_retriever())
    results = [asyncio.run(graph.ainvoke(QUESTION)), *graph.batch([QUESTION] * 3)]
    assert all("5 business days" in result["answer"] for result in results)


def test_a_table_row_is_quoted_with_its_header():
    table = "| City | Fee |\n|---|---|\n| Lyon | $5 |\n| Leeds | $7 |"
    assert (
        ask(lambda q, f: [table], "What is the fee in Leeds?").answer
        == "| City | Fee |\n|---|---|\n| Leeds | $7 |"
    )


def test_twelve_steps_come_back_whole_and_a_procedures_second_half_says_that_it_is_one():
    parts = ["cover", "lid", "tray", "fan", "hose", "pump", "seal", "valve", "grid", "cap", "pin"]
    steps = [
        f"{n}. Take out the {part} with both hands, rinse it in warm water and let it dry."
        for n, part in enumerate([*parts, "bowl"], 1)
    ]
    question, whole = "How do I clean the dryer?", "To clean the dryer:\n\n" + "\n".join(steps)
    result = ask(lambda query, filter: [whole], question)
    assert (result.status, result.answer) == ("supported", whole)
    half = {"title": "Cleaning the dryer", "text": "\n".join(steps[6:])}
    writer = backend_from("local").writer("writer")
    assert writer.invoke(Request(question=question, passages=[half])).incomplete


@pytest.mark.parametrize("question", ["What is the link to the expense form?", "expense form url"])
def test_asked_for_a_link_it_gives_the_address(question):
    text = "Claim expenses on [the expense form](https://hr.example/f?id=7). Lunch is at noon."
    assert "https://hr.example/f?id=7" in ask(lambda query, filter: [text], question).answer


def test_a_paragraph_that_opens_in_bold_type_is_quoted_and_passes():
    rule = "Services are billed monthly in advance, and part of a month is not refunded."
    text = f"**Payment Based on Plan.**\n{rule}"
    answer = ask(lambda query, filter: [text], "Do I get a refund for part of a month?")
    assert (answer.status, answer.sentences[-1].citations[0].quote) == ("supported", rule)


def test_asked_for_what_a_lists_heading_names_it_gives_every_item():
    rules = ["Commands are in a fixed font.", "Dates are in full.", "No trademark signs are used."]
    text = "\n".join(f"- {rule}" for rule in rules)
    said = quote(
        "What are the typographical conventions?", f"# Typographical conventions\n\n{text}"
    )
    assert said == text


def test_a_question_that_only_mentions_a_song_is_answered():
    text = "The player supports these song formats: MP3, FLAC and Ogg."
    assert ask(lambda q, f: [text], "Give me a list of song formats it supports").answer == text


def test_a_struck_out_fee_is_no_answer():
    assert quote("What is the fee?", "The fee is ~~$40~~ $30.").split()[-2:] == ["is", "$30."]


def test_a_very_long_sentence_is_cut_and_says_so():
    filler = "after many long and weary days of talks among the lords of the northern hills, "
    text = quote("When was the treaty signed?", f"{filler * 10}the treaty was signed in 1648.")
    assert text.startswith("… ")
    assert text.endswith("signed in 1648.")
    assert len(text.split()) <= 120


@pytest.mark.parametrize(("spec", "filler"), [(SMALL, 1), ("local:google/flan-t5-base", 300)])
def test_a_named_model_writes_within_its_context(spec, filler):
    passages = [REFUNDS, "Bikes are blue. " * filler]
    result = build_plain_graph(lambda q, f: passages, spec).invoke(QUESTION)
    [draft] = entry_of(result, "draft")["drafts"]
    assert "5 days" in result["answer"]
    assert draft["logprob"] < 0
    assert ("note" in draft) == (filler > 1)


def test_a_named_model_judges_by_its_labels_probabilities():
    request = Request(question="How long?", passages=[REFUNDS], draft="Refunds take 5 days.")
    verdict = backend_from(SMALL).judge("support").invoke(request)
    assert (verdict.source, verdict.cost.output_tokens) == ("tokens", 1)
    assert sum(verdict.probabilities.values()) == pytest.approx(1)


def test_a_model_that_cannot_load_is_named(tmp_path):
    with pytest.raises(ModelError, match="can't load the model"):
        ask(lambda q, f: [REFUNDS], "Why?", backend=f"local:{tmp_path}")
