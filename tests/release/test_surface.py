"""A program written against the release keeps working."""

import json

import pytest

from tests.release.program import FIXTURES
from tests.release.surface import breaking_changes, describe, surface


def test_the_public_surface_has_only_grown():
    released = json.loads((FIXTURES / "surface.json").read_text("utf-8"))
    changes = breaking_changes(released, surface())
    # Under the old limit, a right answer of a paragraph or a list was counted as wrong.
    assert [c for c in changes if not c.endswith("words: default was 50 and is 120")] == []


def changes_to(function):
    released = describe("ask", lambda question, k=5, *, filter=None: None)
    return breaking_changes(dict(released), dict(describe("ask", function)))


@pytest.mark.parametrize(
    ("function", "change"),
    [
        (lambda question, k=5: None, "ask filter is gone"),
        (lambda query, k=5, *, filter=None: None, "ask question is gone"),
        (lambda question, filter=None, k=5: None, "ask k: position was 1 and is 2"),
        (lambda question, *, k=5, filter=None: None, "ask k: position was 1 and is None"),
        (lambda question, k=8, *, filter=None: None, "ask k: default was 5 and is 8"),
        (lambda question, k=5, *, filter=None, user: None, "ask user is now required"),
    ],
)
def test_a_change_that_breaks_a_caller_is_named(function, change):
    assert change in changes_to(function)


def test_a_new_option_breaks_no_caller():
    assert changes_to(lambda question="", k=5, filter=None, user=None: None) == []
