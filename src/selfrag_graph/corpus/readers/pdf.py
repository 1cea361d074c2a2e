"""Read PDF files: the lines of text on each page, with their positions and fonts."""

import ctypes
import logging
import math
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from selfrag_graph.corpus.readers.layout import Cell, PdfLine, as_text
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

logger = logging.getLogger(__name__)

_PDFIUM = threading.Lock()  # it isn't safe for threads, even on different files
# In font sizes: wider than the gaps of justified text, and narrower than two cells' padding.
_CELL_GAP = 0.9
# What PDFium puts for a hyphen at the end of a line. It joins the two lines.
_LINE_END_HYPHEN = "\x02\ufffe"
_WRITTEN_FIELDS = (
    raw.FPDF_FORMFIELD_TEXTFIELD,
    raw.FPDF_FORMFIELD_COMBOBOX,
    raw.FPDF_FORMFIELD_LISTBOX,
)


def read(data: bytes, path: Path) -> Iterator[Content]:
    pages, scanned = [], []
    with _PDFIUM, closing(_open(data, path)) as document:
        if document.get_formtype() == raw.FORMTYPE_ACRO_FORM:
            document.init_forms()
        for number, page in enumerate(document, 1):
            with closing(page):
                pages.append(list(_lines(page.get_textpage(), page.get_cropbox())))
                for field in _fields(page) if document.formenv else ():
                    _fill_in(pages[-1], field)
                if not pages[-1] and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])):
                    scanned.append(str(number))
    if not any(pages):
        raise InputError(f"{path} has no text, so it is scanned or blank: run OCR on it")
    if scanned:
        logger.warning("%s has no text on page %s: if scanned, run OCR", path, ", ".join(scanned))
    yield Content(as_text(pages), {})


def _open(data: bytes, path: Path) -> Any:
    try:
        return pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError(f"{path} is encrypted: save a copy without the password") from None
        raise


def _lines(page: Any, box: tuple[float, float, float, float]) -> Iterator[PdfLine]:
    """Yield a page's lines in the order that the file draws them, which keeps columns apart."""
    characters = "".join(
        chr(min(raw.FPDFText_GetUnicode(page, at), 0x10FFFF)) for at in range(page.count_chars())
    )
    for line in re.finditer(rf"[^\r\n{_LINE_END_HYPHEN}]+[{_LINE_END_HYPHEN}]?", characters):
        words = list(re.compile(r"\S+").finditer(characters, *line.span()))
        if not words:
            continue
        longest = max(words, key=lambda word: len(word[0])).start()
        size = _size(page, longest)
        cells: list[Cell] = []
        for word in words:
            ends = [page.get_charbox(at, loose=True) for at in (word.start(), word.end() - 1)]
            left, right = min(end[0] for end in ends), max(end[2] for end in ends)
            text = _clean(word[0])
            if cells and max(left - cells[-1].right, cells[-1].left - right) < _CELL_GAP * size:
                last = cells.pop()
                text = f"{last.text} {text}"
                left, right = min(left, last.left), max(right, last.right)
            cells.append(Cell(text, left, right))
        baseline, across = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetCharOrigin(page, longest, across, baseline)
        fonts = [_font(page, word.start()) for word in (words[0], words[-1])]
        yield PdfLine(
            cells=cells,
            y=box[3] - baseline.value,
            page_height=box[3] - box[1],
            size=size,
            bold=all("bold" in font for font in fonts),
            monospace=all(re.search("mono|courier|consolas", font) for font in fonts),
        )


def _fields(page: Any) -> Iterator[PdfLine]:
    """Yield the values of a form's fields, which aren't in the page's own text."""
    form, (_, bottom, _, top) = page.formenv, page.get_cropbox()
    for at in range(raw.FPDFPage_GetAnnotCount(page)):
        field, box = raw.FPDFPage_GetAnnot(page, at), raw.FS_RECTF()
        kind, text = raw.FPDFAnnot_GetFormFieldType(form, field), ""
        if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
            text = "[x]" if raw.FPDFAnnot_IsChecked(form, field) else "[ ]"
        elif kind in _WRITTEN_FIELDS:
            size = raw.FPDFAnnot_GetFormFieldValue(form, field, None, 0)
            value = (ctypes.c_ushort * (size // 2))()
            raw.FPDFAnnot_GetFormFieldValue(form, field, value, size)
            text = " ".join(bytes(value)[:-2].decode("utf-16-le", "replace").split())
        hidden = raw.FPDFAnnot_GetFlags(field) & raw.FPDF_ANNOT_FLAG_HIDDEN
        raw.FPDFAnnot_GetRect(field, box)
        raw.FPDFPage_CloseAnnot(field)
        if text and not hidden:
            y = top - (box.top + box.bottom) / 2
            yield PdfLine([Cell(text, box.left, box.right)], y, top - bottom, 10, False, False)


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
        line.cells[at] = Cell(f"{first.text} {last.text}", first.left, max(first.right, last.right))
    elif above := [line for line in lines if line.y < field.y]:
        label = max(above, key=lambda line: line.y)
        lines.insert(lines.index(label) + 1, field)
    else:
        lines.insert(0, field)


def _clean(word: str) -> str:
    """Turn ligatures and Arabic letter shapes into plain letters, and join surrogate pairs."""
    word = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    word = re.sub(f"[{_LINE_END_HYPHEN}]", "\xad", word).replace("\0", "")
    return re.sub(
        "[\ufb00-\ufdff\ufe70-\ufefc]", lambda c: unicodedata.normalize("NFKC", c[0]), word
    )


def _size(page: Any, at: int) -> float:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(page, at, matrix)
    return round(float(raw.FPDFText_GetFontSize(page, at)) * math.hypot(matrix.c, matrix.d), 1)


def _font(page: Any, at: int) -> str:
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(page, at, name, len(name), None)
    return name.value.decode(errors="replace").lower()
