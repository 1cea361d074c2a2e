"""Read what is laid over a PDF's page: a form's fields, links, strokes and comments."""

import ctypes
import re
from collections.abc import Iterator
from typing import Any

from pypdfium2 import raw

from selfrag_graph.corpus.readers.pdf.lines import Box, Cell, PdfLine, Word
from selfrag_graph.corpus.readers.pdf.page import Page
from selfrag_graph.corpus.readers.shared.blocks import link

_WRITTEN_FIELDS = (
    raw.FPDF_FORMFIELD_TEXTFIELD,
    raw.FPDF_FORMFIELD_COMBOBOX,
    raw.FPDF_FORMFIELD_LISTBOX,
)
_NOTE_KINDS = (
    raw.FPDF_ANNOT_TEXT,
    raw.FPDF_ANNOT_FREETEXT,
    raw.FPDF_ANNOT_STAMP,
    raw.FPDF_ANNOT_FILEATTACHMENT,
)


def has_notes(source: Any) -> bool:
    kinds = {raw.FPDFAnnot_GetSubtype(annotation) for annotation in _annotations(source)}
    return not kinds.isdisjoint(_NOTE_KINDS)


def struck_out(source: Any, page: Page) -> Iterator[Box]:
    """Yield the places that a reviewer has struck out."""
    for mark in _annotations(source):
        if raw.FPDFAnnot_GetSubtype(mark) == raw.FPDF_ANNOT_STRIKEOUT:
            if not (count := raw.FPDFAnnot_CountAttachmentPoints(mark)):
                yield _box(mark, page)
            for at in range(count):
                raw.FPDFAnnot_GetAttachmentPoints(mark, at, q := raw.FS_QUADPOINTSF())
                xs, ys = (q.x1, q.x2, q.x3, q.x4), (q.y1, q.y2, q.y3, q.y4)
                yield page.box(min(xs), min(ys), max(xs), max(ys))


def add_links(source: Any, page: Page, words: list[Word]) -> None:
    """Make the words under each link to the web a Markdown link."""
    for mark in _annotations(source):
        action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(mark))
        size = raw.FPDFAction_GetURIPath(source.pdf, action, None, 0)
        raw.FPDFAction_GetURIPath(
            source.pdf, action, uri := ctypes.create_string_buffer(size), size
        )
        address, box = uri.value.decode(errors="replace"), _box(mark, page)
        under = [at for at, word in enumerate(words) if word.is_in(box)] if address else []
        text = " ".join(words[at].text for at in under)
        if not re.search(r"[/@]|www\.|]\(", text):  # it doesn't show its address
            said = text.rstrip(".,;:!?\xad")
            linked = link(said, address) + text[len(said) :]
            for at, new in zip(under, linked.split(" "), strict=False):
                words[at] = words[at]._replace(text=new)


def form_fields(source: Any, page: Page) -> Iterator[PdfLine]:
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
            box = _box(field, page)
            y = (box.top + box.bottom) / 2
            yield PdfLine([Cell(text, box.left, box.right)], y, page.height, 10, False, False)


def fill_in(lines: list[PdfLine], field: PdfLine) -> None:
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


def _box(annotation: Any, page: Page) -> Box:
    raw.FPDFAnnot_GetRect(annotation, edges := raw.FS_RECTF())
    return page.box(edges.left, edges.bottom, edges.right, edges.top)


def _annotations(source: Any) -> Iterator[Any]:
    for at in range(raw.FPDFPage_GetAnnotCount(source)):
        annotation = raw.FPDFPage_GetAnnot(source, at)
        try:
            if not raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                yield annotation
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
