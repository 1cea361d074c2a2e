"""Turn the directives of Docusaurus, MyST and MkDocs into plain Markdown."""

import re
from collections.abc import Callable, Iterator
from textwrap import dedent

from selfrag_graph.base.file_warnings import leave_out
from selfrag_graph.corpus.readers.shared.blocks import fenced

CODE = {"code", "code-block", "code-cell", "sourcecode", "math"}
CODE |= {"doctest", "testcode", "testoutput"}
"""Directives whose body is code. MyST and reStructuredText share these names."""
NO_TEXT = {"toctree", "contents", "index", "highlight", "currentmodule", "module", "image", "meta"}
"""Directives that only steer the build."""
_UNNAMED = {"admonition", "tab", "tabs", "tab-set", "tab-item", "group-tab", "dropdown", "rubric"}
_UNNAMED |= {"card", "grid-item-card", "topic", "sidebar", "glossary", "table", "list-table"}
_NO_TITLE = {"figure", "only", "container", "grid", "grid-item", "div", "rst-class", "hlist"}
_LABELS = {
    "seealso": "See also",
    "versionadded": "Added in version",
    "versionchanged": "Changed in version",
    "versionremoved": "Removed in version",
    "deprecated": "Deprecated since version",
}

FENCE = re.compile(
    r"^(?P<indent>[ \t>]*(?:(?:[-*]|\d+\.) +)?)(?P<fence>`{3,}(?=[^`\n]*$)|~{3,})(?P<info>.*)\n"
    r"(?P<body>(?s:.*?))(?:^[ \t>]*(?P=fence)[`~]*[ \t]*$|(?P<open>\Z))",
    re.MULTILINE,
)
_OPTIONS = r"(?:[ \t]*:[\w-]+:(?: .*)?\n)*"
# MkDocs takes one word and a quoted title, so "!!! do not run this" is only an exclamation.
_MKDOCS = r"""(?:!!!|\?\?\?\+?) (?=[\w-]+(?: inline)?(?: end)?(?: +".*")? *$)|===(?= ")"""
_OPENING = re.compile(
    rf"^([ \t]*)(?::{{3,}} ?\{{?|{_MKDOCS})([\w-]*)\}}?(.*)\n?{_OPTIONS}", re.MULTILINE
)
_ROLE = re.compile(r"(?<!`)\{[a-z][\w:-]*\}`([^`\n]+)`(?!\w)")
_ANCHOR = re.compile(r"^\([\w:.-]+\)=[ \t]*$|(?<=\S) +\\?\{#[\w-]+\\?\}[ \t]*$", re.MULTILINE)


def without_directives(text: str, clean: Callable[[str], str] = str) -> str:
    """`:::tip Be quick` gives `Tip: Be quick`. `clean` is first applied to all that isn't code."""
    return "".join(_parts(text, clean))


def label(name: str, argument: str) -> str:
    """Write the line that stands for a directive's opening: `note` gives `Note:`."""
    if name in _NO_TITLE or name in NO_TEXT:
        return ""
    if name in _LABELS:
        return f"{_LABELS[name]} {argument}".strip() + ("" if " " in argument else ".")
    if not name or name in _UNNAMED:
        return argument
    return f"{name.capitalize()}: {argument}".strip()


def role_text(content: str) -> str:
    """What Sphinx shows of a role: `the FAQ <faq>` gives `the FAQ`, and `~a.b.c` gives `c`."""
    if titled := re.fullmatch(r"(?s)(.*\S)\s+<[^<>]+>", content):
        return titled[1]
    return (
        content[1:].rpartition(".")[2]
        if re.fullmatch(r"~[\w.()]+", content)
        else content.lstrip("!")
    )


def _parts(text: str, clean: Callable[[str], str]) -> Iterator[str]:
    done = 0
    for block in FENCE.finditer(text):
        yield _prose(clean(text[done : block.start()]))
        done = block.end()
        if directive := re.match(r"\s*\{([\w:-]+)\}(.*)", block["info"]):
            name, argument = directive[1], directive[2].strip()
            body = re.sub(rf"\A(?:---\n(?s:.*?)\n---\n|{_OPTIONS})", "", dedent(block["body"]))
            if name in ("include", "literalinclude"):
                leave_out(f"the included {argument}")
            elif name in CODE or name in ("python", "r", "mermaid", "eval-rst"):
                yield fenced(body, argument)
            elif name not in NO_TEXT:
                yield f"{label(name, argument)}\n\n{without_directives(body, clean)}"
        elif block["info"].strip() == "mdx-code-block":
            yield without_directives(block["body"], clean)
        else:
            yield block[0] + ("" if block["open"] is None else f"\n{block['fence']}")
    yield _prose(clean(text[done:]))


def _prose(text: str) -> str:
    def opening(found: re.Match[str]) -> str:
        title = re.sub(r"\{[^{}]*\}$", "", found[3].strip())
        title = re.sub(r'^\[(.*)\]$|^"(.*)"$', r"\1\2", title)
        return f"\n{found[1]}{label(found[2], title)}".rstrip() + "\n\n"

    text = _ROLE.sub(lambda role: role_text(role[1]), _ANCHOR.sub("", text))
    return re.sub(r"\n(?:[ \t]*\n){2,}", "\n\n", _OPENING.sub(opening, text))
