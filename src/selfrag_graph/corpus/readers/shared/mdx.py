"""Turn MDX into Markdown, without its imports and its components' tags. No JavaScript is run.

MDX's only parsers are in JavaScript and Rust, so this takes out what isn't Markdown by pattern.
"""

import re
from functools import partial

from selfrag_graph.base.file_warnings import leave_out
from selfrag_graph.corpus.readers.shared.directives import FENCE, without_directives

_BRACES = r"\{[^{}]*+\}"
for _ in range(5):  # braces within braces, as deep as pages go
    _BRACES = rf"\{{(?:[^{{}}]++|{_BRACES})*+\}}"
_PROPERTY = re.compile(rf"""([\w:-]++)(?:\s*=\s*("[^"]*+"|'[^']*+'|{_BRACES}))?|{_BRACES}""")

_CODE = r"(?P<code>(?<!`)(?P<ticks>`++)(?:[^\n]|\n(?!\n))+?(?P=ticks)|\\[<{])"
_IMPORT = r"^import\s(?:[\w\s{},*$]{1,2000}?\sfrom\s*)?['\"][^'\"\n]+['\"].*"
_EXPORT = (
    rf"^export (?:const|let|var|default|function|async|\{{)(?:{_BRACES}|.|\n(?=\s*[ \t)\]]))*+"
)
_STYLE = rf"\s(?:style|className)={_BRACES}"
_VALUE = r"(?<!\S)(?P<value>\{[A-Za-z_][\w.]*\})"
_STRING = r"""\{(?P<quote>["'`])(?P<string>[^{}]*?)(?P=quote)\}"""
_TAG = (
    r"</?>|<(?P<closing>/)?"
    r"(?P<name>[A-Z][\w.]*+|div|span|details|summary|section|center|p|iframe|video)"
    rf"(?P<properties>(?:\s++(?:{_PROPERTY.pattern}))*+)\s*(?P<empty>/)?>"
)
_SYNTAX = re.compile(
    "|".join([_CODE, _IMPORT, _EXPORT, _STYLE, _VALUE, _STRING, _TAG]), re.MULTILINE
)
_COMMENT = re.compile(
    rf"{FENCE.pattern}|`[^`\n]+`|(?P<comment>\{{\s*/\*(?s:(?!\{{/\*).)*?\*/\s*\}})", re.MULTILINE
)
_TITLES = ("title", "label", "name", "summary", "caption", "header", "description", "text")
_STYLING = re.compile(
    r"(?i)class(name)?|style|id|key|\w*(href|src|url|icon|color|size|width|height|Id|Key)"
    r"|to|slug|variant|cols|align|target|lang|language|frame|alt|allow|sandbox|slot"
    r"|data-.*|(default)?Open|queryString|lazy|horizontal|wrap"
)
_PAGE_CODE = re.compile(
    r"""(?m)^import .*from ['"][^'"\n]+['"];?$|^<([A-Z][a-z]\w*)\b(?:[^<>]*/>|(?s:.*)</\1>)"""
)


def has_components(markdown: str) -> bool:
    """Tell whether a `.md` file is MDX, as Docusaurus takes it to be."""
    return bool(_PAGE_CODE.search(FENCE.sub("", markdown)))


def without_components(mdx: str) -> str:
    shown = _COMMENT.sub(lambda found: "" if found["comment"] else found[0], mdx)
    return without_directives(shown, partial(_SYNTAX.sub, _shown))


def _shown(found: re.Match[str]) -> str:
    """Keep a tag's words: `<Tab label="Linux">` gives `Linux`, `<Fee eur="5" />` gives `eur: 5`."""
    if found["value"]:
        leave_out(f"the value of {found['value']}")
    if found["closing"]:
        return " " * found.string.startswith("<", found.end())
    if not found["name"]:
        return found["code"] or found["string"] or found["value"] or ""
    words, computed = [], False
    for name, value in _PROPERTY.findall(found["properties"]):
        plain = re.fullmatch(r"""(?s)\{?\s*(["'`])(.*)\1\s*\}?|\{([\d.]+|true|false)\}""", value)
        is_a_tabs_key = found["name"] in ("Tabs", "TabItem", "Tab") and name not in _TITLES
        if not name or _STYLING.fullmatch(name) or is_a_tabs_key:
            continue
        if not value:  # a flag, such as `required`
            words += [name] if found["name"][0].isupper() else []
        elif not plain:
            computed = True
        elif said := " ".join((plain[2] or plain[3] or "").split()):
            words.append(said if name in _TITLES else f"{name}: {said}")
    if found["empty"] and found["name"][0].isupper() and (computed or not words):
        leave_out(f"what <{found['name']}> shows")
    line_start = found.string.rfind("\n", 0, found.start()) + 1
    begins_line = found.start() == line_start or found.string[line_start : found.start()].isspace()
    return ", ".join(words) + ("\n\n" if begins_line else " ") if words else ""
