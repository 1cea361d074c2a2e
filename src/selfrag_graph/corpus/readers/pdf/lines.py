"""A PDF's words, and the cells and lines that they make.

Places are in points from the top left corner, once the page is turned so that its text is upright.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

RIGHT_TO_LEFT = "[\u0590-\u08ff]"
# In font sizes: wider than the gaps of justified text, and narrower than two cells' padding.
_CELL_GAP = 0.9
_MAX_LINES = 2000  # a page with more is a drawing
_MAX_LABEL = 40
_FIGURE = re.compile(r"[-−+]?[$€£¥₽₹]? ?\d[\d .,/:–-]*[%$€£¥₽₹]?(\^\d+)?")


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class Word(NamedTuple):
    text: str
    left: float
    right: float
    y: float
    """Its baseline."""
    size: float
    font: str
    line: int
    """Which line of the page it is in, counted in the order of drawing."""
    at: int = 0
    """Its first character's index in the page's text."""

    def is_in(self, box: Box) -> bool:
        middle = (self.left + self.right) / 2
        return box.left < middle < box.right and box.top < self.y - self.size / 3 < box.bottom


class Cell(NamedTuple):
    """Words with no wide gap between them, or a cell of a ruled table."""

    text: str
    left: float
    right: float


@dataclass(eq=False)
class PdfLine:
    cells: list[Cell]
    y: float
    """Its baseline."""
    page_height: float
    size: float
    bold: bool
    monospace: bool
    page: int = 0
    grid: Box | None = None
    """The outline of the ruled table that this is a row of."""
    spans: bool = False
    """Whether a cell of that row is merged across columns."""

    @property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells if cell.text)

    @property
    def width(self) -> float:
        return max(cell.right for cell in self.cells) - min(cell.left for cell in self.cells)


def line_of(words: Sequence[Word], page_height: float) -> PdfLine:
    longest = max(words, key=lambda word: len(word.text))
    fonts = (words[0].font, words[-1].font)
    return PdfLine(
        cells=cells_of(words, longest.size),
        y=longest.y,
        page_height=page_height,
        size=longest.size,
        bold=all("bold" in font for font in fonts),
        monospace=all(re.search("mono|courier|consolas", font) for font in fonts),
    )


def cells_of(words: Sequence[Word], size: float) -> list[Cell]:
    """Cut a line at its wide gaps. Words keep their order, which may run in both directions."""
    groups: list[list[int]] = []
    reach = float("-inf")
    for at in sorted(range(len(words)), key=lambda at: words[at].left):
        if words[at].left - reach >= _CELL_GAP * size:
            groups.append([])
        groups[-1].append(at)
        reach = max(reach, words[at].right)
    cells = ([words[at] for at in group] for group in sorted(map(sorted, groups)))
    return [
        Cell(" ".join(w.text for w in cell), min(w.left for w in cell), max(w.right for w in cell))
        for cell in cells
    ]


def in_reading_order(lines: list[PdfLine]) -> list[PdfLine]:
    """Keep the order given, but make each line wait for those that are above it in its column."""
    if not 1 < len(lines) < _MAX_LINES:
        return lines
    lefts = np.array([min(cell.left for cell in line.cells) for line in lines])
    rights = lefts + [line.width for line in lines]
    ys = np.array([line.y for line in lines])
    tops = ys - [max(line.size, 1) * 0.6 for line in lines]
    above = (ys[:, None] < tops) & (lefts[:, None] < rights) & (rights[:, None] > lefts)
    ruled = [line.grid is not None for line in lines]
    above &= ~np.tril(np.outer(ruled, ruled))  # a ruled table's rows are in order
    waiting, ordered = above.sum(axis=0).astype(float), []
    for _ in lines:
        ordered.append(lines[at := int(waiting.argmin())])
        waiting -= above[at]
        waiting[at] = np.inf
    return ordered


def with_values(lines: list[PdfLine]) -> list[PdfLine]:
    """Join each label to the value beside it, which a form may draw long after the label."""
    loose, joined = [line for line in lines if not line.grid][:_MAX_LINES], set()
    for value in sorted(loose, key=lambda line: line.cells[0].left):
        level = (line for line in loose if abs(line.y - value.y) < value.size / 4)
        before = [n for n in level if n.cells[-1].right < value.cells[0].left and n not in joined]
        label = max(before, key=lambda line: line.cells[-1].right, default=None)
        figures = all(is_figure(cell.text) for cell in value.cells)
        # The end of a paragraph may be level with the next column's line.
        is_pair = label and max(len(label.text), len(value.text)) < _MAX_LABEL
        if label and is_pair and not label.text[0].islower() and (figures or label.text[-1] == ":"):
            label.cells += value.cells
            joined.add(value)
    return [line for line in lines if line not in joined]


def is_figure(text: str) -> bool:
    """Tell whether the text is just a number, an amount, a range or a date."""
    return bool(_FIGURE.fullmatch(text))
