"""Read reStructuredText with docutils, which is never let open another file or a URL."""

import re
from collections.abc import Iterator
from pathlib import Path
from textwrap import dedent
from typing import Any

from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser

from selfrag_graph.base.file_warnings import STRUCK, leave_out
from selfrag_graph.base.files import decode
from selfrag_graph.corpus.readers import html
from selfrag_graph.corpus.readers.shared.blocks import fenced, item, link, literal, paragraphs
from selfrag_graph.corpus.readers.shared.directives import CODE, NO_TEXT, label, role_text
from selfrag_graph.corpus.readers.shared.tables import Cell, merged_table
from selfrag_graph.corpus.records import Content

_SETTINGS = {
    "file_insertion_enabled": False,
    "raw_enabled": False,
    "halt_level": 5,
    "report_level": 5,
    "syntax_highlight": "none",
    "line_length_limit": 10**9,
}
_DIRECTIVE = re.compile(
    r"\.\. +(?P<name>[\w:.+-]+) ?::(?P<argument>.*)\n?"
    r"(?P<options>(?:[ \t]+:[\w-]+:(?: .*)?(?:\n|\Z))*)(?P<body>(?s:.*))"
)
_MAX_SUBSTITUTION = 10_000
_ROLE = re.compile(r"(?s):([\w:.+-]+):`(.*)`")
_STRUCK = re.compile(":(?:strike(?:through)?|del):`")
_BUILD_FIELDS = {"orphan", "tocdepth", "nosearch", "no-search", "nocomments"}
_PROSE_ROLES = {"ref", "doc", "term", "abbr", "guilabel", "menuselection", "download", "dfn"}
_SIGNATURES = {"function", "method", "classmethod", "staticmethod", "decorator", "exception"}
_SIGNATURES |= {"attribute", "property", "data", "option", "envvar", "confval", "describe"}
_REPLACEMENT = re.compile(r"(?s)\.\. +\|([^|]+)\| +replace::(.*)")


def read(data: bytes, path: Path) -> Iterator[Content]:
    yield Content(_Writer(path).markdown(decode(data, path)), {})


