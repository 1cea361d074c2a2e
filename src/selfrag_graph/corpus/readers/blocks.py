"""Write the blocks of Markdown that several readers need."""

import logging
import re
from collections.abc import Iterable
from html import escape
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from selfrag_graph.corpus.readers.html import content_of

logger = logging.getLogger(__name__)


class Cell(NamedTuple):
    text: str
    columns: int = 1
    rows: int = 1


def table(rows: list[list[Cell]], path: Path) -> str:
    """Write a table by way of HTML, whose reader knows what to do with merged cells."""
    if not any(cell.text.strip() for row in rows for cell in row):
        return ""
    cell = "<td colspan={1} rowspan={2}>{0}</td>"
    lines = ("".join(cell.format(escape(c.text), c.columns, c.rows) for c in row) for row in rows)
    return content_of(f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table>", path).text


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    code = code.strip("\n").rstrip()
    return f"{fence}{language}\n{code}\n{fence}" if code else ""


def item(marker: str, text: str) -> str:
    return f"{marker} {indent(text, ' ' * (len(marker) + 1)).lstrip()}"


def literal(text: str) -> str:
    """Escape what Markdown would take for a heading, a fence or a comment in plain text."""
    return re.sub(r"(?m)^( *)(?=#{1,6}(?: |$)|```|~~~|<!--|[-=]+ *$)", r"\1\\", text)


def paragraphs(blocks: Iterable[str]) -> str:
    return "\n\n".join(block.strip("\n") for block in blocks if block.strip())


def warn_of(left_out: Iterable[str], path: Path) -> None:
    if names := list(dict.fromkeys(left_out)):
        more = f" and {len(names) - 10} more" if len(names) > 10 else ""
        logger.warning("%s was read without %s%s", path, ", ".join(names[:10]), more)
