"""Read web pages, without their scripts, navigation and other boilerplate."""

import logging
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup, Tag
from bs4.dammit import EncodingDetector
from markdownify import MarkdownConverter

from selfrag_graph.base.files import check_limit, decode
from selfrag_graph.corpus.chunking import title_in
from selfrag_graph.corpus.readers.grid import as_markdown
from selfrag_graph.corpus.records import Content

logger = logging.getLogger(__name__)

_NEVER_CONTENT = """head, title, script, style, noscript, template, svg, iframe, nav, dialog,
    select, [hidden]:not([hidden=until-found]), [role=navigation], [role=banner],
    [role=contentinfo], [role=search], [role=dialog], a.headerlink,
    a[href^='#footnote-ref'], a[href^='#endnote-ref']"""
# These frame the page, unless they are part of an article: there they hold its title and notes.
_FRAME = """header, footer, aside, [role=complementary], div:is(#header, #footer, #nav, #navigation,
    #sidebar, #menu, .footer, .navbar, .sidebar, .breadcrumbs, .cookie-banner)"""
_CONTENT = "main, article, section, [role=main]"
_BLOCKS = "br, hr, p, div, li, dt, dd, h3, h4, h5, h6, blockquote, figcaption, summary, section"
_MAX_SPAN = 100


def read(data: bytes, path: Path) -> Iterator[Content]:
    declared = EncodingDetector.find_declared_encoding(data[:4096], is_html=True)
    yield content_of(decode(data, path, declared=bool(declared)), path)


def content_of(html: str, path: Path) -> Content:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about a page that looks like XML, or like a URL
        page = BeautifulSoup(html, "lxml")
    depth, level = 0, list[Tag]([page])
    while level := [inner for tag in level for inner in tag.children if isinstance(inner, Tag)]:
        check_limit("NESTING", depth := depth + 1, path)
    title = " ".join(page.title.get_text().split()) if page.title else ""
    _drop_boilerplate(page)
    _mark_formatting(page)
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        wrap=True,
        wrap_width=None,
        strip=["a", "img", "b", "strong", "i", "em", "video"],
    )
    if not (text := converter.convert_soup(page).strip()):
        logger.warning("%s holds no text, only pictures or scripts if anything", path)
    return Content(text, {"title": title} if title and not title_in(text) else {})


def _drop_boilerplate(page: BeautifulSoup) -> None:
    for tag in page.select(_NEVER_CONTENT):
        tag.extract()
    for tag in page.select("[style]"):
        if re.search(r"display\s*:\s*none", str(tag["style"]), re.IGNORECASE):
            tag.extract()
    has_main = page.select_one("main h1, article h1, [role=main] h1")
    for tag in page.select(_FRAME):
        if not (tag.css.closest(_CONTENT) or tag.select_one(_CONTENT)):
            if not has_main and (heading := tag.find("h1")):
                tag.insert_before(heading)
            tag.extract()
    # A table that holds headings or other tables lays out the page.
    for table in [t for t in page.find_all("table") if t.find(["table", "h1", "h2", "pre"])]:
        for row in _rows_of(table):
            for tag in [row, *row.find_all(["td", "th"], recursive=False)]:
                tag.name = "div"
        table.name = "div"


def _mark_formatting(page: BeautifulSoup) -> None:
    """Mark raised, lowered and struck text: 10³ must become 10^3, not 103."""
    for tag in page.find_all(["sup", "sub"]):
        if re.match(r"[-−+]?\d", tag.get_text()):
            if tag.name == "sup":
                tag.insert_before("^")
            elif (before := tag.find_previous(string=True)) and str(before)[-1:].isdigit():
                tag.insert_before("_")
    for tag in page.find_all(["del", "s", "strike"]):
        if tag.get_text().strip():
            tag.insert_before("~~")
            tag.insert_after("~~")
            tag.name = "span"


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


class _Converter(MarkdownConverter):
    def convert_table(self, table: Tag, *_: Any, **__: Any) -> str:
        """Repeat a cell in each row or column that it spans, so that a row stands alone."""
        rows = [list(row.find_all(["td", "th"], recursive=False)) for row in _rows_of(table)]
        caption = _text_of(table.caption) if table.caption else ""
        if _is_fields(rows):
            return "\n".join(["\n", caption, "", *map(_fields, rows), "\n"])
        grid: list[dict[int, str]] = [{} for _ in rows]
        for at, cells in enumerate(rows):
            column = 0
            for cell in cells:
                while column in grid[at]:
                    column += 1
                text = _text_of(cell)
                # A title over the table, or over some of its columns, is given once.
                across = [text] + [text if at and len(cells) > 1 else ""] * (
                    _span(cell, "colspan") - 1
                )
                for below in grid[at : at + _span(cell, "rowspan")]:
                    below.update(enumerate(across, column))
                column += len(across)
        lines = [[row.get(n, "") for n in range(max(row, default=-1) + 1)] for row in grid]
        return f"\n\n{caption}\n\n{as_markdown(lines)}\n\n"


def _span(cell: Tag, name: str) -> int:
    given = str(cell.get(name, "")).strip()[:6]
    return min(max(int(given), 1), _MAX_SPAN) if given.isdecimal() else 1
