from itertools import count

import pytest

from selfrag_graph import InputError
from selfrag_graph.backends import ChatBackend
from selfrag_graph.base.passage import Passage
from selfrag_graph.evaluation.writing import QuestionWriter
from selfrag_graph.roles import as_judge, as_writer
from tests.fakes import REFUNDS

PASSAGE = Passage(id="refunds.md", text=REFUNDS)
GOOD = "QUESTION: When do I get my money back?\nANSWER: 5 days"


def writer_of(reply, relevance="irrelevant", utility=5, answer="Refunds take 5 days."):
    return QuestionWriter(
        as_writer("writer", reply if callable(reply) else lambda request: reply),
        as_writer("writer", lambda request: answer),
        as_judge("relevance", relevance if callable(relevance) else lambda request: relevance),
        as_judge("utility", lambda request: utility),
        lambda question: [Passage(text="Refunds are never taxed.")],
        "scripted",
    )


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (GOOD, "5 days"),
        ('**Question:** "When do I get my money back?"\n**Answer:** 5 days.', "5 days"),
        (GOOD.replace("5 days", "In a week"), "Refunds take 5 days"),
        ("Sure: When do I get my money back?", "Refunds take 5 days"),
    ],
)
def test_a_row_has_its_answer_and_source_and_says_who_wrote_it(reply, answer):
    [row] = writer_of(reply).write([PASSAGE], 1, 0)
    assert (row["question"], row["answers"]) == ("When do I get my money back?", [answer])
    assert (row["gold"], row["quote"]) == (["refunds.md"], "Refunds take 5 days.")
    assert (row["model_written"], row["written_by"]) == (True, "scripted")


def taxed(request):
    return "relevant" if "taxed" in request.passages[0].text else "irrelevant"


@pytest.mark.parametrize(
    ("check", "reply", "unanswered", "judges"),
    [
        ("no question written", "Hello!", 0, {}),
        ("unclear without the passage", "What does the passage say of refunds?", 0, {}),
        ("copied from the passage", "Returns are open for 30 days, refunds take what?", 0, {}),
        ("answer not in the passage", GOOD.replace("5", "6"), 0, {"answer": "A week."}),
        ("gives its answer away", "QUESTION: Is it 5 days?\nANSWER: 5 days", 0, {}),
        ("answer doesn't fit the question", GOOD, 0, {"utility": 1}),
        ("off topic", "Who won the match?", 1, {}),
        ("may be answered after all", "Are refunds taxed?", 1, {"relevance": taxed}),
    ],
)
def test_a_question_that_fails_a_check_is_dropped(check, reply, unanswered, judges):
    writer = writer_of(reply, **judges)
    assert (list(writer.write([PASSAGE], 1, unanswered)), writer.dropped) == ([], {check: 4})


def test_a_question_is_kept_once():
    writer = writer_of(GOOD)
    assert (len(list(writer.write([PASSAGE], 2, 0))), writer.dropped) == (1, {"asked already": 4})


def test_the_share_without_an_answer_holds_though_some_are_dropped():
    numbers = count(10)

    def reply(request):
        n = next(numbers)
        return f"QUESTION: When is refund {n} due?\nANSWER: 5 days" if n % 3 else "Hm."

    rows = list(writer_of(reply).write([PASSAGE], 12, 0.25))
    assert (len(rows), sum(row["answers"] == [] for row in rows)) == (12, 3)


def test_documents_with_nothing_to_ask_about_are_an_error():
    with pytest.raises(InputError, match="no passage that is long enough"):
        list(writer_of(GOOD).write([Passage(text="Contents")], 1, 0))


def test_a_chat_model_gets_the_testers_prompt_and_no_other(provider):
    provider.script["tester"] = GOOD
    writer = writer_of(GOOD)
    writer.writer = ChatBackend(provider.model()).writer("writer")
    assert len([*writer.write([PASSAGE], 1, 0)]) == 1
    assert [(role, len(body["messages"])) for role, body in provider.requests] == [("tester", 1)]
