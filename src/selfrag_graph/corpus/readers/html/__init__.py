"""Read web pages, without their scripts, navigation and other boilerplate."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from selfrag_graph.base.file_warnings import leave_out, warn
from selfrag_graph.base.files import check_limit, decode
from selfrag_graph.corpus.chunking import title_in
from selfrag_graph.corpus.readers.html.unread import drop_unread, links_styles, with_styles_inlined
from selfrag_graph.corpus.readers.shared.blocks import link, list_number
from selfrag_graph.corpus.readers.shared.tables import Cell, merged_table
from selfrag_graph.corpus.records import Content

_NEVER_CONTENT = """head, title, script, style, noscript, template, svg, nav, dialog,
    select, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=dialog],
    a.headerlink, a[href^='#footnote-ref'], a[href^='#endnote-ref']"""
_MEDIA = {"pictures": "img", "other media": "video, audio, object, embed, canvas, iframe"}
# These frame the page, unless they are part of an article: there they hold its title and notes.
_FRAME = """header, footer, aside, [role=complementary], div:is(#header, #footer, #nav, #navigation,
    #sidebar, #menu, .footer, .navbar, .sidebar, .breadcrumbs, .cookie-banner)"""
_CONTENT = "main, article, section, [role=main]"
_BLOCKS = """br, hr, p, div, li, dt, dd, h3, h4, h5, h6, blockquote, figcaption, summary, section,
    td, th"""
_FORMULA_SIGNS = {
    "mfrac": "/",
    "msup": "^",
    "msub": "_",
    "msubsup": "_^",
    "munder": "_",
    "munderover": "_^",
    "mroot": [" root "],
}
_LIST_FORMS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}


def read(data: bytes, path: Path) -> Iterator[Content]:
    declared = EncodingDetector.find_declared_encoding(data[:4096], is_html=True)
    page = _parse(decode(data, path, declared=bool(declared)), path)
    title = " ".join(page.title.get_text().split()) if page.title else ""
    if not (text := _markdown(page, path)):
        warn(path, "holds no text, only pictures or scripts if anything")
    yield Content(text, {"title": title} if title and not title_in(text) else {})


def to_markdown(html: str, path: Path) -> str:
    """Convert HTML that is part of a file in another format."""
    return _markdown(_parse(html, path), path)


def _parse(html: str, path: Path) -> BeautifulSoup:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about a page that looks like XML, or like a URL
        page = BeautifulSoup(html, "lxml")
    depth, level = 0, list[Tag]([page])
    while level := [inner for tag in level for inner in tag.children if isinstance(inner, Tag)]:
        check_limit("NESTING", depth := depth + 1, path)
    return page


def _markdown(page: BeautifulSoup, path: Path) -> str:
    has_linked_styles = links_styles(page)
    if page.style:
        page = _parse(with_styles_inlined(page), path)
    _spell_out_fields(page)
    _drop_boilerplate(page)
    leave_out(*drop_unread(page, has_linked_styles))
    leave_out(*(what for what, tags in _MEDIA.items() if page.select_one(tags)))
    for frame in page.select("iframe"):
        frame.extract()
    _spell_out_formulas(page)
    _label_items(page)
    _mark_figures_and_links(page)
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        wrap=True,
        wrap_width=None,
        strip=["a", "img", "b", "strong", "i", "em", "video"],
    )
    converter.path = path
    return converter.convert_soup(page).strip()


def _spell_out_fields(page: BeautifulSoup) -> None:
    # Elsewhere an empty box is mostly a switch that opens a menu.
    for box in page.select("""input[type=checkbox][checked], :is(p, li, td, th, label, h1, h2, h3,
        h4, h5, h6) input:is([type=checkbox], [type=radio])"""):
        _set_apart(box, "[x]" if box.has_attr("checked") else "[ ]")
    for field in page.select(
        "input[value]:is(:not([type]), [type=text], [type=number], [type=date])"
    ):
        _set_apart(field, str(field["value"]))


def _set_apart(field: Tag, text: str) -> None:
    before, after = field.find_previous(string=True), field.find_next(string=True)
    left, right = (" " * bool(c.strip()) for c in (str(before or "")[-1:], str(after or "")[:1]))
    field.append(left + text + right)


def _spell_out_formulas(page: BeautifulSoup) -> None:
    """Keep MathML's figures apart: a half must become 1/2, not 12."""
    for formula in page.select("math[alttext]"):
        formula.string = str(formula["alttext"])
    for tag in page.select("math :is(annotation, annotation-xml)"):
        tag.extract()
    for name, signs in _FORMULA_SIGNS.items():
        for tag in page.find_all(name):
            for sign, part in zip(signs, tag.find_all(True, recursive=False)[1:], strict=False):
                part.insert_before(sign)
    for part in page.select(f":is({', '.join(_FORMULA_SIGNS)}) > :not(mi, mn, mo), msqrt"):
        part.insert(0, "√(" if part.name == "msqrt" else "(")
        part.append(")")


