import pytest
from pydantic import BaseModel

from selfrag_graph import InputError
from selfrag_graph.errors import TooLongError
from selfrag_graph.training.resumable import write_rows


class Item(BaseModel):
    n: int


def run(out, worked, fail_at=None, fault=TimeoutError):
    def work(item):
        if item.n == fail_at:
            raise fault
        worked.append(item.n)
        return [{"version": 1, "n": item.n}] * 2

    items = [Item(n=n) for n in range(3)]
    write_rows(out, items, work, jobs=1, progress=lambda done, total: None)


def test_a_file_cut_at_any_byte_is_completed_without_repeating_whole_items(tmp_path):
    out = tmp_path / "out.jsonl"
    run(out, [])
    whole = out.read_bytes()
    for size in range(len(whole) + 1):
        out.write_bytes(whole[:size])
        run(out, worked := [])
        assert out.read_bytes().strip() == whole.strip()
        assert worked == [0, 1, 2][whole[:size].count(b"}") // 2 :]


def test_what_was_done_before_a_fault_is_kept(tmp_path):
    with pytest.raises(TimeoutError):
        run(tmp_path / "out", worked := [], fail_at=1)
    run(tmp_path / "out", worked)
    assert sorted(worked) == [0, 1, 2]


def test_an_item_too_long_for_its_model_is_left_out_with_a_warning(tmp_path, caplog):
    run(tmp_path / "out", worked := [], fail_at=1, fault=TooLongError("too long"))
    assert (worked, caplog.messages) == ([0, 2], ['left out {"n":1}…: too long'])


@pytest.mark.parametrize("text", ['{"question": "Mine?"}\n', '{"version": 1, "a": 1}', "notes"])
def test_another_file_is_never_written_over(tmp_path, text):
    (tmp_path / "out").write_text(text)
    with pytest.raises(InputError, match="didn't write"):
        run(tmp_path / "out", [])
    assert (tmp_path / "out").read_text() == text
