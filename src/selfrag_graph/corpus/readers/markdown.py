"""Read Markdown and plain text as they are, but for what is struck out or in a comment.

Front matter becomes metadata.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from selfrag_graph.base.file_warnings import STRUCK, leave_out, warn
from selfrag_graph.base.files import check_limit, decode
from selfrag_graph.corpus.chunking import FRONT_MATTER
from selfrag_graph.corpus.readers.shared.directives import FENCE
from selfrag_graph.corpus.readers.shared.mdx import has_components, without_components
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

_OPENING_BLOCK = re.compile(r"\s*(---|\+\+\+)[ \t]*\n(.*?)^\1", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^[\w.-]+(?: \w+){0,5}(?::| =) ", re.MULTILINE)
# Code comes first, to be passed over. The chunker leaves out a comment that begins a line.
_UNREAD = re.compile(
    rf"{FENCE.pattern}|(?<!`)(?P<ticks>`++).+?(?P=ticks)"
    r"|(?<=\n\n)(?: {4}|\t)[^-*+\d].*+(?:\n {4}.*+)*"
    r"|(?P<struck>(?<![~\\])~~(?=[^\s~])(?:[^~\n]|~(?!~)|\n(?![\n|]))+(?<![\s~])~~(?!~)"
    r"|<(?P<tag>del|s|strike)(?: [^<>]*)?>(?s:(?!<(?P=tag)>).)*?</(?P=tag)>"
    r"|<(?P<styled>\w+) [^<>]*(?:[\s\"'=]|decoration(?:-|:|-line:))line-through[^<>]*>"
    r".*?</(?P=styled)>)"
    r"|^<!--(?s:(?!<!--).)*?-->|(?P<comment><!--(?:(?!<!--|\n\n)(?s:.))*?-->)",
    re.MULTILINE,
)


def read(data: bytes, path: Path) -> Iterator[Content]:
    text, suffix = decode(data, path), path.suffix.lower()
    front, body = split_front_matter(text)
    if suffix in (".txt", ".text"):
        yield _with_fields(text, path)
    elif suffix == ".mdx" or has_components(body):
        yield content_of((front + without_components(body)).strip(), path)
    else:
        yield content_of(text, path)


def content_of(markdown: str, path: Path) -> Content:
    front, body = split_front_matter(markdown)
    return _with_fields(front + _UNREAD.sub(_kept, body), path)


def _kept(found: re.Match[str]) -> str:
    if found["struck"]:
        leave_out(STRUCK)
    return "" if found["struck"] or found["comment"] else found[0]


def _with_fields(text: str, path: Path) -> Content:
    found = FRONT_MATTER.match(text)
    if not found and (block := _OPENING_BLOCK.match(text)) and _FIELD.search(block[2]):
        warn(
            path,
            "opens with what may be front matter, but it is read as text: "
            "put it between lines of ---, and begin it with a short `name: value`",
        )
    # Blank lines before it make YAML's line numbers the file's.
    lead = "\n" * text.count("\n", 0, found.start("yaml")) if found else ""
    return Content(text, _fields(lead + found["yaml"], path) if found else {})


def split_front_matter(text: str) -> tuple[str, str]:
    """Return the front matter, which may be empty, and the text after it."""
    end = found.end() if (found := FRONT_MATTER.match(text)) else 0
    return text[:end], text[end:]


def _fields(source: str, path: Path) -> dict[str, Any]:
    """Parse front matter. Invalid YAML is refused, since an access filter may rely on it."""
    where, depth = f"the front matter of {path}", 0
    try:
        for event in yaml.parse(source, yaml.SafeLoader):
            if isinstance(event, yaml.AliasEvent):  # a few of them can expand to gigabytes
                raise InputError(f"{where} has the alias *{event.anchor}: write its value out")
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            check_limit("NESTING", depth, where)
        fields = yaml.safe_load(source)
    except InputError:
        raise
    except Exception as error:  # a bad date or a tag such as !!int raises what Python does
        mark = getattr(error, "problem_mark", None)
        cause = f"{getattr(error, 'problem', error)}{f' in line {mark.line + 1}' if mark else ''}"
        raise InputError(f"{where} is not valid YAML ({cause}): put the value in quotes") from None
    if not isinstance(fields, dict):
        raise InputError(f"{where} must be lines of `name: value`, with a space after the colon")
    return {str(name): value for name, value in fields.items()}
