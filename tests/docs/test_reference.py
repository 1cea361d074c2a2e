import re
import runpy
from importlib import import_module

import pytest

from selfrag_graph import Policy
from tests.docs.pages import ROOT

GENERATOR = runpy.run_path(str(ROOT / "docs/generate_api.py"))


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_the_api_reference_is_up_to_date():
    assert read("api.md") == GENERATOR["page"](), "run python docs/generate_api.py"


@pytest.mark.parametrize("suffix", GENERATOR["MODULES"])
def test_the_api_reference_has_every_exported_name(suffix):
    text, names = read("api.md"), import_module(f"selfrag_graph{suffix}").__all__
    assert [name for name in names if f"[{name}](#" not in text] == []


def test_the_api_reference_explains_every_field_of_the_policy():
    section = GENERATOR["page"]().partition("### `Policy`")[2].partition("### ")[0]
    explained = re.findall(r"(?m)^\| `(\w+)` .*\. \|$", section)
    assert [name for name in Policy.model_fields if name not in explained] == []
