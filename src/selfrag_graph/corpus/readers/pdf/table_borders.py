"""Read a PDF's ruled tables by their lines, in whatever order their cells were drawn."""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, pairwise, product
from typing import NamedTuple

import numpy as np
from scipy.sparse import bmat, csr_matrix
from scipy.sparse.csgraph import connected_components

from selfrag_graph.corpus.readers.pdf.lines import (
    RIGHT_TO_LEFT,
    Box,
    Cell,
    PdfLine,
    Word,
    cells_of,
    in_reading_order,
    is_figure,
    line_of,
    with_values,
)

_NEAR = 3  # points: lines this close are one line, or touch
_MAX_RULES = 3000  # a page with more is a drawing


class _Piece(NamedTuple):
    """One line's worth of a cell."""

    cell: Cell
    words: list[Word]
    rows: range
    columns: range


def lines_of(words: list[Word], rules: list[Box], page_height: float) -> list[PdfLine]:
    """Make the page's lines. A table stands where it was drawn, but after the text above it."""
    placed: list[tuple[float, PdfLine]] = []
    for grid in _grids(rules):
        inside = [word for word in words if word.is_in(grid.outline)]
        if rows := grid.read(inside, page_height):
            over = grid.outline._replace(top=0, bottom=grid.outline.top)
            place = max([inside[0].line, *(word.line + 0.5 for word in words if word.is_in(over))])
            placed += [(place, row) for row in rows]
            words = [word for word in words if not word.is_in(grid.outline)]
    for number, line in groupby(words, lambda word: word.line):
        placed.append((number, line_of(list(line), page_height)))
    return in_reading_order(with_values([line for _, line in sorted(placed, key=lambda p: p[0])]))


def _grids(rules: list[Box]) -> list["_Grid"]:
    """Group the rules that touch. The smallest group is first, as a frame may hold a table."""
    across = _end_to_end(rule for rule in rules if rule.right - rule.left > rule.bottom - rule.top)
    turned = (_turned(rule) for rule in rules if rule.right - rule.left <= rule.bottom - rule.top)
    down = list(map(_turned, _end_to_end(turned)))
    if not across or not down or len(across + down) > _MAX_RULES:
        return []
    a, d = np.array(across).T[:, :, None], np.array(down).T[:, None, :]
    touch = csr_matrix(
        (a[0] < d[2] + _NEAR)
        & (d[0] < a[2] + _NEAR)
        & (a[1] < d[3] + _NEAR)
        & (d[1] < a[3] + _NEAR)
    )
    _, labels = connected_components(bmat([[None, touch], [touch.T, None]]))
    groups: dict[int, tuple[list[Box], list[Box]]] = defaultdict(lambda: ([], []))
    for at, rule in enumerate(across + down):
        groups[labels[at]][at >= len(across)].append(rule)
    grids = [_Grid(*group) for group in groups.values() if all(group)]
    return sorted(grids, key=lambda grid: grid.outline.bottom - grid.outline.top)


def _end_to_end(across: Iterable[Box]) -> list[Box]:
    """Join the rules that carry each other on: many programs draw them a cell at a time."""
    joined: list[Box] = []
    for rule in sorted(across, key=lambda rule: (round(rule.top), rule.left)):
        last = joined[-1] if joined else None
        if last and round(last.top) == round(rule.top) and rule.left < last.right + _NEAR:
            joined[-1] = last._replace(right=max(last.right, rule.right))
        else:
            joined.append(rule)
    return joined


def _turned(rule: Box) -> Box:
    return Box(rule.top, rule.left, rule.bottom, rule.right)


