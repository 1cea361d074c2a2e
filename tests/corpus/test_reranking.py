"""The critic reorders what a search finds, where it can read it."""

import pytest
from langchain_core.documents import Document

from selfrag_graph import Corpus
from selfrag_graph.corpus.excerpts import Found
from selfrag_graph.corpus.records import Chunk, Entry, Version
from selfrag_graph.corpus.reranking import DEPTH, reranked
from tests.fakes import WordEmbeddings

GERMAN = "Die Erstattung ist nicht schnell, und das ist auch so gewollt."


def found(*texts, best=0.9):
    entries = (Entry(str(n), str(n), None, "", None, None) for n in range(len(texts)))
    versions = (Version(e, {}, [Chunk(text, 0)]) for e, text in zip(entries, texts, strict=True))
    return [Found(version, 0, best) for version in versions]


def order(query, pool):
    return [int(each.version.entry.id) for each in reranked(query, pool)]


@pytest.fixture
def contrary(monkeypatch):
    """A critic that reverses the search's order."""
    monkeypatch.setattr("selfrag_graph.corpus.reranking._odds", lambda _, texts: range(len(texts)))


@pytest.mark.models
@pytest.mark.parametrize("lead", ["", "The shop sells bells, lights and locks. " * 30])
def test_the_passage_that_answers_rises_from_deep_in_the_pool(lead):
    near = [f"Ask at desk {n} about a refund form for your order." for n in range(9)]
    answer = f"{lead}A refund reaches your card within five days."
    assert order("How long does a refund take?", found(*near, answer)).index(9) < 3


def test_a_critic_that_is_wrong_keeps_the_searchs_best_near_the_top(contrary):
    ranked = order("What is it?", found(*["It is this."] * (DEPTH + 5)))
    assert (ranked[:2], ranked[DEPTH:]) == ([0, DEPTH - 1], list(range(DEPTH, DEPTH + 5)))


@pytest.mark.parametrize(
    ("query", "pool"),
    [
        ("Сколько длится возврат?", found(*["It is this."] * 5)),
        ("Erstattung Dauer", found(*[GERMAN] * 3, "It is this.", "It is that.")),
        ("What is it?", found(*["It is this."] * 5, best=1.0)),
    ],
)
def test_other_languages_and_a_clear_best_are_left_in_order(contrary, query, pool):
    assert order(query, pool) == [0, 1, 2, 3, 4]


def test_a_foreign_passage_among_english_ones_is_not_pushed_down(contrary):
    assert order("What is it?", found(GERMAN, *["It is this."] * 9))[0] == 0


@pytest.mark.parametrize(
    ("model", "rerank", "expected"),
    [("local", None, True), ("local", False, False), ("own", None, False), ("own", True, True)],
)
def test_it_reranks_over_the_local_embedders_or_when_asked(monkeypatch, model, rerank, expected):
    calls = []
    monkeypatch.setattr("selfrag_graph.corpus.embedders._name_of", lambda _: f"{model}:m")
    monkeypatch.setattr(
        "selfrag_graph.corpus.reranking.reranked", lambda q, f: calls.append(q) or f
    )
    (corpus := Corpus(embedder=WordEmbeddings(), rerank=rerank)).add(Document("Owls hoot."))
    corpus.search("owls")
    settings = corpus.as_retriever().search_settings
    assert (bool(calls), bool(settings["rerank"])) == (expected, expected)
    assert settings["embedder"] == f"{model}:m"
