"""Read MDX as Markdown, without its imports and its components' tags. No JavaScript is run.

MDX's only parsers are in JavaScript and Rust, so this takes out what isn't Markdown by pattern.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from selfrag_graph.base.files import decode
from selfrag_graph.corpus.chunking import FRONT_MATTER
from selfrag_graph.corpus.readers.blocks import warn_of
from selfrag_graph.corpus.readers.directives import FENCE, without_directives
from selfrag_graph.corpus.readers.markdown import content_of
from selfrag_graph.corpus.records import Content

_BRACES = r"\{[^{}]*+\}"
for _ in range(5):
    _BRACES = rf"\{{(?:[^{{}}]++|{_BRACES})*+\}}"
_PROPERTY = re.compile(rf"""([\w:-]++)(?:\s*=\s*("[^"]*+"|'[^']*+'|{_BRACES}))?|{_BRACES}""")
_SYNTAX = re.compile(
    r"(?P<code>(?<!`)(?P<ticks>`++)(?:[^\n]|\n(?!\n))+?(?P=ticks)|\\[<{])"
    r"|^import\s(?:[\w\s{},*$]+?\sfrom\s*)?['\"][^'\"\n]+['\"].*"
    rf"|^export (?:const|let|var|default|function|async|\{{)(?:{_BRACES}|.|\n(?=\s*[ \t)\]]))*+"
    rf"|\s(?:style|className)={_BRACES}|(?<!\S)(?P<value>\{{[A-Za-z_][\w.]*\}})"
    r"""|\{(?P<quote>["'`])(?P<string>[^{}]*?)(?P=quote)\}"""
    r"|</?>|<(?P<closing>/)?(?P<name>[A-Z][\w.]*+|div|span|details|summary|section|center|p|iframe|video)"
    rf"(?P<properties>(?:\s++(?:{_PROPERTY.pattern}))*+)\s*(?P<empty>/)?>",
    re.MULTILINE,
)
_COMMENT = re.compile(
    rf"{FENCE.pattern}|`[^`\n]+`|(?P<comment>\{{\s*/\*(?s:.*?)\*/\s*\}})", re.MULTILINE
)
_TITLES = ("title", "label", "name", "summary", "caption", "header", "description", "text")
_STYLING = re.compile(
    r"(?i)class(name)?|style|id|key|\w*(href|src|url|icon|color|size|width|height|Id|Key)"
    r"|to|slug|variant|cols|align|target|lang|language|frame|alt|allow|sandbox|slot|(default)?value|data-.*"
)


def read(data: bytes, path: Path) -> Iterator[Content]:
    text = decode(data, path)
    body = front.end() if (front := FRONT_MATTER.match(text)) else 0
    left_out: list[str] = []
    clean = partial(_SYNTAX.sub, partial(_shown, left_out))
    shown = _COMMENT.sub(lambda found: "" if found["comment"] else found[0], text[body:])
    markdown = text[:body] + without_directives(shown, left_out, clean)
    warn_of(left_out, path)
    yield content_of(markdown.strip(), path)


def _shown(left_out: list[str], found: re.Match[str]) -> str:
    """Keep a tag's words: `<Tab label="Linux">` gives `Linux`, `<Fee eur="5" />` gives `eur: 5`."""
    if found["value"]:
        left_out.append(f"the value of {found['value']}")
    if found["closing"]:
        return " " * found.string.startswith("<", found.end())
    if not found["name"]:
        return found["code"] or found["string"] or found["value"] or ""
    words, computed = [], False
    for name, value in _PROPERTY.findall(found["properties"]):
        plain = re.fullmatch(r"""(?s)\{?\s*(["'`])(.*)\1\s*\}?|\{([\d.]+|true|false)\}""", value)
        if _STYLING.fullmatch(name) or not value:
            continue
        if not plain:
            computed = True
        elif said := " ".join((plain[2] or plain[3] or "").split()):
            words.append(said if name in _TITLES else f"{name}: {said}")
    if found["empty"] and found["name"][0].isupper() and (computed or not words):
        left_out.append(f"what <{found['name']}> shows")
    begins_line = not found.string[
        found.string.rfind("\n", 0, found.start()) + 1 : found.start()
    ].strip()
    return ", ".join(words) + ("\n\n" if begins_line else " ") if words else ""
