"""Read Word files by way of HTML, without page headers, footers, comments or deleted text.

mammoth makes the HTML. What it would drop is first rewritten as plain text, or else warned of.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mammoth
from lxml import etree

from selfrag_graph.base.file_warnings import leave_out, warn
from selfrag_graph.corpus.readers.html import to_markdown
from selfrag_graph.corpus.readers.shared.blocks import link
from selfrag_graph.corpus.readers.shared.office import checked_archive, find_all
from selfrag_graph.corpus.readers.word.equations import as_line
from selfrag_graph.corpus.readers.word.numbering import Numbering, attribute, setting
from selfrag_graph.corpus.readers.word.unread import drop_unread, page_colour
from selfrag_graph.corpus.records import Content

_STYLES = r"""
p[style-name='Title'] => h1:fresh
p[style-name^='toc '] => !
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name='Code'] => pre:separator('\n')
p[style-name='Source Code'] => pre:separator('\n')
p[style-name='HTML Preformatted'] => pre:separator('\n')
"""
_TEXT_PARTS = re.compile(r"word/(document|footnotes|endnotes)\d*\.xml")
# Word's own number of a paragraph stands between two of these, which no text may hold.
_LABEL = "\ufdd0"
# An item's indent, the marker that Markdown gave it, and Word's own label.
_LABELLED = re.compile(rf"(?m)(^[ >]*(?:(?:\d+\.|-) )*?)?(\d{{1,9}}\. |- )?{_LABEL}(.*?){_LABEL}")
_LEFT_OUT = {
    "blip": "pictures",
    "imagedata": "pictures",
    "chart": "charts",
    "relIds": "SmartArt",
    "textpath[@string]": "WordArt",
    "OLEObject": "embedded objects",
    "control": "ActiveX controls",
    "altChunk": "embedded documents",
    "subDoc": "linked documents",
    "tc/tbl": "the columns of a table that holds another",
}


def read(data: bytes, path: Path) -> Iterator[Content]:
    archive = checked_archive(data, path)
    parts = {
        name: _xml(archive, name) for name in filter(_TEXT_PARTS.fullmatch, archive.namelist())
    }
    numbering = Numbering(_xml(archive, "word/numbering.xml"), _xml(archive, "word/styles.xml"))
    for part in parts.values():
        _drop_deleted(part)
        leave_out(*drop_unread(part, numbering.styles, page_colour(archive)))
        leave_out(*(what for tag, what in _LEFT_OUT.items() if find_all(part, tag)))
        _unwrap(part)
        _spell_out(part, numbering)
    converted = mammoth.convert_to_html(
        _repacked(archive, parts),
        style_map=_STYLES,
        include_embedded_style_map=False,
        external_file_access=False,
        convert_image=mammoth.images.img_element(lambda image: {}),  # only its description
    )
    said = "\n".join(message.message for message in converted.messages)
    for tag in re.findall(r"(?m)^An unrecognised element was ignored: .*?(\w+)$", said):
        if any(find_all(part, f"{tag}//t") for part in parts.values()):
            leave_out(f"the text in <{tag}>")
    if "w:sym" in said or re.search("[\uf020-\uf0ff]", converted.value):
        leave_out("the meaning of some symbols")
    page = converted.value.replace("&quot; \\l &quot;", "#")  # how a field names a link's anchor
    if not (text := to_markdown(page, path)):
        warn(path, "holds no text")
    yield Content(_LABELLED.sub(_as_printed, text).replace(_LABEL, ""), {})


def _xml(archive: zipfile.ZipFile, name: str) -> Any:
    if name not in archive.namelist():
        return None
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    return etree.fromstring(archive.read(name), parser)


def _repacked(archive: zipfile.ZipFile, parts: dict[str, Any]) -> io.BytesIO:
    """Copy the file with these parts in place of its own, and without its pictures."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            if name in parts:
                copy.writestr(name, etree.tostring(parts[name]))
            elif name.endswith((".xml", ".rels")):
                copy.writestr(name, archive.read(name))
    return file


def _drop_deleted(part: Any) -> None:
    """Remove deleted text, and the second copy that a drawing has for older programs."""
    for choices in find_all(part, "AlternateContent"):
        fallback = choices.find("{*}Fallback")
        is_first_better = fallback is None or find_all(choices, "docPr[@hidden]")
        choices[:] = choices[:1] if is_first_better else [fallback]
    etree.strip_tags(part, "{*}AlternateContent", "{*}Choice", "{*}Fallback")
    for tag in ("del", "moveFrom"):
        for deleted in find_all(part, tag):
            deleted[:] = []


def _unwrap(part: Any) -> None:
    """Bring text out of the fields and shapes that mammoth doesn't look into."""
    for field in find_all(part, "fldSimple"):
        if address := re.match(r'\s*HYPERLINK "([^"]+)"', attribute(field, "instr") or ""):
            for text in find_all(field, "t"):
                text.text = link(text.text or "", address[1])
    etree.strip_elements(part, "{*}rt", "{*}rubyPr")  # a guide to pronunciation
    etree.strip_tags(part, "{*}fldSimple", "{*}dir", "{*}bdo", "{*}ruby", "{*}rubyBase")
    for box in reversed(find_all(part, "txbxContent")):
        for anchor in list(box.iterancestors("{*}p"))[:1]:
            for block in reversed(box):
                anchor.addnext(block)
    for old, new in {"cr": "br", "ptab": "tab"}.items():
        for element in find_all(part, old):
            element.tag = etree.QName(element, new).text
    for skipped in find_all(part, "tr/trPr/gridBefore"):  # a row that starts further right
        for _ in range(min(int(attribute(skipped) or 0), 63)):
            skipped.getparent().addnext(etree.Element(etree.QName(part, "tc")))


def _spell_out(part: Any, numbering: Numbering) -> None:
    """Write equations, chosen list entries and paragraphs' numbers as text."""

    def run(text: str) -> Any:
        element = etree.Element(etree.QName(part, "r"))
        etree.SubElement(element, etree.QName(part, "t")).text = text
        return element

    for tag in ("oMathPara", "oMath"):
        for equation in find_all(part, tag):
            equation.getparent().replace(equation, run(as_line(equation)))
    for choice in find_all(part, "fldChar/ffData/ddList"):
        at = int(setting(choice, "result") or setting(choice, "default") or 0)
        for entry in find_all(choice, "listEntry")[at : at + 1]:
            choice.getparent().getparent().addprevious(run(attribute(entry) or "")[0])
    for paragraph in find_all(part, "p"):
        deleted = paragraph.find("{*}pPr/{*}rPr/{*}del") is not None
        if not deleted and (label := numbering.label(paragraph)) and find_all(paragraph, "t"):
            paragraph.find("{*}pPr").addnext(run(f"{_LABEL}{label}{_LABEL} "))


def _as_printed(item: re.Match[str]) -> str:
    """Put Word's label in the place of the number that the Markdown list gave its item."""
    indent, number, label = item.groups("")
    if item[1] is None:  # it is inside a line, so no list's number is before it
        return number + label
    needs_bullet = number and not re.fullmatch(r"\d+[.)]", label)
    return f"{indent}- {label}" if needs_bullet else indent + label
