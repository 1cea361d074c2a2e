"""A program that follows a release's manual keeps working, or the changelog gives its step."""

import io
import json
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from fastapi.testclient import TestClient

from selfrag_graph.cli.parser import build_parser
from tests.docs.pages import ROOT, tokens_in
from tests.docs.test_snippets import REPLIES, SERVERS
from tests.release.program import FIXTURES, QUESTION, REFUNDS, RELEASES
from tests.release.write_manual import programs_in


class Upgrade(NamedTuple):
    """An edit that users must make, and the changelog's words that tell them to."""

    old: str
    new: str
    step: str


# What was broken on purpose. The program still runs, with the edit. The key is the release and
# the program's name, or "commands". Never edit the fixtures.
UPGRADES = {
    ("0.2.0", "getting-started.md"): [
        Upgrade(
            old="abstained low_utility",
            new="abstained no_relevant_passage",
            step="Treat the two reasons alike",
        )
    ],
    ("0.1.0", "notebooks.md"): [
        Upgrade(
            old='["probabilities"] == {"none": 1.0}',
            new='["probabilities"]["full"] < 0.5',
            step="Compare a probability with a threshold",
        )
    ],
}

HANDBOOKS_ANSWER = "Refunds take 5 business days to reach the card that you paid with."

# What the programs print that have no assertion or printed text of their own.
PRINTS = {
    "chat_model.py": ["Refunds take 5 days. [[1]]("],
    "demo.py": [HANDBOOKS_ANSWER, "(supported)", "(abstained", "(direct)"],
    "evaluating.ipynb": ["don't certify an error of 5%"],
    "guarded_agent.py": ["On Thursday."],
    "own_nodes.py": [f"{HANDBOOKS_ANSWER}\n" * 2],
    "own_parts.py": ["supported ['call'", "abstained [", "['status'", "['account'"],
    "review.md": [HANDBOOKS_ANSWER],
    "subgraph.py": ["$8", "$25", "A colleague"],
}


def programs_of(release):
    programs = {}
    for token in tokens_in(FIXTURES / release / "programs.txt"):
        if token.type == "inline":
            blocks = programs[token.content] = []
        elif token.info == "python":
            blocks.append((token.content, None))
        elif token.info == "text":
            blocks[-1] = (blocks[-1][0], token.content)
    return programs


def programs_to_run():
    """All but those that today's manual and examples have word for word, and so run already."""
    today = programs_in(ROOT)
    return [
        pytest.param(release, name, blocks, id=f"{release}-{name}")
        for release in RELEASES
        for name, blocks in programs_of(release).items()
        if today.get(name, [])[: len(blocks)] != blocks
    ]


def upgraded(text, release, name):
    for upgrade in UPGRADES.get((release, name), []):
        text = text and text.replace(upgrade.old, upgrade.new)
    return text


def commands_of(release):
    text = (FIXTURES / release / "commands.txt").read_text("utf-8")
    return upgraded(text, release, "commands").splitlines()


def quoting_the_handbook(body):
    shown = body["messages"][1]["content"].split('<passage number="')
    return f"{HANDBOOKS_ANSWER} [{next(text[0] for text in shown if HANDBOOKS_ANSWER in text)}]"


@pytest.fixture
def provider_url(provider):
    return provider.url


@pytest.fixture
def clone(provider, monkeypatch, tmp_path):
    """A folder with the releases' `examples/` data, where `openai:` reaches a scripted server."""
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    provider.script |= REPLIES
    shutil.copytree(FIXTURES / "examples", tmp_path / "examples")
    (tmp_path / "examples/notebooks").mkdir()
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.models
@pytest.mark.parametrize(("release", "name", "blocks"), programs_to_run())
def test_a_program_runs(release, name, blocks, clone, provider, request, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [name, "m"])
    if name.endswith(".ipynb"):
        monkeypatch.chdir("examples/notebooks")
    if name == "own_nodes.py":
        provider.script["writer"] = quoting_the_handbook

    variables, out = {"__name__": "__main__", "__file__": str(clone / "examples" / name)}, ""
    for number, block in enumerate(blocks, 1):
        code, printed = (upgraded(text, release, name) for text in block)
        for address, fixture in SERVERS.items():
            if re.search(address, code):
                code = re.sub(address, request.getfixturevalue(fixture), code)
        code = code.replace("#handbook", "#released_handbook")  # today's manual has that store
        capsys.readouterr()
        exec(compile(code, f"{name}, block {number}", "exec"), variables)
        out += (said := capsys.readouterr().out)
        if printed:
            assert said == printed
    assert [words for words in PRINTS.get(name, []) if words not in out] == []

    if name == "served.py":
        assert variables["graph"].invoke(QUESTION)["answer"] == HANDBOOKS_ANSWER
    if name == "web.py":
        client = TestClient(variables["app"])
        for tenant in ("shop", "rival"):
            events = client.get("/ask", params=QUESTION, headers={"X-Tenant": tenant}).text
            assert (HANDBOOKS_ANSWER in events) == (tenant == "shop")


@pytest.mark.parametrize("release", RELEASES)
def test_the_commands_have_options_that_exist(release):
    for command in commands_of(release):
        build_parser().parse_args(shlex.split(command)[1:])


@pytest.mark.models
def test_the_command_lines_first_example_runs(clone, selfrag, monkeypatch):
    """Both releases open their page on the command line with it."""
    Path("questions.jsonl").write_text(json.dumps(QUESTION))
    Path("claims.jsonl").write_text(json.dumps({"claim": REFUNDS, "evidence": [REFUNDS]}))
    monkeypatch.setattr(sys, "stdin", io.StringIO("How much is express shipping?\n"))
    commands = commands_of("0.2.0")
    first = next(n for n, command in enumerate(commands) if command.startswith("selfrag index"))
    shown = ["", "elmet", "5 business days", "$25", "$25", "staff.md", "", '"label": "full"']
    for command, words in zip(commands[first:], shown, strict=False):
        status, out, error = selfrag(*shlex.split(command)[1:])
        assert (status, words in out) == (0, True), (command, out, error)
    assert "staff.md" not in selfrag("list", "--store", "store/")[1]


@pytest.mark.parametrize(("release", "name"), UPGRADES)
def test_the_changelog_has_the_step_for_what_was_broken_on_purpose(release, name):
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text("utf-8").split())
    since = changelog[: changelog.index(f"## {release}")]
    file = FIXTURES / release / ("commands.txt" if name == "commands" else "programs.txt")
    for upgrade in UPGRADES[release, name]:
        assert upgrade.old in file.read_text("utf-8")
        assert upgrade.step in since
