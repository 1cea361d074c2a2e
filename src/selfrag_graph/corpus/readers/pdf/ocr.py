"""Read a scanned page with RapidOCR, whose models come in its package."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from selfrag_graph.corpus.readers.pdf.lines import PdfLine, Word, in_reading_order, line_of
from selfrag_graph.corpus.readers.pdf.page import Page

_SURE = 0.85
_PROSE = 25  # characters: a longer piece is a column's line, not a table's cell


def has_shapes_like_letters(page: Page) -> bool:
    """Text that is drawn as outlines has many corners. A blank page's rules have few."""
    return int(np.diff(np.diff(page.pixels(1) < 200, axis=0)).sum()) > 50


def scanned_lines(page: Page) -> list[PdfLine]:
    pixels = page.pixels(2.5)
    scale, tries = len(pixels) / page.height, []
    for turn in (0, 2, 1, 3):  # a sheet may have gone through the scanner any way round
        turned = np.ascontiguousarray(np.rot90(pixels, turn))
        if not getattr(found := _engine()(turned, use_cls=False, text_score=0.01), "txts", None):
            break
        across, down = np.ptp(found.boxes, axis=1).sum(axis=0)
        sureness = np.average(found.scores, weights=[len(text) + 1 for text in found.txts])
        tries.append((sureness * (across > down), found, len(turned) / scale))
        if tries[-1][0] > _SURE:
            break
    if not tries:
        return []
    _, found, height = max(tries, key=lambda each: each[0])
    texts = [re.sub(r"(?<=\w)-$", "\xad", text.strip()) for text in found.txts]  # as PDFium does
    pieces = _pieces(texts, found.boxes / scale)
    pieces = [p for p, score in zip(pieces, found.scores, strict=True) if p.text and score > 0.5]
    lines = [line_of(row, height) for row in _rows(pieces)]
    return in_reading_order(sorted(lines, key=lambda line: line.cells[0].left))


def _pieces(texts: list[str], corners: Any) -> list[Word]:
    """Place each piece of text as if the sheet had been straight."""
    points = corners[..., 0] + 1j * corners[..., 1]
    points *= np.exp(-1j * np.angle((points[:, 1] - points[:, 0]).sum()))
    heights = abs(points[:, 3] - points[:, 0]) * 0.75
    usual = round(median(heights))  # heights are rough, so only a much larger one is a heading's
    sizes = np.where(heights > 1.4 * usual, 1.5 * usual, usual).tolist()
    return [
        Word(text, box.real.min(), box.real.max(), box.imag.mean() + usual / 3, size, "", 0)
        for text, box, size in zip(texts, points, sizes, strict=True)
    ]


def _rows(pieces: list[Word]) -> Iterator[list[Word]]:
    """Join the pieces that are level with each other, unless the page is in columns of prose."""
    rows: list[list[Word]] = []
    for piece in sorted(pieces, key=lambda piece: piece.y):
        if not rows or piece.y - rows[-1][0].y > piece.size / 2:
            rows.append([])
        rows[-1].append(piece)
    in_columns = sum(sum(len(piece.text) > _PROSE for piece in row) > 1 for row in rows) > 3
    for row in rows:
        row.sort(key=lambda piece: piece.left)
        yield from ([piece] for piece in row) if in_columns else [row]


@cache
def _engine() -> Any:
    import rapidocr

    # Named outright, so that a model which is missing is an error and not a download.
    models = Path(rapidocr.__file__).with_name("models")
    paths = {
        f"{part}.model_path": str(max(models.glob(f"*_{part.lower()}_*.onnx")))
        for part in ("Det", "Cls", "Rec")
    }
    return rapidocr.RapidOCR(params={**paths, "Global.log_level": "error"})
