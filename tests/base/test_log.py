import json

import pytest

from selfrag_graph import InputError
from selfrag_graph.base.log import Log


def log_at(path):
    return Log(path, "a note", lambda row, where: row.get("note"))


def note(text, **fields):
    return {"version": 1, "note": text, **fields}


def test_a_cut_at_any_byte_costs_only_the_unfinished_rows_and_leaves_valid_json(tmp_path):
    path = tmp_path / "notes.jsonl"
    log_at(path).append(note("kept"))
    start = path.stat().st_size
    log_at(path).append(note("Zoë 😀 {}", more=1), note("\ud83d", more=0))
    whole = path.read_bytes()
    for size in range(start, len(whole) + 1):
        path.write_bytes(whole[:size])
        log_at(path).append(note("next"))
        both = ["Zoë 😀 {}", "\ud83d"] if size >= len(whole) - 1 else []
        stored = [json.loads(line)["note"] for line in path.read_bytes().splitlines()]
        assert log_at(path).rows() == stored == ["kept", *both, "next"]


def test_a_log_sees_what_another_adds_and_what_an_editor_changes(tmp_path):
    one, other = log_at(path := tmp_path / "notes.jsonl"), log_at(path)
    one.append(note("a"))
    other.append(note("b"))
    assert one.rows() == ["a", "b"]
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b'"a"', b'"A"').strip())
    one.append(note("c"))
    assert other.rows() == ["A", "b", "c"]


def test_a_torn_row_in_the_middle_is_passed_over(tmp_path):
    (path := tmp_path / "notes.jsonl").write_text('{"version": 1, "no\n' + json.dumps(note("a")))
    assert log_at(path).rows() == ["a"]


def test_a_second_run_that_will_not_wait_is_refused(tmp_path):
    one, other = log_at(tmp_path / "notes.jsonl"), log_at(tmp_path / "notes.jsonl")
    with one.writing(), pytest.raises(InputError, match="another run"), other.writing(wait=False):
        pass
