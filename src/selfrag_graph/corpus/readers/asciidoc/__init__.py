"""Read AsciiDoc's blocks, line by line. No other file is opened.

Python's mature AsciiDoc processors are under the GPL, so this covers what documents commonly use.
"""

import re
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from selfrag_graph.base.file_warnings import leave_out
from selfrag_graph.base.files import decode
from selfrag_graph.corpus.readers import html, markdown
from selfrag_graph.corpus.readers.asciidoc.inline import Inline
from selfrag_graph.corpus.readers.asciidoc.tables import table
from selfrag_graph.corpus.readers.shared.blocks import fenced, literal
from selfrag_graph.corpus.records import Content

_DELIMITER = re.compile(r"([-.=*_+/])\1{3,}|--|[|,:]={3,}|```.*")
_ATTRIBUTE = re.compile(r":(!?)(\w[\w-]*)(!?):(?:\s+(.*))?")
_CONDITION = re.compile(r"(ifdef|ifndef|ifeval|endif)::([^\[]*)\[(.*)\]")
_INCLUDE = re.compile(r"(?m)^include::([^\[\n]*)\[.*\]$")
_ITEM = re.compile(r"\s*(\*{1,5}|-|\.{1,5}|\d+\.|<(?:\d+|\.)>)\s+(.*)")
_TERM = re.compile(r"\s*(\S.*?)(?::{2,4}|;;)(?:\s+(.*))?")
_COMMENTS = re.compile(r"(?m)^(/{4,})\n(?s:.*?)^\1$|^//.*\n?")
_STYLE = re.compile(r"\[\[[^\[\]]*\]\]|\[(?![ \[])[^\[\]]*\]|\[(?>.*?=\").*\]")
_BLOCK_TITLE = re.compile(r"\.([^\s.].*)")
_HEADING = re.compile(r"(={1,6}|#{1,6}) +(.*?)(?:(?<! ) +=+)?")
_BLOCK_MACRO = re.compile(r"(include|image|video|audio|toc)::[^\[]*\[.*\]")
_ADMONITIONS = ("NOTE", "TIP", "IMPORTANT", "WARNING", "CAUTION")


def read(data: bytes, path: Path) -> Iterator[Content]:
    front, body = markdown.split_front_matter(decode(data, path))
    yield markdown.content_of(f"{front}\n\n{_Writer(path).markdown(body)}".strip(), path)