def _drop_boilerplate(page: BeautifulSoup) -> None:
    for tag in page.select(_NEVER_CONTENT):
        tag.extract()
    has_main = page.select_one("main h1, article h1, [role=main] h1")
    for tag in page.select(_FRAME):
        if not (tag.css.closest(_CONTENT) or tag.select_one(_CONTENT)):
            if not has_main and (heading := tag.find("h1")):
                tag.insert_before(heading)
            tag.extract()
    for table in list(filter(_lays_out_the_page, page.find_all("table"))):
        for row in _rows_of(table):
            for tag in [row, *row.find_all(["td", "th"], recursive=False)]:
                tag.name = "div"
        table.name = "div"


def _lays_out_the_page(table: Tag) -> bool:
    """Such a table holds headings, or holds other tables and has no header of its own."""
    if table.find(["h1", "h2", "pre"]):
        return True
    if not table.find("table"):
        return False
    outside_cells = table.select_one(":is(table, thead, tbody, tr) > table")
    return bool(outside_cells) or not any(
        row.find("th", recursive=False) for row in _rows_of(table)
    )


def _mark_figures_and_links(page: BeautifulSoup) -> None:
    """10³ must become 10^3, not 103."""
    for tag in page.find_all(["sup", "sub"]):
        if re.match(r"[-−+]?\d", tag.get_text()):
            if tag.name == "sup":
                tag.insert_before("^")
            elif (before := tag.find_previous(string=True)) and str(before)[-1:].isdigit():
                tag.insert_before("_")
    for tag in page.select(f"a[href]:not(pre a, code a, :has({_BLOCKS}, h1, h2, img))"):
        tag.string = link(re.sub(r"\s+", " ", tag.get_text()), str(tag["href"]))


def _text_of(cell: Tag) -> str:
    for block in cell.select(_BLOCKS):
        block.insert_before(" ")
        block.insert_after(" ")
    for image in cell.select("img[alt]"):  # often a tick or a cross
        image.replace_with(f" {image['alt']} ")
    return " ".join(cell.get_text().split())


def _is_fields(rows: list[list[Tag]]) -> bool:
    """Tell whether each row is a name and its value, so that none is a header."""
    shapes = {tuple(cell.name for cell in row) for row in rows if len(row) > 1}
    return bool(shapes) and all(shape == ("th", "td") * (len(shape) // 2) for shape in shapes)


def _fields(row: list[Tag]) -> str:
    texts = list(map(_text_of, row))
    if len(texts) < 2:
        return "".join(f"\n{text}\n" for text in texts)
    pairs = zip(texts[::2], texts[1::2], strict=True)
    return "\n".join(f"- {name.rstrip(':')}: {value}" for name, value in pairs)


def _rows_of(table: Tag) -> list[Tag]:
    return [row for row in table.find_all("tr") if row.find_parent("table") is table]


def _label_items(page: BeautifulSoup) -> None:
    """Write the labels of lists that don't just count up in figures."""
    for numbered in page.select("ol[type]:not([type='1']), ol[reversed], ol:has(> li[value])"):
        items = numbered.find_all("li", recursive=False)
        step = -1 if numbered.has_attr("reversed") else 1
        number = _whole(numbered, "start", len(items) if step < 0 else 1) - step
        form = _LIST_FORMS.get(str(numbered.get("type")), "decimal")
        for item in items:
            number = _whole(item, "value", number + step)
            opening = item.select_one(":scope > p:first-child") or item
            opening.insert(0, f"{list_number(number, form)}. ")
        numbered.name = "ul"


class _Converter(MarkdownConverter):
    path: Path

    def convert_table(self, table: Tag, *_: Any, **__: Any) -> str:
        if table.find_parent("table"):  # it becomes the text of the outer table's cell
            return ""
        rows = [list(row.find_all(["td", "th"], recursive=False)) for row in _rows_of(table)]
        caption = _text_of(table.caption) if table.caption else ""
        if _is_fields(rows):
            return "\n".join(["\n", caption, "", *map(_fields, rows), "\n"])
        headed = any(len(row) > 1 and all(map(_stands_out, row)) for row in rows[:2]) or None
        cells = [list(map(_cell, row)) for row in rows]
        return f"\n\n{caption}\n\n{merged_table(cells, self.path, headed)}\n\n"


def _stands_out(cell: Tag) -> bool:
    words = (text for text in cell.find_all(string=True) if text.strip())
    return all(text.find_parent(["thead", "th", "b", "strong"]) for text in words)


def _cell(tag: Tag) -> Cell:
    return Cell(_text_of(tag), _whole(tag, "colspan", 1), _whole(tag, "rowspan", 1))


def _whole(tag: Tag, name: str, default: int) -> int:
    given = str(tag.get(name, "")).strip()[:6]
    return int(given) if given.isdecimal() else default
