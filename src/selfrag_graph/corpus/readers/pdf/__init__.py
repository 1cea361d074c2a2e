"""Read PDF files, and warn of what on their pages couldn't be read.

`page` takes words from PDFium. `lines` and `table_borders` put them in lines and cells, and
`layout` and `tables` write those as Markdown.
"""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from selfrag_graph.base.file_warnings import listed, warn
from selfrag_graph.corpus.readers.pdf.annotations import fill_in, form_fields, has_notes
from selfrag_graph.corpus.readers.pdf.layout import as_text
from selfrag_graph.corpus.readers.pdf.lines import Box, PdfLine, Word
from selfrag_graph.corpus.readers.pdf.page import Page
from selfrag_graph.corpus.readers.pdf.table_borders import lines_of
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

_PDFIUM = threading.Lock()  # it isn't safe for threads, even on different files
_LARGE_PICTURES = 0.05  # of the page, which leaves out most logos
_WORDS_ON_A_BACKGROUND = 30  # a scan has fewer on it: a stamp, or a page number
# No Arabic word has a letter three times running. A font with a wrong table of letters gives that.
_MISSPELT = re.compile(r"([\u0621-\u063a\u0641-\u064a])\1\1")
# A font's own symbols. At the start of a line they are bullets, but for ticked boxes.
_PRIVATE = re.compile("(?<=.)[\ue000-\uf8ff\U000f0000-\U0010ffff]|[\uf078\uf0fb-\uf0fe]")
_MATH_FONT = re.compile("math|cmmi|cmex")

_NO_TEXT = "no text on page %s: if scanned, run OCR"
_PICTURES = "pictures on page %s: any text in them is left out, unless you run OCR"
_LETTERS = "characters on page %s that its fonts don't identify: check the text, or run OCR"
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
                page = Page(source)
                words, (rules, pictures, tick_boxes) = page.words(), page.drawings()
                pages.append(lines := lines_of(words, rules, page.height))
                for field in form_fields(source, page) if document.formenv else ():
                    fill_in(lines, field)
                found = {
                    _NO_TEXT: not lines and raw.FPDFPage_CountObjects(source),
                    _PICTURES: lines and _has_large_pictures(page, pictures, words),
                    _LETTERS: page.has_unknown_characters() or _is_garbled(lines),
                    _TICKS: len(tick_boxes) > 1 and not document.formenv,
                    _FORMULAS: sum(bool(_MATH_FONT.search(w.font)) for w in words) > 2,
                    _NOTES: has_notes(source),
                }
            for doubt in filter(found.get, found):
                doubts[doubt].append(number)
    if not any(pages):
        raise InputError(f"{path} has no text, so it is scanned or blank: run OCR on it")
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


def _has_large_pictures(page: Page, pictures: list[Box], words: list[Word]) -> bool:
    """A picture under much text is a background, or a scan that has been through OCR."""
    area = 0.0
    for box in pictures:
        share = (box.right - box.left) * (box.bottom - box.top) / (page.width * page.height or 1)
        if share < _LARGE_PICTURES or sum(w.is_in(box) for w in words) < _WORDS_ON_A_BACKGROUND:
            area += share
    return area >= _LARGE_PICTURES


def _is_garbled(lines: list[PdfLine]) -> bool:
    text = "\n".join(line.text for line in lines)
    return len(_MISSPELT.findall(text)) > 2 or bool(_PRIVATE.search(text))
