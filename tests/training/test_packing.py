import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from selfrag_graph.training.lines import EncodedLine
from selfrag_graph.training.packing import pack
from selfrag_graph.training.trainer import logits_at_targets, supports_tree_attention
from tests.tiny import SMOL, save_tiny

LINES = st.lists(st.tuples(st.integers(3, 5), st.booleans()), min_size=1, max_size=7).map(
    lambda pairs: EncodedLine(
        (1, *(id for id, _ in pairs), 2), (False, *(b for _, b in pairs), True)
    )
)


def path_to(row, place):
    return () if place < 0 else (*path_to(row, row.parents[place]), row.ids[place])


@given(
    groups=st.lists(st.lists(LINES, min_size=1, max_size=5), max_size=4), width=st.integers(0, 20)
)
def test_rows_teach_exactly_what_the_lines_do(groups, width):
    rows = pack(groups, width)
    taught = {(*path_to(row, place), token) for row in rows for place, token in row.targets}
    lines = [line for lines in groups for line in lines]
    assert taught == {
        n.ids[: i + 1] for n in lines for i, learned in enumerate(n.learned) if learned
    }
    assert all(len(row.ids) <= max(2 * width, 8) for row in rows)


def test_what_lines_share_is_read_once():
    lines = [EncodedLine((*range(50), id, 2), (False,) * 51 + (True,)) for id in (60, 61, 62)]
    assert [len(row.ids) for row in pack([lines], 100)] == [53]


@pytest.mark.models
@pytest.mark.parametrize(
    ("config", "packs"),
    [
        (transformers.LlamaConfig, True),
        (transformers.GPT2Config, True),
        (transformers.BloomConfig, False),
    ],
)
def test_a_row_gives_the_logits_of_its_separate_lines(config, packs, tmp_path):
    folder = save_tiny(tmp_path, transformers.AutoTokenizer.from_pretrained(SMOL), config)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    assert supports_tree_attention(model) == packs
    lines = [(1, 5, 6, 7, 2), (1, 5, 6, 8, 9, 2), (1, 5, 4, 2)]
    encoded = [EncodedLine(ids, (False,) + (True,) * (len(ids) - 1)) for ids in lines]
    for row in pack([encoded, encoded[:1]], 100 * packs):
        for logits, (place, _) in zip(logits_at_targets(model, row), row.targets, strict=True):
            plain = model(torch.tensor([path_to(row, place)])).logits[0, -1]
            assert torch.allclose(logits, plain, atol=1e-4)
