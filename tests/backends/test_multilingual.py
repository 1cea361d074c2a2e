import pytest

from selfrag_graph import InputError, build_graph, check
from tests.fakes import documents

pytestmark = pytest.mark.models

GERMAN = "Der Versand kostet 8 Euro. Eine Erstattung dauert fünf Werktage."


@pytest.mark.parametrize(
    ("text", "question", "answer"),
    [
        (GERMAN, "Wie lange dauert eine Erstattung?", "Eine Erstattung dauert fünf Werktage."),
        (
            "Доставка стоит 8 евро. Возврат денег занимает пять дней.",
            "Сколько стоит доставка?",
            "Доставка стоит 8 евро.",
        ),
        ("运费是八欧元。退款需要五个工作日。", "退款需要多长时间？", "退款需要五个工作日。"),
        pytest.param(
            "Das Lager liegt am Fluss. " * 90 + GERMAN,
            "Wie lange dauert eine Erstattung?",
            "Eine Erstattung dauert fünf Werktage.",
            id="a long passage",
        ),
        (GERMAN, "Wer hat das Logo entworfen?", None),
    ],
)
def test_it_quotes_the_sentence_that_answers_or_abstains(text, question, answer, caplog):
    result = build_graph(lambda q, f: documents(text), "multilingual").invoke(
        {"question": question}
    )
    assert (result["answer"] if result["status"] == "supported" else None) == answer
    assert not caplog.messages


RUSSIAN = "Возврат денег занимает пять дней. Экспресс-доставка стоит 25 евро."
JAPANESE = "返金には五日かかります。速達の料金は二千円です。"
POLISH = "Zwrot pieniędzy trwa pięć dni. Przesyłka ekspresowa kosztuje 25 złotych."


@pytest.mark.parametrize(
    ("text", "question"),
    [
        (RUSSIAN, "Сколько стоит экспресс-доставка?"),
        (RUSSIAN, "How much is express delivery?"),
        (JAPANESE, "速達はいくらですか？"),
        (POLISH, "Ile kosztuje przesyłka ekspresowa?"),
        (GERMAN, "Was kostet der Versand?"),
        ("Refunds take 5 days. Express delivery costs $25.", "Сколько стоит экспресс-доставка?"),
    ],
)
def test_the_english_models_decline_another_language_and_say_why(text, question):
    result = build_graph(lambda query, filter: documents(text)).invoke({"question": question})
    assert (result["status"], result["reason"]) == ("abstained", "language")
    assert "--multilingual" in str(result["trace"])


def test_an_english_passage_still_answers_beside_others():
    found = documents(RUSSIAN, "Express delivery costs $25.", JAPANESE)
    result = build_graph(lambda q, f: found).invoke({"question": "How much is express delivery?"})
    assert result["answer"] == "Express delivery costs $25."


@pytest.mark.parametrize(
    ("claim", "evidence"),
    [
        ("Экспресс-доставка стоит пять евро.", RUSSIAN),
        ("速達の料金は五円です。", JAPANESE),
        ("Refunds take 25 days.", RUSSIAN),
    ],
)
def test_the_checker_refuses_another_language_unless_the_sentence_is_a_copy(claim, evidence):
    with pytest.raises(InputError, match="only English"):
        check(claim, [evidence])
    assert {sentence.support for sentence in check(evidence, [evidence])} == {"full"}
