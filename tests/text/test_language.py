import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfrag_graph import Corpus
from selfrag_graph.corpus.bert import MULTILINGUAL_EMBEDDER, BertEmbeddings
from selfrag_graph.models.onnx import OnnxEmbeddings
from selfrag_graph.text.language import is_english, language_of
from selfrag_graph.text.words import coverage, terms
from tests.fakes import REFUNDS, WordEmbeddings, documents

# A query, a text that has its words in another form, and a text that doesn't.
INFLECTED = [
    ("Lieferung", "Die Lieferungen sind in der Regel pünktlich.", "Das ist nicht der Preis."),
    ("Какая доставка?", "Стоимость доставки невысока.", "Какая сегодня погода?"),
    ("ما هو كتاب؟", "قرأت الكتاب أمس.", "ما هو السعر؟"),
    ("退款", "我们的退款需要5个工作日。", "我们的仓库在中午发货。"),
    ("退款", "This is what the notice on the door of the shop says: 我们的退款很快。", "Nothing."),
]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Who is the editor of Der Spiegel and Die Zeit?", "en"),
        ("Rabat (الرباط) is the capital of Morocco.", "en"),
        ("man dies in war", None),
        ("Wie lange ist die Frist?", "de"),
        ("Сколько стоит iPhone?", "ru"),
        ("ما هو السعر؟", "ar"),
        ("iPhone 多少钱", "zh"),
        ("Quel est le prix pour une nuit ?", "other"),
        ("Πόσο κοστίζει;", "other"),
        ("42", None),
    ],
)
def test_a_texts_language_is_told(text, language):
    assert language_of(text) == language


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("It is 王小明.", True),
        ("Who was Достоевский?", True),
        ("The order is for Łukasz Żółć, of Świętochłowice.", True),
        ("crème brûlée recipe", True),
        ("Сколько стоит The Witcher?", False),
        ("速達はいくらですか？", False),
        ("İade işlemi beş iş günü sürer.", False),
        ("Zwrot pieniędzy to pięć dni, a przesyłka do domu dwa.", False),
    ],
)
def test_a_foreign_name_leaves_a_text_english(text, english):
    assert is_english(text) is english


@pytest.mark.parametrize(("query", "match", "other"), INFLECTED)
def test_words_match_in_another_form(query, match, other):
    assert (coverage(query, match), coverage(query, other)) == (1, 0)
    corpus = Corpus(embedder=WordEmbeddings(size=1))
    corpus.add(documents(other, "Filler.", match))
    first, second, _ = corpus.search(query)
    assert first.page_content == match
    assert second.metadata["selfrag_chunk"]["score"] <= 0.5  # only one ranking has it


def test_english_keeps_words_that_are_function_words_in_german():
    assert terms("The man will die in the war.") == {"man", "die", "war"}


def test_any_query_can_be_searched_for():
    corpus = Corpus(embedder=WordEmbeddings())
    corpus.add(documents(REFUNDS))

    @given(st.text(min_size=1).filter(str.strip))
    def search(query):
        assert len(corpus.search(query)) == 1

    search()


def test_the_english_embedder_warns_once_of_other_text(caplog, monkeypatch):
    monkeypatch.setattr(OnnxEmbeddings, "embed_query", lambda _, text: [1.0, len(text)])
    corpus = Corpus()
    corpus.add(documents(REFUNDS))
    assert not caplog.text
    corpus.add(documents("Стоимость доставки невысока."))
    corpus.search("Какая доставка?")
    assert caplog.text.count("knows only English") == 1


@pytest.mark.models
def test_the_multilingual_embedder_agrees_with_transformers():
    from transformers import AutoModel, AutoTokenizer

    text = " ".join(match for _, match, _ in INFLECTED)
    inputs = AutoTokenizer.from_pretrained(MULTILINGUAL_EMBEDDER)(text, return_tensors="pt")
    states = AutoModel.from_pretrained(MULTILINGUAL_EMBEDDER)(**inputs).last_hidden_state
    mean = states[0].mean(0).detach().numpy()
    assert BertEmbeddings().embed_query(text) @ mean / np.linalg.norm(mean) > 0.9999


@pytest.mark.models
def test_one_option_finds_meaning_across_languages(selfrag, handbook_path, tmp_path):
    selfrag("index", handbook_path, "--store", tmp_path, "--multilingual")
    for source in (["--store", tmp_path], ["--docs", handbook_path, "--multilingual"]):
        _, out, err = selfrag("search", "Сколько дней отпуска у сотрудников?", *source, "-k", 1)
        assert ("staff.md" in out, err) == (True, "")
