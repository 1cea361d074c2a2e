"""Find the words of a page that a person can't see, or would pass over."""

import re
from collections.abc import Iterator

import numpy as np

from selfrag_graph.base.file_warnings import HIDDEN, STRUCK
from selfrag_graph.corpus.readers.pdf.lines import Box, Word
from selfrag_graph.corpus.readers.pdf.page import Page

WATERMARK = "a watermark or slanted text"
ASTRAY = "words on page %s that its picture doesn't show there, which are read all the same"

_CONTRAST = 12  # of 255
_NOT_LATIN = re.compile("[\u0250-\u1fff\u2100-\U0010ffff]")


def unread(
    page: Page, words: list[Word], rules: list[Box], scanned: bool
) -> Iterator[tuple[Word, str]]:
    """Yield each such word, with the reason. A scanner puts black text behind its picture."""
    upright = [word for word in words if page.is_upright(word.at)]
    if upright:
        yield from _by_looks(page, upright, scanned)
    if upright and (across := [rule for rule in rules if rule.bottom - rule.top < 3]):
        yield from ((word, STRUCK) for word in _struck(upright, across))


def _by_looks(page: Page, words: list[Word], scanned: bool) -> Iterator[tuple[Word, str]]:
    """A word that leaves no mark is hidden, be it white on white, covered, or off the page."""
    pixels = page.pixels(1)
    scale = len(pixels) / page.height
    # A font that the file only names may be missing here, and so draw nothing.
    rare_fonts = {word.font for word in words if _NOT_LATIN.search(word.text)}
    for word in words:
        edges = (word.y - 0.75 * word.size, word.y + 0.2 * word.size, word.left, word.right)
        top, bottom, left, right = (max(round(edge * scale), 0) for edge in edges)
        area = pixels[top:bottom, left:right]
        if not area.size or np.ptp(area) < _CONTRAST:
            is_thin = len(word.text) < 2 and word.right - word.left < 2  # such as an accent
            if not is_thin and (word.font not in rare_fonts or page.embeds_font(word.at)):
                yield word, ASTRAY if scanned and page.darkness(word.at) > 0.9 else HIDDEN
        elif word.size >= 30 and 0 < page.darkness(word.at) < 0.4 and np.percentile(area, 80) > 245:
            yield word, WATERMARK


def _struck(words: list[Word], across: list[Box]) -> Iterator[Word]:
    """A rule strikes the words that it runs through, unless it goes far on, as in a chart."""
    lefts, rights, ys, sizes = np.array([(w.left, w.right, w.y, w.size) for w in words]).T
    for rule in across:
        height = ys - (rule.top + rule.bottom) / 2
        covered = np.minimum(rights, rule.right) - np.maximum(lefts, rule.left)
        hit = (height > 0.15 * sizes) & (height < 0.5 * sizes) & (covered > (rights - lefts) / 3)
        if covered[hit].sum() > (rule.right - rule.left) / 2:
            yield from (words[at] for at in np.flatnonzero(hit))