class _Grid:
    def __init__(self, across: list[Box], down: list[Box]) -> None:
        lefts, tops, rights, bottoms = zip(*across, *down, strict=True)
        self.outline = Box(min(lefts), min(tops), max(rights), max(bottoms))
        self._xs = _distinct([min(lefts), *(rule.left for rule in down), max(rights)])
        self._ys = _distinct([min(tops), *(rule.top for rule in across), max(bottoms)])
        self._across, self._down = defaultdict(list), defaultdict(list)
        for rule in across:
            self._across[bisect(self._ys, rule.top) - 1].append((rule.left, rule.right))
        for rule in down:
            self._down[bisect(self._xs, rule.left) - 1].append((rule.top, rule.bottom))

    def read(self, words: list[Word], page_height: float) -> list[PdfLine]:
        """Return a line for each row, or none if this is a frame or a chart and no table."""
        if len(self._xs) < 3 or len(self._ys) < 2:
            return []
        boxes: dict[tuple[range, range], list[Word]] = defaultdict(list)
        for word in words:
            x, y = (word.left + word.right) / 2, word.y - word.size / 3
            rows = _between(self._ys, self._across, y, x)
            boxes[rows, _between(self._xs, self._down, x, y)].append(word)
        # A form's stray rules bound spaces that aren't rectangles, so that these boxes overlap.
        claims = Counter(place for box in boxes for place in product(*box))
        shared = [held for box, held in boxes.items() if any(claims[p] > 1 for p in product(*box))]
        pieces = list(self._pieces(boxes))
        if sum(map(len, shared)) > len(words) / 4 or not self._is_table(pieces):
            return []
        letters = "".join(filter(str.isalpha, (c for word in words for c in word.text)))
        step = -1 if len(re.findall(RIGHT_TO_LEFT, letters)) > len(letters) / 2 else 1
        lines: list[PdfLine] = []
        for band in range(len(self._ys) - 1):
            own = [piece for piece in pieces if band in piece.rows]
            if not any(piece.rows[0] == band or len(piece.rows) == 1 for piece in own):
                continue
            for row in self._records(own, unruled=len(own) > len(pieces) / 2):
                wide = [piece for piece in row if len(piece.columns) == len(self._xs) - 1]
                is_title = wide and all(p in wide or p.rows[-1] > band for p in row)
                row = wide if is_title else row
                line = line_of([word for piece in row for word in piece.words], page_height)
                texts = [
                    _joined(piece.cell.text for piece in row if column in piece.columns)
                    for column in range(len(self._xs) - 1)
                ]
                if is_title:  # a title across the table
                    texts[1:] = [""] * (len(texts) - 1)
                    if not any(earlier.grid for earlier in lines):
                        lines.append(replace(line, cells=[row[0].cell._replace(text=texts[0])]))
                        continue
                edges = pairwise(self._xs)
                cells = [Cell(text, *sides) for text, sides in zip(texts, edges, strict=True)]
                line.grid, line.spans = self.outline, any(len(p.columns) > 1 for p in row)
                lines.append(replace(line, cells=cells[::step], monospace=False))
        return lines

    def _is_table(self, pieces: list[_Piece]) -> bool:
        rows, columns = len(self._ys) - 1, len(self._xs) - 1
        filled = {(r, c) for piece in pieces for r in piece.rows for c in piece.columns}
        # Where a cell holds columns of its own, the rules don't tell the whole story.
        starts = [(round(p.words[0].y), p.columns[0]) for p in pieces if len(p.cell.text) > 1]
        figures = {(round(p.words[0].y), p.columns[0]) for p in pieces if is_figure(p.cell.text)}
        crowded = sum(n - 1 for at, n in Counter(starts).items() if at in figures) > len(pieces) / 8
        # Prose in two framed columns has far more lines than rows.
        framed = rows == 1 and len(pieces) > 4 * columns * len(self._records(pieces, unruled=True))
        several = len({piece.columns[0] for piece in pieces}) > 1
        return several and len(filled) > rows * columns / 4 and not (crowded or framed)

    def _pieces(self, boxes: dict[tuple[range, range], list[Word]]) -> Iterator[_Piece]:
        for (rows, columns), held in boxes.items():
            lines = [list(line) for _, line in groupby(held, lambda word: word.line)]
            cut = [cells_of(line, line[0].size) for line in lines]
            middle = (self._xs[columns.start] + self._xs[columns.stop]) / 2
            for line, cells in zip(lines, cut, strict=True):
                for cell in cells:
                    # A merged cell is repeated in its columns, unless it only lacks their rules.
                    centre = (cell.left + cell.right) / 2
                    centred = len(cells) == 1 and abs(centre - middle) < line[0].size
                    merged = max(map(len, cut)) == 1 or (centred and line is lines[0])
                    at = min(max(bisect(self._xs, centre) - 1, columns[0]), columns[-1])
                    own = [word for word in line if cell.left <= word.left <= cell.right]
                    yield _Piece(cell, own, rows, columns if merged else range(at, at + 1))

    def _records(self, pieces: list[_Piece], unruled: bool) -> list[list[_Piece]]:
        """Split what lies between two rules into rows, if no rule was drawn between them."""
        merged = [piece for piece in pieces if len(piece.rows) > 1]
        lines: list[list[_Piece]] = []
        for piece in sorted((p for p in pieces if len(p.rows) == 1), key=lambda p: p.words[0].y):
            word = piece.words[0]
            if not lines or word.y - lines[-1][0].words[0].y > word.size / 3:
                lines.append([])
            lines[-1].append(piece)
        rows: list[list[_Piece]] = [[]]
        for line in lines:
            above = {piece.columns[0]: piece for piece in rows[-1]}
            pairs = [(above[p.columns[0]], p) for p in line if p.columns[0] in above]
            figures = any(is_figure(a.cell.text) and is_figure(b.cell.text) for a, b in pairs)
            room = [self._has_room(*pair) for pair in pairs if unruled and len(lines) > 2]
            ended = any(room) and (all(room) or len(pairs) == len(above))
            opens = min(p.columns[0] for p in line) <= min(above, default=0)
            if len(pairs) > 1 and (figures or (ended and opens)):
                rows.append([])
            rows[-1] += line
        if len(rows) > 1:  # a label that is centred between the rows belongs to them all
            for line in lines:
                columns = {piece.columns[0] for piece in line}
                alone = sum(piece.columns[0] in columns for piece in pieces) == len(line)
                if alone and line not in (lines[0], lines[-1]):
                    merged += line
                    rows = [[piece for piece in row if piece not in line] for row in rows]
        return [merged + row for row in rows if merged or row]

    def _has_room(self, above: _Piece, below: _Piece) -> bool:
        """Tell whether the word below would have fitted above, so that the line didn't wrap."""
        word, width = below.words[0], self._xs[above.columns.stop] - self._xs[above.columns.start]
        return above.cell.right - above.cell.left + word.right - word.left + 2 * word.size < width


def _distinct(places: list[float]) -> list[float]:
    ordered = sorted(places)
    return ordered[:1] + [place for before, place in pairwise(ordered) if place - before > _NEAR]


def _between(
    places: list[float], rules: dict[int, list[tuple[float, float]]], at: float, beside: float
) -> range:
    """Find the rows or columns from the nearest rule before a point to the nearest after it."""

    def is_open(edge: int) -> bool:
        inner = 0 < edge < len(places) - 1
        return inner and not any(start - 1 <= beside <= end + 1 for start, end in rules[edge])

    last = min(max(bisect(places, at), 1), len(places) - 1)
    first = last - 1
    while is_open(first):
        first -= 1
    while is_open(last):
        last += 1
    return range(first, last)


def _joined(lines: Iterable[str]) -> str:
    return " ".join(lines).replace("\xad ", "\xad")
