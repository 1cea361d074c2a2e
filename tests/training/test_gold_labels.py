from random import Random

import pytest

from selfrag_graph import Passage
from selfrag_graph.backends.reflection.tokens import unparse
from selfrag_graph.training.examples import Example
from selfrag_graph.training.gold_labels import examples_from_answer, falsify
from selfrag_graph.training.lines import lines_from

GOLD = Passage(
    text="The shop opened in 1998. It was founded by Ada Reyes. It has 12 staff in Leeds."
)
RIVAL = Passage(text="The cafe was founded by Tom Hale. It seats 40.")


@pytest.mark.parametrize("seed", range(25))
def test_labels_follow_from_where_the_answer_is(seed):
    question = f"Who founded shop {seed}?"
    examples = list(examples_from_answer(question, "Ada Reyes", GOLD, RIVAL, ["1998", "Ada Reyes"]))
    assert {(e.role, e.label) for e in examples} >= {
        ("relevance", "relevant"),
        ("relevance", "irrelevant"),
        ("support", "full"),
        ("utility", "5"),
    }
    for example in examples:
        text = example.passages[0].text
        assert text in GOLD.text or text in RIVAL.text
        if example.role == "relevance":
            assert (example.label == "relevant") == ("Ada Reyes" in text)
        elif example.label in ("full", "5"):
            assert example.draft in text
        elif example.label == "none":
            assert example.draft != "Ada Reyes" or text in RIVAL.text


def test_an_answer_that_is_only_part_of_a_word_gives_nothing():
    assert not list(examples_from_answer("When?", "99", GOLD, None, []))


@pytest.mark.parametrize("sentence", ["It costs $1,200.", "It was founded by Ada Reyes."])
def test_a_swap_changes_one_fact(sentence):
    [untrue] = falsify(sentence, GOLD.text, Random(0))
    assert untrue != sentence and untrue.split()[:2] == sentence.split()[:2]
    assert falsify("It is blue.", GOLD.text, Random(0)) == []


def test_wrong_answers_come_from_a_german_passage_too():
    passage = Passage(text="Der Laden ist klein und alt. Die Räder sind sehr teuer und schwer.")
    examples = examples_from_answer("Wie ist der Laden?", "klein", passage, None, [])
    [wrong] = [example.draft for example in examples if example.label == "1"]
    assert wrong in ("alt", "sehr teuer", "schwer")


def test_only_a_good_drafts_text_is_learned_and_only_by_the_generator():
    def example(role, draft, label):
        return Example(role=role, question="Q", passages=["P"], draft=draft, label=label)

    examples = [example("support", "bad", "none"), example("utility", "bad", 5)]
    examples += [example("utility", "Fine.\n\nbad", 5), example("utility", "good", 5)]

    def learned(drafts):
        return [unparse(n.response[n.given :]) for n in lines_from(examples, drafts=drafts)]

    verdicts = ["[No support / Contradictory]", "[Utility:5]", "[Utility:5]"]
    assert learned(drafts=True) == [*verdicts, "good[Fully supported][Utility:5]"]
    assert learned(drafts=False) == [*verdicts, "[Utility:5]"]
