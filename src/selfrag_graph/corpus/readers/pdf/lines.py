"""A PDF's words, and the cells and lines that they make.

Places are in points from the top left corner, once the page is turned so that its text is upright.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

RIGHT_TO_LEFT = "[\u0590-\u08ff]"
# In font sizes: wider than the gaps of justified text, and narrower than two cells' padding.
_CELL_GAP = 0.9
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


def is_figure(text: str) -> bool:
    """Tell whether the text is just a number, an amount, a range or a date."""
    return bool(_FIGURE.fullmatch(text))
