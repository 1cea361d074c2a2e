"""The paper's format, with its real tokenizer and training lines."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from selfrag_graph.backends.reflection.codec import Codec
from selfrag_graph.backends.reflection.tokens import Token, parse, prompt, unparse
from selfrag_graph.training.lines import TrainingLine, read_lines

FRAGMENTS = [token.value for token in Token] + ["[Rel", "evant]", "</s>", "<s>", "{x}", " a", "\n"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=8).map("".join)


@pytest.fixture(scope="module")
def codec(paper_tokenizer):
    return Codec(paper_tokenizer, "paper")


@pytest.fixture(scope="module")
def paper_lines(shared):
    path = shared / "data/paper/training_lines.jsonl"
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    assert len(rows) == 50
    return list(zip(rows, read_lines(path, drafts=True), strict=True))


def test_tokens_have_the_published_ids(codec):
    assert list(codec.ids.values()) == list(range(32000, 32015))


def test_the_papers_lines_are_written_back_as_they_were(paper_lines):
    assert [unparse(line.response) for _, line in paper_lines] == [
        row["output"] for row, _ in paper_lines
    ]


def test_spliced_ids_equal_those_of_the_whole_string(paper_lines, codec, paper_tokenizer):
    # Text that opens a response is encoded after the prompt, as the model would write it.
    for row, line in paper_lines:
        whole = paper_tokenizer(prompt(row["instruction"]) + row["output"] + "</s>").input_ids
        assert list(line.encode(codec).ids) == whole
        assert whole[0] == paper_tokenizer.bos_token_id


def test_the_mask_covers_exactly_the_prompt_and_the_passages(paper_lines, codec, paper_tokenizer):
    for row, line in paper_lines:
        asked = prompt(row["instruction"])
        text = asked + row["output"] + "</s>"
        hidden = [(0, len(asked))]
        hidden += [m.span(1) for m in re.finditer("<paragraph>(.*?)</paragraph>", text, re.DOTALL)]
        offsets = paper_tokenizer(text, return_offsets_mapping=True).offset_mapping
        expected = [not any(a <= start < b for a, b in hidden) for start, _ in offsets]
        assert list(line.encode(codec).learned) == expected


def test_segments_are_joined_with_their_line_breaks(codec):
    pieces = ["1. Open it.", Token.FULL, "\n2. Shut it.", Token.NO_RETRIEVAL, "Done."]
    ids = [id for ids, _ in codec.response(pieces) for id in ids]
    assert codec.text(ids) == "1. Open it.\n2. Shut it. Done."


def test_a_lines_input_is_part_of_its_prompt():
    assert prompt("Sum.", "1, 2") == "### Instruction:\nSum.\n\n### Input:\n1, 2\n\n### Response:\n"


@given(text=TEXTS)
def test_any_response_is_written_back_as_it_was(text):
    assert unparse(parse(text)) == text


@given(text=TEXTS)
def test_text_never_becomes_a_token(codec, text):
    assert not any(isinstance(piece, Token) for piece in parse(unparse([text])))
    ids = TrainingLine(text, [text], ends=False).encode(codec).ids
    assert not {*codec.ids.values(), codec.end, ids[0]} & {*ids[1:]}
