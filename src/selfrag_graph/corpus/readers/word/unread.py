"""Take out of a Word file the text that is hidden, struck out or in its background's colour."""

import re
import zipfile
from collections.abc import Iterator
from typing import Any

from lxml import etree

from selfrag_graph.base.file_warnings import HIDDEN, STRUCK
from selfrag_graph.corpus.readers.shared.colours import BLACK, WHITE, Colour, colour, unseen
from selfrag_graph.corpus.readers.shared.office import find_all
from selfrag_graph.corpus.readers.word.numbering import attribute, with_styles

Styles = dict[str | None, Any]

_UNREAD = {"vanish": HIDDEN, "strike": STRUCK, "dstrike": STRUCK}
_OFF = ("0", "false", "off")


def page_colour(archive: zipfile.ZipFile) -> Colour | None:
    """Return None if a picture or a shape may lie behind the text."""
    names = filter(re.compile(r"word/(document|header|footer)\d*\.xml").match, archive.namelist())
    xml = b"".join(map(archive.read, names))
    if re.search(rb":wrapNone|position:absolute|<v:background", xml):
        return None
    own = re.search(rb':background [^>]*?color="(\w+)', xml)
    return (own and colour(own[1].decode())) or WHITE


def drop_unread(part: Any, styles: Styles, page: Colour | None) -> Iterator[str]:
    """Empty such runs, be they so directly or by a style. Yield why, and what is in doubt."""
    for run in find_all(part, "r"):
        if what := _why_unread(run, styles, page):
            yield from [what] if "".join(run.itertext("{*}t")).strip() else []
        if what in (HIDDEN, STRUCK):
            etree.strip_elements(run, "{*}t", "{*}sym", "{*}footnoteReference")
    for shape in find_all(part, "docPr[@hidden]"):
        if shape.get("hidden") not in _OFF:
            shape.getparent().clear()
            yield HIDDEN


def _why_unread(run: Any, styles: Styles, page: Colour | None) -> str | None:
    paragraph = with_styles(next(run.iterancestors("{*}p"), run), "pPr/pStyle", styles)
    own = _settings(with_styles(run, "rPr/rStyle", styles) + paragraph[1:], "rPr")
    for tag, what in _UNREAD.items():
        if tag in own and attribute(own[tag]) not in _OFF:
            return what
    if not "".join(each.text or "" for each in run.iterfind("{*}t")).strip():
        return None  # it is a space, or holds a text box, which has its own colours
    text, highlight = (colour(attribute(own.get(tag))) for tag in ("color", "highlight"))
    if highlight:  # text of no colour turns white on dark shading, but not on this
        return unseen(text or BLACK, highlight)
    shadings = [own.get("shd"), _settings(paragraph, "pPr").get("shd")]
    return unseen(text, next(_behind(run, shadings, styles), page)) if text else None


def _settings(sources: list[Any], group: str) -> dict[str, Any]:
    """Map the name of each setting in a group, such as `rPr`, to the first source's that has it."""
    found = (each for source in reversed(sources) for each in source.iterfind(f"{{*}}{group}/*"))
    return {each.tag.rpartition("}")[2]: each for each in found}


def _behind(run: Any, shadings: list[Any], styles: Styles) -> Iterator[Colour | None]:
    """Yield the colours behind a run, nearest first. A text box's or a table style's is None."""
    yield from _shades(shadings)
    for outer in run.iterancestors("{*}tc", "{*}tbl", "{*}txbxContent"):
        by_style = with_styles(outer, "tblPr/tblStyle", styles)[1:]
        if outer.tag.endswith("Content") or any(find_all(style, "shd") for style in by_style):
            yield None
        yield from _shades(outer.findall("*/{*}shd"))


def _shades(shadings: list[Any]) -> Iterator[Colour | None]:
    for shading in shadings:
        if attribute(shading) not in ("clear", "nil", None):  # a pattern
            yield colour(attribute(shading, "color")) if attribute(shading) == "solid" else None
        elif fill := colour(attribute(shading, "fill")):
            yield fill
