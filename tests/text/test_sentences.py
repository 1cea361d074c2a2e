import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfrag_graph.text.sentences import split_sentences, without

PIECES = [
    "Dr. Lee",
    " went.",
    "\n",
    "\n\n",
    "\r\n",
    "1. ",
    "- ",
    "# ",
    "```",
    "| a |",
    "---",
    "é😀 ",
]
MARKDOWN = st.lists(st.sampled_from(PIECES) | st.text(max_size=6), max_size=25).map("".join)


def sentences(text):
    return [span.text for span in split_sentences(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["Take 2.5 mg, e.g. with food.", "Dr. Lee agrees."],
        ["See example.com/a.html for v1.2.3.", "It costs $4.50!", "Really?"],
        ["A line that is\nwrapped goes on.", "Then 😀 another."],
        ["你好。", "世界！"],
        ["Choose plan A.", "It costs $5."],
        ["J. K. Rowling met John F. Kennedy.", "They talked."],
        ["Stop by 2 p.m. UTC.", "Start at 9 a.m.", "Then rest."],
        ["42."],
        ["**Billing.**", "You pay monthly.", "_Really!_", "*Or yearly.*"],
        ["Am 3. Oktober ist z. B. frei.", "Es kam im 19. Jahrhundert auf.", "Das sind ca. 5 Euro."],
        ["В 1990 г. он жил на ул. Ленина, т. е. в центре.", "А. С. Пушкин писал.", "Да!"],
        ["ذهب د. أحمد إلى السوق، واشترى خبزا.", "هل عاد؟", "نعم."],
        ["他说：“你好。”", "价格是3.5元，很好！", "对吗？"],
        ["Take 2.5 mg, e.g. with food.", "Dr. Lee agrees."] * 700,
    ],
)
def test_sentences_come_back_unchanged(expected):
    assert sentences(" ".join(expected)) == expected


def test_markdown_blocks_are_boundaries():
    text = "# Set up\nSteps:\n1. Open it. Then wait.\n2. Run:\n   ```\n   a. B\n   ```\n\n- Done"
    assert [(span.kind, span.text) for span in split_sentences(text)] == [
        ("heading", "# Set up"),
        ("prose", "Steps:"),
        ("item", "Open it."),
        ("item", "Then wait."),
        ("code", "Run:\n   ```\n   a. B\n   ```"),
        ("item", "Done"),
    ]


@given(MARKDOWN)
def test_no_word_escapes_the_spans(text):
    rest, position = "", 0
    for span in split_sentences(text):
        assert position <= span.lead <= span.start < span.end
        assert text[span.start : span.end] == span.text
        rest, position = rest + text[position : span.lead], span.end
    assert not re.search(r"[^\W_]", rest + text[position:])


def test_cutting_sentences_keeps_the_paragraphs():
    text = "One is here. Two is here.\n\nThree is here.\n\nFour is here. Five is here."
    spans = split_sentences(text)
    assert without(text, spans[1:4]) == "One is here.\n\nFive is here."


def test_a_date_does_not_end_a_short_german_sentence():
    assert len(split_sentences("Resturlaub verfällt am 31. März des Folgejahres.")) == 1


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("lines", "kinds"),
    [
        (["Pair it.", "- 12 -", "It beeps. Then wait."], ["prose"] * 4),
        (["- Red", "- 12 -", "- Blue"], ["item"] * 3),
        (["1. Open it.", "- 12 -", "2. Shut it."], ["item"] * 3),
        (["It takes:", "- 5 - 10 days"], ["prose", "item"]),
    ],
)
def test_a_page_number_between_dashes_begins_no_list_and_ends_none(lines, kinds, end):
    assert [span.kind for span in split_sentences(end.join(lines))] == kinds


def test_a_long_passage_is_not_split_again_for_each_citation():
    text = "Orders leave the warehouse within two days. " * 300
    assert split_sentences(text)[-1] is split_sentences(text)[-1]