class _Writer:
    def __init__(self, path: Path) -> None:
        self.path, self.inline = path, Inline()

    def markdown(self, source: str) -> str:
        lines = self._lines(deque(line.rstrip() for line in source.split("\n")))
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")

    def _lines(self, lines: deque[str]) -> Iterator[str]:
        style, steps, in_text = "", Counter[int](), False
        attached = False  # whether a + has joined the next block to a list, which then goes on
        while lines:
            line, was_in_text, in_text = lines.popleft(), in_text, False
            if _DELIMITER.fullmatch(line):
                closing = "```" if line.startswith("```") else line
                yield f"\n{self._block(line, style, _until(closing, lines))}\n"
                if not attached:
                    steps.clear()
            elif found := _ATTRIBUTE.fullmatch(line):
                value = found[4] or ""
                while value.endswith(" \\") and lines:
                    value = value[:-1] + lines.popleft().strip()
                self.inline.define(found[2], None if found[1] or found[3] else value)
                continue
            elif found := _CONDITION.fullmatch(line):
                self._condition(found[1], found[2], found[3], lines)
                continue
            elif line.startswith("//"):
                in_text = was_in_text
                continue
            elif _STYLE.fullmatch(line):
                style += line
                yield f"\n{line[1:-1].capitalize()}:\n" if line[1:-1] in _ADMONITIONS else ""
                continue
            elif not was_in_text and (found := _BLOCK_TITLE.fullmatch(line)):
                yield f"\n{self.inline(found[1])}\n"
                if not attached:
                    steps.clear()
                continue
            elif found := _HEADING.fullmatch(line):
                steps.clear()
                yield f"\n{'#' * len(found[1])} {self.inline(found[2])}\n"
            elif not was_in_text and lines and (level := _underlined(line, lines[0])):
                lines.popleft()
                yield f"\n{'#' * level} {self.inline(line)}\n"
            elif _BLOCK_MACRO.fullmatch(line):
                _without_includes(line)
            elif line in ("", "+", "'''", "---", "<<<"):
                yield ""
                if not line:
                    continue
            elif found := _ITEM.fullmatch(line):
                if start := re.search(r"start=(\d+)", style):
                    steps[len(found[1])] = int(start[1]) - 1
                yield f"{_marker(found[1], steps)} {self.inline(found[2])}"
                in_text = True
            elif (found := _TERM.fullmatch(line)) and not style.startswith("[source"):
                yield f"- {self.inline(found[1])}: {self.inline(found[2] or '')}"
                in_text = True
            elif not was_in_text and (
                line[0] in " \t" or re.search(r"\[(source|listing|literal)", style)
            ):
                yield f"\n{self._block('----', style, [line, *_until('', lines)])}\n"
            else:
                yield literal(self.inline(line.strip()))
                in_text = True
                if not was_in_text and not attached:
                    steps.clear()
            style, attached = "", line == "+"

    def _block(self, delimiter: str, style: str, lines: list[str]) -> str:
        body = "\n".join(lines)
        if delimiter.startswith("/") or "[comment" in style:
            return ""
        if delimiter[0] in "|,:":
            body = _without_includes(_COMMENTS.sub("", body).strip())
            return table(body, delimiter[0], style, self._cell_text, self.path)
        if delimiter.startswith("+") and "<" in body:
            return html.to_markdown(body, self.path)
        if delimiter[0] in "-.`+" and (delimiter != "--" or "[source" in style):
            body = _without_includes(body)
            language = re.search(r"\[(?:source[^,\]]*)?, *([\w+#-]+)", style)
            body = self.inline.filled(body) if "attributes" in style else body
            return fenced(body, language[1] if language else delimiter[3:].strip("-.+"))
        author = re.search(r"\[(?:quote|verse), *([^\]]+)\]", style)
        return self.markdown(body) + (f"\n\n— {author[1]}" if author else "")

    def _condition(self, kind: str, names: str, text: str, lines: deque[str]) -> None:
        """Keep or drop the lines of `ifdef` and `ifndef`. Those of `ifeval` are all kept."""
        if kind == "ifeval":
            leave_out(f"testing the condition {text}")
        if kind in ("endif", "ifeval"):
            return
        are_set = [name in self.inline.attributes for name in re.split("[,+]", names)]
        holds = (all if "+" in names else any)(are_set) == (kind == "ifdef")
        if holds and text:
            lines.appendleft(text)
        depth = 0 if holds or text else 1
        while depth and lines:
            if inner := _CONDITION.fullmatch(lines.popleft()):
                depth += -1 if inner[1] == "endif" else inner[1] == "ifeval" or not inner[3]

    def _cell_text(self, source: str) -> str:
        return self.markdown(source) if "\n" in source else self.inline(source)


def _without_includes(body: str) -> str:
    leave_out(*(f"the included {name}" for name in _INCLUDE.findall(body)))
    return _INCLUDE.sub("", body)


def _until(closing: str, lines: deque[str]) -> list[str]:
    taken = []
    while lines and (line := lines.popleft()) != closing:
        taken.append(line)
    return taken


def _underlined(line: str, below: str) -> int:
    """Return the level of a heading in the older style, or 0 if this is none."""
    is_rule = re.fullmatch(r"([-=~^])\1+", below) and abs(len(line) - len(below)) < 2
    return "=-~^".index(below[0]) + 1 if is_rule and line[:1].isalnum() else 0


def _marker(given: str, steps: Counter[int]) -> str:
    """Write an item's marker, and count it if it is a step: `..` may give `   2.`."""
    if given[0] not in "*.":
        return f"- {given}" if given[0] == "<" else given
    level = len(given)
    if given[0] == "*":
        return f"{'   ' * (level - 1)}-"
    for deeper in [each for each in steps if each > level]:
        del steps[deeper]
    steps[level] += 1
    return f"{'   ' * (level - 1)}{steps[level]}."
