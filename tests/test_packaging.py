"""The wheel, installed on its own and run outside the checkout."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.models


def test_the_wheel_answers_from_anywhere(pytestconfig, handbook_path, tmp_path):
    site = tmp_path / "site"
    install = ["install", "--quiet", "--no-deps", "--target", site, pytestconfig.rootpath]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    for data in ("py.typed", "web/static/page.css", "web/templates/ask.html"):
        assert (site / "selfrag_graph" / data).exists()

    def run(*command):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    assert str(site) in run(sys.executable, "-c", "import selfrag_graph as s; print(s.__file__)")
    ask = ["ask", "How long do refunds take?", "--docs", handbook_path, "--json"]
    assert json.loads(run(site / "bin" / "selfrag", *ask))["status"] == "supported"