class _Writer:
    """Writes Markdown. Sphinx's roles and directives reach it quoted in docutils' errors."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._substitutions: dict[str, Any] = {}
        self._targets: dict[Any, str | None] = {}
        self._settings = frontend.get_default_settings(Parser)
        vars(self._settings).update(_SETTINGS)

    def markdown(self, source: str) -> str:
        document = utils.new_document(self.path.name, self._settings)
        # In Sphinx this describes a class. docutils would take it for a style, and drop it.
        Parser().parse(re.sub(r"(?m)^( *\.\. )class::", r"\1py:class::", source), document)
        self._substitutions |= document.substitution_defs
        for target in document.findall(nodes.target):
            self._targets |= dict.fromkeys(target["names"], target.get("refuri"))
        for message in document.findall(nodes.system_message):
            if found := _REPLACEMENT.match(_quoted_in(message)):  # refused, for a role in it
                self._substitutions[found[1]] = self.markdown(" ".join(found[2].split()))
        return self._blocks(document)

    def _blocks(self, parent: Any) -> str:
        return paragraphs(map(self._block, parent))

    def _block(self, node: Any) -> str:
        match node:
            case nodes.system_message():
                return self._unparsed(node)
            case nodes.Invisible() | nodes.image() | nodes.decoration():
                return ""
            case nodes.topic() if "contents" in node["classes"]:
                return ""
            case nodes.title() if isinstance(node.parent, nodes.section):
                return f"{'#' * min(_depth(node), 6)} {self._line(node)}"
            case nodes.literal_block() | nodes.doctest_block() | nodes.math_block():
                return fenced(node.astext(), "".join(node["classes"][1:2]))
            case nodes.field_list() if _steers_the_build(node):
                return ""
            case nodes.bullet_list() | nodes.field_list() | nodes.option_list():
                return "\n".join(item("-", self._block(each)) for each in node)
            case nodes.enumerated_list():
                numbered = enumerate(node.children, node.get("start", 1))
                return "\n".join(item(f"{n}.", self._block(each)) for n, each in numbered)
            case nodes.field() | nodes.option_list_item():
                return f"{node[0].astext()}: {self._block(node[1])}"
            case nodes.footnote() | nodes.citation():
                said = self._blocks(each for each in node if not isinstance(each, nodes.label))
                return f"[{''.join(node['names']) or '#'}] {said}"
            case nodes.tgroup():
                rows = [row for part in node for row in part.children if isinstance(row, nodes.row)]
                headed = any(isinstance(part, nodes.thead) for part in node)
                return merged_table([list(map(self._cell, row)) for row in rows], self.path, headed)
            case nodes.Admonition():
                return paragraphs([label(type(node).__name__, ""), self._blocks(node)])
            case nodes.TextElement():
                return literal(self._line(node))
        return self._blocks(node)

    def _cell(self, entry: Any) -> Cell:
        return Cell(self._blocks(entry), entry.get("morecols", 0) + 1, entry.get("morerows", 0) + 1)

    def _line(self, node: Any) -> str:
        return " ".join(self._inline(node).split())

    def _inline(self, node: Any) -> str:
        match node:
            case nodes.Text():
                return node.astext()
            case nodes.Element() if _STRUCK.match(node.rawsource) and isinstance(
                node, nodes.Inline
            ):
                leave_out(STRUCK)
                return ""
            case nodes.reference():
                return link(
                    node.astext(), node.get("refuri", self._targets.get(node.get("refname")))
                )
            case nodes.problematic() if role := _ROLE.fullmatch(node.astext()):
                text = role_text(role[2])
                return text if role[1].rpartition(":")[2] in _PROSE_ROLES else f"`{text}`"
            case nodes.literal() | nodes.math():
                return f"`{node.astext()}`"
            case nodes.superscript():
                return f"^{node.astext()}"
            case nodes.footnote_reference() | nodes.citation_reference():
                return f"[{node.get('refname', '#')}]"
            case nodes.substitution_reference():
                # Taken out while it is written, since it may name itself.
                if (definition := self._substitutions.pop(name := node["refname"], None)) is None:
                    leave_out(f"the value of |{name}|")
                    return f"|{name}|"
                text = definition if isinstance(definition, str) else self._inline(definition)
                self._substitutions[name] = text[:_MAX_SUBSTITUTION]
                return text
        return "".join(map(self._inline, node.children))

    def _unparsed(self, message: Any) -> str:
        """Write the source that a message quotes: a directive, or a table that is out of line."""
        if not (found := _DIRECTIVE.match(source := _quoted_in(message))):
            is_lost = message["level"] >= 3 and not source.startswith(".. |")
            return fenced(source) if is_lost else ""
        name, argument = found["name"].lower(), found["argument"].strip()
        kind, body = name.rpartition(":")[2], dedent(found["body"])
        if name.endswith("include") or re.search(":(file|url):", found["options"]):
            leave_out(f"the included {argument or 'file'}")
            return ""
        if name == "raw" and argument == "html":
            return html.to_markdown(body, self.path)
        if name == "raw":
            leave_out(f"its raw {argument}")
            return ""
        if kind in NO_TEXT or name.endswith("author"):
            return ""
        if name in CODE or name.endswith("table"):
            caption = re.findall(r":caption: (.*)", found["options"])
            return paragraphs([*caption, fenced(body, argument if name in CODE else "")])
        if name.startswith("auto"):
            leave_out(f"the docstring of {argument or name}")
        if name.startswith("auto") or ":" in name or name in _SIGNATURES:
            details = re.findall(r":(type|value|default): (.*)", found["options"])
            opening = ", ".join([f"`{argument}`" * bool(argument), *map(": ".join, details)])
            return paragraphs([opening, self.markdown(body)])
        # An argument may run on over the lines below it.
        return self.markdown(f"{label(name, argument)}\n{body}")


def _steers_the_build(fields: Any) -> bool:
    return all(name.astext() in _BUILD_FIELDS for name, _ in fields)


def _quoted_in(message: Any) -> str:
    return "".join(each.astext() for each in message if isinstance(each, nodes.literal_block))


def _depth(node: Any) -> int:
    return isinstance(node, nodes.section) + _depth(node.parent) if node is not None else 0
