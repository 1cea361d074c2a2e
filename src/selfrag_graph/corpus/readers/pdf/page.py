"""Take a page's words, ruled lines and pictures from PDFium."""

import ctypes
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from selfrag_graph.corpus.readers.pdf.lines import RIGHT_TO_LEFT, Box, Word

# What PDFium puts for a hyphen at the end of a line. It joins the two lines.
_LINE_END_HYPHEN = "\x02\ufffe"
_WORD = re.compile(rf"[^\s{_LINE_END_HYPHEN}]+[{_LINE_END_HYPHEN}]?|[{_LINE_END_HYPHEN}]")
_BREAK = re.compile(rf"[\r\n{_LINE_END_HYPHEN}]")
_LIGATURES = {unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB1D, 0xFEFD)}
# PDFium may put a vowel sign before its letter, and a space before that.
_VOWEL_FIRST = re.compile(f"([\u05b0-\u05bd\u064b-\u0652]+)({RIGHT_TO_LEFT})")
_THIN = 3  # points: a filled shape no thicker than this is a line
_SLANT = 0.12  # of a quarter turn, which is more than a scan is askew
_MAX_PIXELS = 2500
_MAX_SEGMENTS = 5000  # a path with more is a drawing


class Drawings(NamedTuple):
    rules: list[Box]
    """Straight lines, across or down the page."""
    pictures: list[Box]
    tick_boxes: list[Box]


