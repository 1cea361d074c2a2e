"""Read PDF files, and warn of what on their pages couldn't be read.

`page` takes words from PDFium, or `ocr` from a scan, and `unread` finds those to leave out. `lines`
and `table_borders` put them in lines and cells, and `layout` and `tables` write those as Markdown.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from string import punctuation
from typing import Any
from unicodedata import normalize

import pypdfium2 as pdfium
from pypdfium2 import raw

from selfrag_graph.base.file_warnings import STRUCK, listed, warn
from selfrag_graph.corpus.readers import has_ocr
from selfrag_graph.corpus.readers.pdf.annotations import (
    add_links,
    fill_in,
    form_fields,
    has_notes,
    struck_out,
)
from selfrag_graph.corpus.readers.pdf.layout import as_text
from selfrag_graph.corpus.readers.pdf.lines import RIGHT_TO_LEFT, PdfLine, Word
from selfrag_graph.corpus.readers.pdf.ocr import has_shapes_like_letters, scanned_lines
from selfrag_graph.corpus.readers.pdf.page import Page
from selfrag_graph.corpus.readers.pdf.table_borders import lines_of
from selfrag_graph.corpus.readers.pdf.unread import ASTRAY, WATERMARK, unread
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

_PDFIUM = threading.Lock()  # it isn't safe for threads, even on different files
_ICON = 14  # points
# No Arabic word has a letter three times running. A font with a wrong table of letters gives that.
_MISSPELT = re.compile(r"([\u0621-\u063a\u0641-\u064a])\1\1")
# A font's own symbols. At the start of a line they are bullets, but for ticked boxes.
_PRIVATE = re.compile("(?<=.)[\ue000-\uf8ff\U000f0000-\U0010ffff]|[\uf078\uf0fb-\uf0fe]")
_MATH_FONT = re.compile("math|cmmi|cmex")

_INSTALL = "pip install 'selfrag-graph[ocr]'"
_NO_TEXT = f"no text on page %s: to read a scan, {_INSTALL}"
_ILLEGIBLE = "nothing that OCR can read on page %s"
_SCANNED = "a scan on page %s, which was read by OCR: check the figures that matter"
_PICTURES = "pictures on page %s: any text in them is left out"
_LETTERS = "characters on page %s that its fonts don't identify: check the text"
_KOREAN = "Korean on page %s, where a word that is broken at a line's end gains a space"
_SIDES = "figures in right-to-left text on page %s, whose punctuation may have changed sides"
_TICKS = "drawn boxes on page %s: which of them are ticked is left out"
_FORMULAS = "formulas on page %s, whose fractions and powers may be lost: check the text"
_NOTES = "comments or attachments on page %s, which are left out"
_TABLES = "a table or chart on page %s whose columns or header are unclear: check the text"


def read(data: bytes, path: Path) -> Iterator[Content]:
    pages: list[list[PdfLine]] = []
    doubts: dict[str, list[int]] = defaultdict(list)
    with _PDFIUM, closing(_open(data, path)) as document:
        if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
            document.init_forms()
        elif document.get_formtype() != raw.FORMTYPE_NONE:
            warn(path, "is an XFA form, whose fields are left out: print it to PDF")
        if document.count_attachments():
            warn(path, "has attached files, which are left out")
        for number, source in enumerate(document, 1):
            with closing(source):
                lines, found = _read_page(source)
            pages.append(lines)
            for doubt in dict.fromkeys(found):
                doubts[doubt].append(number)
    if not any(pages):
        advice = "" if has_ocr() else f": if it is scanned, {_INSTALL}"
        raise InputError(f"{path} has no text that can be seen{advice}")
    text, unclear = as_text(pages)
    for doubt, numbers in [*doubts.items(), (_TABLES, sorted(unclear))]:
        if numbers:
            warn(path, f"has {doubt}", listed(numbers))
    yield Content(text, {}, paged=True)


def _open(data: bytes, path: Path) -> Any:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError(f"{path} is encrypted: save a copy without the password") from None
        raise


def _read_page(source: Any) -> tuple[list[PdfLine], list[str]]:
    """Return a page's lines, and the warnings that it calls for."""
    page = Page(source)
    words, (rules, pictures, tick_boxes) = page.words(), page.drawings()
    sizes = [(box.right - box.left, box.bottom - box.top) for box in pictures]
    sizes = [size for size in sizes if min(size) > _ICON]
    scanned = sum(across * down for across, down in sizes) > page.width * page.height / 2
    # A scanner may stamp a date or a number on a page's margin.
    is_bare = not words or (scanned and not any(0.1 < w.y / page.height < 0.9 for w in words))
    needs_ocr = is_bare and (sizes or has_shapes_like_letters(page))
    if needs_ocr and has_ocr() and (lines := scanned_lines(page)):
        return lines, [_SCANNED]
    unseen = dict(unread(page, words, rules, scanned))
    left_out = {word: reason for word, reason in unseen.items() if reason != ASTRAY}
    left_out |= {w: STRUCK for box in struck_out(source, page) for w in words if w.is_in(box)}
    words = [word for word in words if word not in left_out]
    add_links(source, page, words)
    lines = lines_of(words, rules, page.height)
    for field in form_fields(source, page) if source.formenv else ():
        fill_in(lines, field)
    text = "\n".join(line.text for line in lines)
    found = {
        _ILLEGIBLE if has_ocr() else _NO_TEXT: needs_ocr,
        _PICTURES: words and sizes,
        ASTRAY: ASTRAY in unseen.values(),
        _LETTERS: page.has_unknown_characters() or _is_garbled(text, words),
        _KOREAN: re.search("[가-힣]\n[가-힣]", text),
        _SIDES: re.search(rf"{RIGHT_TO_LEFT}(?: ?\d+[^\w\s]| ?[^\w\s]\d)", text),
        _TICKS: len(tick_boxes) > 1 and not source.formenv,
        _FORMULAS: sum(bool(_MATH_FONT.search(w.font)) for w in words) > 2,
        _NOTES: has_notes(source),
    }
    reasons = [*left_out.values(), *[WATERMARK] * page.has_slanted_text]
    return lines, [
        *filter(found.get, found),
        *(f"{r} on page %s, which is left out" for r in reasons),
    ]


def _is_garbled(text: str, words: list[Word]) -> bool:
    by_font: dict[str, list[str]] = defaultdict(list)
    for word in words:
        by_font[word.font].append(word.text)
    is_misspelt = len(_MISSPELT.findall(text)) > 2
    return is_misspelt or bool(_PRIVATE.search(text)) or any(map(_is_no_language, by_font.values()))


def _is_no_language(words: list[str]) -> bool:
    """A font with a wrong table of letters gives mostly signs, or words with hardly a vowel."""
    signs = [sign for sign in "".join(words) if sign in punctuation]
    latin = "".join(word for word in words if re.search("[A-Za-z]{3}", word)).lower()
    letters = "".join(filter(str.isalpha, normalize("NFD", latin)))
    few_vowels = len(letters) > 60 and sum(map(letters.count, "aeiouy")) < len(letters) / 4.5
    return few_vowels or (len(set(signs)) > 3 and len(signs) > sum(map(len, words)) / 2)
