"""Keep the programs of a release's manual, without those that a later release repeats.

    python -m tests.release.write_manual 0.2.0=FOLDER 0.1.0=FOLDER

Name every release, the newest first, each with a folder that has its tree.
"""

import re
import sys
from pathlib import Path

import nbformat

from tests.docs.pages import fences_in
from tests.docs.test_snippets import snippets_in
from tests.release.program import FIXTURES


def programs_in(tree):
    """For each page, example and notebook: its blocks, as the code and what it prints."""
    programs = {}
    for page in pages_in(tree):
        blocks = [(code.lstrip("\n"), printed) for code, printed in snippets_in(page)]
        # A client of `langgraph dev` has none of our code. What it serves is examples/served.py.
        programs[page] = [block for block in blocks if "langgraph_sdk" not in block[0]]
    for example in sorted(tree.glob("examples/*.py")):
        programs[example] = [(example.read_text("utf-8"), None)]
    for notebook in sorted(tree.glob("examples/notebooks/*.ipynb")):
        cells = nbformat.read(notebook, as_version=4).cells
        programs[notebook] = [(f"{c.source}\n", None) for c in cells if c.cell_type == "code"]
    return {file.name: blocks for file, blocks in programs.items() if blocks}


def commands_in(tree):
    fences = [fence for page in pages_in(tree) for fence in fences_in(page, "sh", "console")]
    text = re.sub(r" *\\\n *", " ", "".join(fence.content for fence in fences))
    found = re.findall(r"(?m)^(?:\$ )?\S*(selfrag [^|>\n]*)", text)
    return list(dict.fromkeys(command.partition(" #")[0].strip() for command in found))


def pages_in(tree):
    pages = [tree / "README.md", *sorted(tree.glob("docs/*.md"))]
    return [page for page in pages if page.name != "development.md"]  # it is for contributors


def write(version, tree, later):
    """`later` has the later releases' blocks and commands, and gains this one's."""
    programs, commands, parts = programs_in(tree), commands_in(tree), []
    for name, blocks in programs.items():
        # A repeated block stays if a new one comes after it, and may need its variables.
        needed = max((n for n, block in enumerate(blocks, 1) if block not in later), default=0)
        parts += [f"# {name}\n"] if needed else []
        for code, printed in blocks[:needed]:
            parts += [f"```python\n{code}```\n", *([f"```text\n{printed}```\n"] if printed else [])]
    new = "".join(f"{command}\n" for command in commands if command not in later)
    (FIXTURES / version / "programs.txt").write_text("\n".join(parts), "utf-8")
    (FIXTURES / version / "commands.txt").write_text(new, "utf-8")
    later.update(commands, *programs.values())


if __name__ == "__main__":
    later = set()
    for version, _, tree in (argument.partition("=") for argument in sys.argv[1:]):
        write(version, Path(tree), later)
