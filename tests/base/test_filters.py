import pytest

from selfrag_graph import InputError
from selfrag_graph.base.filters import compile_filter

METADATA = {"team": "hr", "year": 2024, "tags": ["a", "b"], "open": True, "day": "2024-05-01"}


@pytest.mark.parametrize(
    ("filter", "matches"),
    [
        ({"team": "hr", "year": {"$gte": 2023, "$lte": 2025}}, True),
        ({"team": "hr", "year": {"$gte": 2023, "$lt": 2024}}, False),
        ({"$or": [{"team": "it"}, {"$and": [{"open": True}, {"year": 2024.0}]}]}, True),
        ({"tags": "a"}, True),
        ({"tags": {"$in": ["b", "z"]}}, True),
        ({"tags": {"$nin": ["b"]}}, False),
        ({"tags": {"$ne": "z"}}, True),
        ({"team": {"$in": []}}, False),
        ({"day": {"$gt": "2024-01-01"}}, True),
        ({"year": "2024"}, False),
        ({"open": 1}, False),
        ({"absent": {"$lt": 5}}, False),
    ],
)
def test_filters_match_as_written(filter, matches):
    assert compile_filter(filter)(METADATA) is matches


@pytest.mark.parametrize(
    "filter",
    [[], {"$not": {}}, {"$or": []}, {"a": {}}, {"a": {"$like": 1}}, {"a": None}, {"a": ["x"]}],
)
def test_a_malformed_filter_is_an_error(filter):
    with pytest.raises(InputError, match="filter"):
        compile_filter(filter)
