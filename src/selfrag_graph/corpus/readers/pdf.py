"""Read PDF files, and warn of what on their pages couldn't be read."""

import ctypes
import logging
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from selfrag_graph.corpus.readers.layout import as_text
from selfrag_graph.corpus.readers.pdf_page import Page
from selfrag_graph.corpus.readers.printed import Box, Cell, PdfLine, Word
from selfrag_graph.corpus.readers.ruled import lines_of
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

logger = logging.getLogger(__name__)

_PDFIUM = threading.Lock()  # it isn't safe for threads, even on different files
_WRITTEN_FIELDS = (
    raw.FPDF_FORMFIELD_TEXTFIELD,
    raw.FPDF_FORMFIELD_COMBOBOX,
    raw.FPDF_FORMFIELD_LISTBOX,
)
_NOTE_KINDS = (
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_FREETEXT,
    raw.FPDF_ANNOT_STAMP,
    raw.FPDF_ANNOT_STRIKEOUT,
    raw.FPDF_ANNOT_FILEATTACHMENT,
)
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
            logger.warning("%s is an XFA form, whose fields are left out: print it to PDF", path)
        if document.count_attachments():
            logger.warning("%s has attached files, which are left out", path)
        for number, source in enumerate(document, 1):
            with closing(source):
                page = Page(source)
                words, (rules, pictures, tick_boxes) = page.words(), page.drawings()
                pages.append(lines := lines_of(words, rules, page.height))
                for field in _fields(source, page) if document.formenv else ():
                    _fill_in(lines, field)
                found = {
                    _NO_TEXT: not lines and raw.FPDFPage_CountObjects(source),
                    _PICTURES: lines and _has_large_pictures(page, pictures, words),
                    _LETTERS: page.has_unknown_characters() or _is_garbled(lines),
                    _TICKS: len(tick_boxes) > 1 and not document.formenv,
                    _FORMULAS: sum(bool(_MATH_FONT.search(w.font)) for w in words) > 2,
                    _NOTES: _has_notes(source),
                }
            for doubt in filter(found.get, found):
                doubts[doubt].append(number)
    if not any(pages):
        raise InputError(f"{path} has no text, so it is scanned or blank: run OCR on it")
    text, unclear = as_text(pages)
    for doubt, numbers in [*doubts.items(), (_TABLES, sorted(unclear))]:
        if numbers:
            more = f" and {len(numbers) - 10} more" if len(numbers) > 10 else ""
            logger.warning(f"%s has {doubt}", path, ", ".join(map(str, numbers[:10])) + more)
    yield Content(text, {})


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


def _annotations(source: Any) -> Iterator[Any]:
    for at in range(raw.FPDFPage_GetAnnotCount(source)):
        annotation = raw.FPDFPage_GetAnnot(source, at)
        try:
            if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                yield annotation
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _has_notes(source: Any) -> bool:
    kinds = {raw.FPDFAnnot_GetSubtype(annotation) for annotation in _annotations(source)}
    return not kinds.isdisjoint(_NOTE_KINDS)


def _fields(source: Any, page: Page) -> Iterator[PdfLine]:
    """Yield the values of a form's fields, which aren't in the page's own text."""
    form = source.formenv
    for field in _annotations(source):
        kind, text = raw.FPDFAnnot_GetFormFieldType(form, field), ""
        if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
            text = "[x]" if raw.FPDFAnnot_IsChecked(form, field) else "[ ]"
        elif kind in _WRITTEN_FIELDS:
            size = raw.FPDFAnnot_GetFormFieldValue(form, field, None, 0)
            value = (ctypes.c_ushort * (size // 2))()
            raw.FPDFAnnot_GetFormFieldValue(form, field, value, size)
            text = " ".join(bytes(value)[:-2].decode("utf-16-le", "replace").split())
        if text:
            raw.FPDFAnnot_GetRect(field, edges := raw.FS_RECTF())
            box = page.box(edges.left, edges.bottom, edges.right, edges.top)
            y = (box.top + box.bottom) / 2
            yield PdfLine([Cell(text, box.left, box.right)], y, page.height, 10, False, False)


def _fill_in(lines: list[PdfLine], field: PdfLine) -> None:
    """Put a field with the nearest words beside it, or else under the line above it."""
    [own] = field.cells
    beside = [
        (max(cell.left - own.right, own.left - cell.right), at, line)
        for line in lines
        if abs(line.y - field.y) <= line.size * 1.25
        for at, cell in enumerate(line.cells)
    ]
    if beside:
        _, at, line = min(beside, key=lambda near: (abs(near[2].y - field.y) // 6, near[0]))
        first, last = sorted([line.cells[at], own], key=lambda cell: cell.left)
        text = f"{first.text} {last.text}".strip()
        wider = Cell(text, first.left, max(first.right, last.right))
        line.cells[at] = line.cells[at]._replace(text=text) if line.grid else wider
    elif above := [line for line in lines if line.y < field.y]:
        label = max(above, key=lambda line: line.y)
        lines.insert(lines.index(label) + 1, field)
    else:
        lines.insert(0, field)
