import pytest
from pydantic import ValidationError

from selfrag_graph import InputError, Policy


def test_a_policy_is_frozen():
    with pytest.raises(ValidationError, match="frozen"):
        Policy().top_k = 3


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"topk": 3}, "unknown field 'topk' .did you mean 'top_k'"),
        ({"top_k": 0}, "top_k: Input should be greater"),
        ({"version": 2}, "version"),
    ],
)
def test_a_bad_field_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        Policy().replace(**fields)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_policy_loads_unchanged(tmp_path, encoding):
    (tmp_path / "p.json").write_text(Policy.strict().model_dump_json(), encoding)
    assert Policy.load(tmp_path / "p.json") == Policy.strict()
