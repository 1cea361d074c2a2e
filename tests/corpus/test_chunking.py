import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfrag_graph.corpus.chunking import MAX_CHARS, MAX_WHOLE_CHARS, chunk, title_in

PIECES = ["A long sentence goes here. " * 30, "x" * 1500, "\n\n", "\n# Head\n", "\n- item", "```"]
PIECES += ["\n\n| a | b |\n| - | - |", "\n| one | two |" * 70, "\n", "\f", "好。" * 400, "> "]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=12).map("".join))
def test_chunks_hold_every_word_at_its_exact_offset(text):
    rest, position = "", 0
    for piece in chunk(text):
        assert position <= piece.start
        assert text[piece.start :].startswith(piece.text)
        assert len(piece.text) <= MAX_CHARS or re.search(r"```|~~~|\|", piece.text)
        assert piece.header.strip() in text[: piece.start].replace("\f", " ")
        rest, position = rest + text[position : piece.start], piece.start + len(piece.text)
    assert not any(map(str.isalnum, rest + text[position:]))


def test_a_long_paragraph_is_cut_evenly_between_sentences():
    chunks = chunk("Take 2.5 mg, e.g. with food. " * 50)
    assert [c.text for c in chunks] == [("Take 2.5 mg, e.g. with food. " * 25).strip()] * 2


def test_front_matter_and_comments_are_not_evidence():
    code = "```\n<!-- kept -->\n```"
    text = f"---\nowner: Ann\n---\n# Guide\nOne.\n<!-- It was 7. -->\nIt is 35.\n{code}"
    chunks = chunk(text)
    assert [c.text for c in chunks] == ["# Guide\nOne.", f"It is 35.\n{code}"]
    assert all(text[c.start :].startswith(c.text) for c in chunks)
    assert title_in(text) == "Guide"


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("2.8.6 / 2026-01-22\n===\nFaster.\n\n2.6.1 / 2015-05-28\n===\nSafer.", None),
        ("# [Unreleased]\nFaster.\n# v2.0\nSafer.\n# v1.0\nNew.", None),
        ("# 1. Refunds\nSlow.\n# 2. Shipping\nFast.", None),
        ("## Refunds\nSlow.\n## Shipping\nFast.", None),
        ("## Guide\n### Refunds\nSlow.\n### Shipping\nFast.", "Guide"),
        ("# Guide\n# 1. Refunds\nSlow.\n# 2. Shipping\nFast.", "Guide"),
        ("# Model 3\n# Controls\nFew.\n# Care\nNone.", "Model 3"),
        ("# Version 2\n```\n# step 1\n```", "Version 2"),
    ],
)
def test_the_first_of_a_series_of_headings_is_no_title(text, title):
    assert title_in(text) == title


def test_a_chunk_knows_the_headings_above_it():
    text = "# Guide\n\n## Plans\n\n### A\nCheap.\n### B\nDear.\n\nLeave\n-----\nLong."
    assert [c.section for c in chunk(text, "Guide")] == ["Plans > A", "Plans > B", "Leave"]


def test_a_code_block_stays_whole_unless_it_is_enormous():
    def block(lines):
        return "Run this:\n\n```\n" + "# a. B\n\nprint(1)\n" * lines + "```"

    assert [c.text for c in chunk(f"First.\n\n{block(300)}\n\nLast.")] == [
        *["First.", block(300), "Last."]
    ]
    assert max(len(c.text) for c in chunk(block(3000))) <= MAX_WHOLE_CHARS


def test_a_long_table_is_cut_between_rows_and_each_part_has_the_header():
    header, rows = "| City | Fee |\n| --- | --- |\n", [f"| Town {n} | ${n} |" for n in range(300)]
    parts = [c.header + c.text for c in chunk(header + "\n".join(rows))]
    assert len(parts) > 3
    assert all(part.startswith(header) for part in parts)
    assert [row for part in parts for row in part.splitlines()[2:]] == rows


def test_text_without_spaces_is_cut_all_the_same():
    for text in ("x" * 30_000, "价格很好。" * 6000):
        assert "".join(c.text for c in chunk(text)) == text


def test_a_cjk_character_counts_as_four_except_in_a_stray_name():
    for sentence in ("价格很好。", "ねだんだ。", "好好好好好"):
        assert [len(c.text) for c in chunk(sentence * 280)] == [350] * 4
    assert len(chunk("Tokyo is 東京. " + "It is large. " * 106 + "Go there.")) == 1


@pytest.mark.parametrize(
    "entry", ["Q: Is {n} free?\nA: {answer}\n", "**Is {n} free?**\n\n{answer}\n\n"]
)
def test_no_chunk_parts_a_question_from_its_answer(entry):
    entries = [entry.format(n=n, answer="It is not. " * (n % 7 + 1) + "Pay.") for n in range(90)]
    chunks = chunk("".join(entries))
    assert len(chunks) > 3
    assert all(any(each.strip() in part.text for part in chunks) for each in entries)