class Page:
    """A page, turned by quarters until most of its text is upright."""

    def __init__(self, page: Any) -> None:
        self._page, self._text = page, page.get_textpage()
        count = self._text.count_chars()
        self._characters = "".join(
            chr(min(raw.FPDFText_GetUnicode(self._text, at), 0x10FFFF)) for at in range(count)
        )
        starts = [word.start() for word in _WORD.finditer(self._characters)]
        quarters = Counter(
            round(self.quarters(at)) % 4 for at in starts[::5] if not self.is_slanted(at)
        )
        self._quarters = max(quarters, key=quarters.__getitem__, default=page.get_rotation() // 90)
        self._turn = (1, -1j, -1, 1j)[self._quarters]
        self._corner, self.has_slanted_text = 0j, False
        edges = self.box(*page.get_bbox())
        self._corner = complex(edges.left, edges.top)
        self.width, self.height = edges.right - edges.left, edges.bottom - edges.top

    def box(self, left: float, bottom: float, right: float, top: float) -> Box:
        """Place a rectangle that is given in the file's own coordinates."""
        return _around([self._place(left, bottom), self._place(right, top)])

    def pixels(self, scale: float) -> Any:
        """Draw the page upright, in grey. A large one gets fewer pixels for a point."""
        scale = min(scale, _MAX_PIXELS / max(self.width, self.height, 1))
        turn = (90 * self._quarters - self._page.get_rotation()) % 360
        drawn = self._page.render(scale, turn, grayscale=True, may_draw_forms=False)
        return drawn.to_numpy().reshape(drawn.height, drawn.width).copy()

    def quarters(self, at: int) -> float:
        """Tell by how many quarter turns a character is rotated in the file."""
        matrix = self._matrix(at)
        return math.atan2(matrix.b, matrix.a) / (math.pi / 2)

    def is_slanted(self, at: int) -> bool:
        return _SLANT < self.quarters(at) % 1 < 1 - _SLANT

    def is_upright(self, at: int) -> bool:
        return round(self.quarters(at)) % 4 == self._quarters

    def darkness(self, at: int) -> float:
        """Tell how much a character darkens white paper, from 0 to 1."""
        *colour, opacity = parts = [ctypes.c_uint() for _ in range(4)]
        raw.FPDFText_GetFillColor(self._text, at, *parts)
        return (1 - min(part.value for part in colour) / 255) * opacity.value / 255

    def embeds_font(self, at: int) -> bool:
        font = raw.FPDFTextObj_GetFont(raw.FPDFText_GetTextObject(self._text, at))
        return bool(raw.FPDFFont_GetIsEmbedded(font) == 1)

    def has_unknown_characters(self) -> bool:
        """Tell whether a font doesn't say which letters its shapes are."""
        printed = (at for at, character in enumerate(self._characters) if not character.isspace())
        return any(raw.FPDFText_HasUnicodeMapError(self._text, at) == 1 for at in printed)

    def words(self) -> list[Word]:
        """The words in the order that the file draws them, which keeps columns apart.

        Slanted words, which are mostly a watermark, are left out.
        """
        words: list[Word] = []
        end = 0
        for found in _WORD.finditer(self._characters):
            if self.is_slanted(found.start()):
                self.has_slanted_text = True
                continue
            word = self._word(range(*found.span()), words[-1].line if words else 0)
            broken, end = _BREAK.search(self._characters, end - 1, found.start()), found.end()
            if words and broken:  # PDFium also breaks a line around a raised figure
                last = words[-1]
                size, gap = max(word.size, last.size), word.left - last.right
                if abs(word.y - last.y) > 0.6 * size or gap < -0.2 * size:
                    word = word._replace(line=last.line + 1)
                elif gap < 0.15 * size:
                    mark = _mark(last.text, word.text, last.y - word.y, word.size / (size or 1))
                    word = words.pop()._replace(text=last.text + mark + word.text, right=word.right)
            if (marked := _VOWEL_FIRST.match(word.text)) and words:
                text = marked[2] + marked[1] + word.text[marked.end() :]
                word = word._replace(text=text)
                if word.line == words[-1].line and words[-1].left - word.right < 0.15 * word.size:
                    last = words.pop()
                    word = last._replace(text=last.text + text, left=min(last.left, word.left))
            words.append(word)
        return words

    def drawings(self) -> Drawings:
        found = Drawings([], [], [])
        for drawn in self._page.get_objects([raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE]):
            matrix, outer = drawn.get_matrix(), drawn
            while (outer := outer.container) is not None:
                matrix = matrix.multiply(outer.get_matrix())
            if drawn.type == raw.FPDF_PAGEOBJ_IMAGE:
                found.pictures.append(self.box(*matrix.on_rect(0, 0, 1, 1)))
            else:
                self._add_path(found, drawn, matrix)
        return found

    def _add_path(self, found: Drawings, path: Any, matrix: pdfium.PdfMatrix) -> None:
        fill, stroke, x, y = ctypes.c_int(), ctypes.c_int(), ctypes.c_float(), ctypes.c_float()
        raw.FPDFPath_GetDrawMode(path, fill, stroke)
        shapes: list[list[complex]] = [[]]
        count = raw.FPDFPath_CountSegments(path)
        for at in range(count if count < _MAX_SEGMENTS else 0):
            segment = raw.FPDFPath_GetPathSegment(path, at)
            raw.FPDFPathSegment_GetPoint(segment, x, y)
            if raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
                shapes.append([])
            shapes[-1].append(self._place(*matrix.on_point(x.value, y.value)))
        for shape in filter(None, shapes):
            thickness, length = _sides(whole := _around(shape))
            if len(shape) > 3 and 6 < thickness < 15 and length - thickness < 2:
                found.tick_boxes.extend([whole] * bool(stroke.value))
                continue
            for box in map(_around, pairwise(shape)) if stroke.value else [whole]:
                thickness, length = _sides(box)
                if thickness <= _THIN < length:
                    found.rules.append(box)

    def _word(self, span: range, line: int) -> Word:
        letters = list(self._characters[span.start : span.stop])
        boxed: Iterable[int] = (span[0], span[-1])
        if re.search(RIGHT_TO_LEFT, "".join(letters)):
            boxed, letters = span, self._in_reading_order(span)
        else:
            for at in range(1, len(span)):
                if letters[at].isdigit() or letters[at] in "-−+":
                    letters[at] = self._marked(span[at])
        boxes = [self.box(*self._text.get_charbox(at, loose=True)) for at in boxed]
        font = ctypes.create_string_buffer(128)
        raw.FPDFText_GetFontInfo(self._text, span[0], font, len(font), None)
        return Word(
            text=_clean("".join(letters)),
            left=min(box.left for box in boxes),
            right=max(box.right for box in boxes),
            y=self._baseline(span[0]),
            size=self._size(span[0]),
            font=font.value.decode(errors="replace").lower(),
            line=line,
            at=span[0],
        )

    def _in_reading_order(self, span: range) -> list[str]:
        """Undo PDFium's reversal of the letters that share one shape, such as lam and alef.

        It gets them right only where the file names the ligature by its own code point.
        """
        shapes = []
        for _, shared in groupby(span, lambda at: self._text.get_charbox(at, loose=True)):
            letters = "".join(self._characters[at] for at in shared)
            named = letters in _LIGATURES and letters[::-1] not in _LIGATURES
            shapes.append(
                letters if named or not re.match(RIGHT_TO_LEFT, letters) else letters[::-1]
            )
        return shapes

    def _marked(self, at: int) -> str:
        before, character = self._characters[at - 1], self._characters[at]
        if not (rise := self._baseline(at - 1) - self._baseline(at)):
            return character
        scale = self._size(at) / (self._size(at - 1) or 1)
        return _mark(before, self._characters[at : at + 2], rise, scale) + character

    def _place(self, x: float, y: float) -> complex:
        return (complex(x, y) * self._turn).conjugate() - self._corner

    def _baseline(self, at: int) -> float:
        x, y = ctypes.c_double(), ctypes.c_double()
        raw.FPDFText_GetCharOrigin(self._text, at, x, y)
        return self._place(x.value, y.value).imag

    def _matrix(self, at: int) -> Any:
        matrix = raw.FS_MATRIX()
        raw.FPDFText_GetMatrix(self._text, at, matrix)
        return matrix

    def _size(self, at: int) -> float:
        matrix, size = self._matrix(at), float(raw.FPDFText_GetFontSize(self._text, at))
        return round(abs(size) * math.hypot(matrix.c, matrix.d), 1)


def _mark(before: str, text: str, rise: float, scale: float) -> str:
    """What keeps a small raised or lowered figure apart: 10³ must become 10^3, not 103."""
    if scale > 0.9 or not re.match(r"[-−+]?\d", text):
        return ""
    return "^" if rise > 1 else "_" if rise < -0.5 and before[-1:].isdigit() else ""


def _around(points: Iterable[complex]) -> Box:
    across, down = zip(*((point.real, point.imag) for point in points), strict=True)
    return Box(min(across), min(down), max(across), max(down))


def _sides(box: Box) -> list[float]:
    return sorted([box.right - box.left, box.bottom - box.top])


def _clean(word: str) -> str:
    """Turn ligatures and Arabic letter shapes into plain letters, and join surrogate pairs."""
    word = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    word = re.sub(f"[{_LINE_END_HYPHEN}]", "\xad", word).replace("\0", "")
    return re.sub(
        "[\ufb00-\ufdff\ufe70-\ufefc]", lambda c: unicodedata.normalize("NFKC", c[0]), word
    )
