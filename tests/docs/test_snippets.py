"""The code in the manual runs, and prints what the manual says."""

import ast
import re
import shlex
from itertools import pairwise

import pytest

from selfrag_graph.cli.parser import build_parser
from tests.docs.pages import PAGES, ROOT, fences_in, for_each, tokens_in

# An address in a snippet, and the fixture whose server takes its place.
SERVERS = {
    r"http://localhost:\d+/v1": "provider_url",
    r"http://(?:host|localhost):8000": "chroma_url",
    r"postgres(?:ql)?://[^\"'#]*": "postgres_url",
}
REPLIES = {
    "joint_check": '1: yes 98 "Refunds take 5"\nUSEFUL: 90',
    "custom": lambda body: '{"refund_days": 5}' if "You fill in" in str(body) else "On Thursday.",
}


@pytest.fixture
def provider_url(provider):
    return provider.url


def snippets_in(page):
    """Each Python block, with what it prints if a `text` block comes straight after it."""
    for token, after in pairwise([*tokens_in(page), None]):
        if token.type == "fence" and token.info == "python":
            printed = after.content if after and after.info == "text" else None
            yield "\n" * (token.map[0] + 1) + token.content, printed  # errors name the page's line


def imported_by(code):
    aliases = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.alias))
    return {alias.asname or alias.name.partition(".")[0] for alias in aliases}


@pytest.mark.models
@for_each([page for page in PAGES if fences_in(page, "python")])
def test_the_python_runs(page, provider, request, monkeypatch, tmp_path, capsys):
    """A snippet may use the variables of those above it, but not their imports."""
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    provider.script |= REPLIES
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    variables = {}
    for code, printed in snippets_in(page):
        for address, fixture in SERVERS.items():
            if re.search(address, code):
                code = re.sub(address, request.getfixturevalue(fixture), code)
        capsys.readouterr()
        exec(compile(code, page, "exec"), variables)
        if printed:
            assert capsys.readouterr().out == printed
        imported = imported_by(code)
        variables = {name: value for name, value in variables.items() if name not in imported}


@for_each([page for page in PAGES if fences_in(page, "sh", "console")])
def test_the_commands_have_options_that_exist(page):
    text = "".join(fence.content for fence in fences_in(page, "sh", "console"))
    for options in re.findall(r"(?m)^(?:\$ )?\S*selfrag ([^|>\n]*)", text.replace("\\\n", " ")):
        build_parser().parse_args(shlex.split(options, comments=True))