@pytest.mark.parametrize("opening", ["You must never:", "**Criteria:**"])
def test_no_chunk_ends_with_the_line_that_opens_a_list(opening):
    prose, items = "We are a shop. " * 55, "- Leave the van open at night.\n" * 28
    first, second = chunk(f"{prose}\n\n{opening}\n\n{items}")
    assert (first.text, second.text) == (prose.strip(), f"{opening}\n\n{items.strip()}")


@pytest.mark.parametrize("picture", ["![plan]({})", '<img src="{}">', "[image1]: <{}>"])
def test_a_picture_in_base64_is_in_no_chunk(picture):
    text = f"Before.\n\n{picture.format('data:image/png;base64,' + 'QUJD+/' * 900)}\n\nAfter."
    chunks = chunk(text)
    assert ["Before." in chunks[0].text, "After." in chunks[-1].text] == [True, True]
    assert not any("QUJD" in part.text for part in chunks)
    assert all(text[part.start :].startswith(part.text) for part in chunks)


def test_a_heading_loses_its_markup():
    assert chunk('# Fees \\(EU\\)<a name="fees"></a>\n\nTen.')[0].section == "Fees (EU)"


@pytest.mark.parametrize(
    "header",
    [
        "| City | 2024 | 2024 |\n|---|---|---|\n| City | Q1 | Q2 |\n",
        "| | Fee | |\n|---|---|---|\n| City | Small | Large |\n",
        "| City | Fee | |\n|---|---|---|\n| | 2023 | 2024 |\n",
        "| City | Fee | Weight |\n|---|---|---|\n| | USD | kg |\n",
        "| Where | Fee | Weight |\n|---|---|---|\n| **City** | **USD** | **kg** |\n",
        "| | Fee | |\n| City | Small | Large |\n|---|---|---|\n",
        "| | Fee | |\n|---|---|---|\n| | 2024 | 2024 |\n| City | Q1 | Q2 |\n",
    ],
)
def test_each_part_of_a_table_has_every_row_of_its_header(header):
    rows = [f"| Town {n} | ${n} | {n} |" for n in range(200)]
    parts = [c.header + c.text for c in chunk(header + "\n".join(rows))]
    assert len(parts) > 2
    assert [row for part in parts for row in part.removeprefix(header).split("\n")] == rows
    assert all(part.startswith(header) for part in parts)


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("| City | Fee | Days |", "| Leeds | free | none |"),
        ("| City | Fee | |", "| Leeds | $7 | 2 |"),
        ("| City | Fee | |", "| Leeds | n/a | n/a |"),
        ("| Place | Place | Days |", "| Leeds | North | 2 |"),
        ("| City | Fee | Days |", "| | $7 | 2 |"),
        ("| | | |", "| Leeds | free | n/a |"),
    ],
)
def test_a_row_of_data_is_never_repeated(header, first):
    rows = [header, "|---|---|---|", first, *(f"| Town {n} | ${n} | {n} |" for n in range(200))]
    assert not any(first in c.header for c in chunk("\n".join(rows)))


@pytest.mark.parametrize("gap", ["", "\n", "\n\n    "])
@pytest.mark.parametrize(
    "header",
    [
        "<thead><tr><td>City</td><td>Fee</td></tr><tr><td></td><td>USD</td></tr></thead><tbody>",
        '<tr><th rowspan="2">City</th><th>Fee</th></tr><tr><th>USD</th></tr>',
        "<TR><TD rowspan=2>City<TD>Fee<TR><TD>USD",
    ],
)
def test_each_part_of_an_html_table_has_whole_rows_and_the_header(header, gap):
    rows = [f"<tr>{gap}<td>Town {n}. Far.</td><td>{n}</td></tr>" for n in range(200)]
    text = f"# Fees\n\nSee below.\n\n<table>{header}{gap.join(rows)}</table>\n\nThat is all."
    chunks = chunk(text)
    assert all(text[c.start :].startswith(c.text) and len(c.text) <= MAX_CHARS for c in chunks)
    assert [row for c in chunks for row in rows if row in c.text] == rows
    for c in chunks[1:]:
        assert re.sub(r"<.*?>|\s", "", c.header) == "CityFeeUSD" or "Town" not in c.text


def test_a_table_in_code_is_no_table():
    code = "```html\n<table><tr><th>City</th></tr>\n" + "<tr><td>Leeds</td></tr>\n" * 99
    assert [c.header for c in chunk(code + "</table>\n```")] == [""]
