"""Turn a PDF's lines into Markdown paragraphs, headings, lists and tables.

A form feed ends each page. It stands at the end of a line, where it changes no Markdown, so a
sentence or a table runs on across pages.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from selfrag_graph.corpus.readers.pdf.lines import PdfLine, is_figure
from selfrag_graph.corpus.readers.pdf.tables import Table

_MARGIN = 0.12  # of the page's height
_LARGER = 1.12  # than the body's font, for a heading
_BULLET = re.compile(r"[•◦▪●‣·\x7f\ue000-\uf8ff]\s*|[-–*]\s+")
_NUMBERED = re.compile(r"\d{1,3}[.)]\s")
_LIST_MARKER = re.compile(r"[^\w#%]|o|\(?([\d.]+|[a-zA-Z]|[ivxIVX]+)[.)]")
_ENDS_A_SENTENCE = re.compile(r"[.!?:。！？؟][\"'”’)]?$")
_PAGE_NUMBER = re.compile(
    r"\W*page \d+(?: ?(?:of|/) ?\d+)?\W*|[-–—] ?\d{1,4} ?[-–—]|\[?(\d{1,4})(?: ?(?:of|/) ?\d+)?]?",
    re.IGNORECASE,
)
_ROMAN = re.compile("[IVX]+|[ivx]+")
_FOOTNOTE = re.compile(r"(\d{1,3}|[*†‡]+)\W{0,2}[^\W\d]")
_AMOUNT = re.compile(r"-?[$€£¥₽₹] ?[\d.,]+|-?[\d.,]+ ?[%$€£¥₽₹]")


def as_text(pages: list[list[PdfLine]]) -> tuple[str, set[int]]:
    """Return the Markdown, and the numbers of the pages that have a table which may be misread."""
    pages = [[replace(line, page=n) for line in page] for n, page in enumerate(pages)]
    fonts: Counter[tuple[float, bool, bool]] = Counter()
    for line in (line for page in pages for line in page):
        fonts[line.size, line.bold, line.monospace] += len(line.text)
    body = PdfLine([], 0, 0, *max(fonts, key=fonts.__getitem__))
    skipped = _headers_and_footers(pages, body)
    lines = [line for page in pages for line in page if line not in skipped]
    blocks = list(_blocks(lines, body))
    tables = [block for block in blocks if isinstance(block, Table)]
    prose = [block for block in blocks if isinstance(block, list)]
    levels = sorted({block[0].size for block in prose if _is_heading(block, body)}, reverse=True)
    words = set(re.findall(r"[\w-]+", " ".join(line.text for page in pages for line in page)))

    loose = [line for block in prose for line in block]
    unclear = _pages_with_loose_cells(loose, body) | _pages_with_broken_rows(lines, set(loose))
    for before, table in zip([None, *tables], tables, strict=False):
        if not table.find_header(before):
            unclear.add(table.rows[0].page + 1)

    parts: list[str] = []
    page = 0
    for block in blocks:
        for at, (line, separator, text) in enumerate(_markdown(block, body, levels, words)):
            if line.page > page and parts[-1:] == ["```"]:  # only spaces may follow a fence
                parts.append("\n")
            parts += ["\f" * (line.page - page), separator if at else "\n\n" * bool(parts), text]
            page = line.page
    return "".join(parts), unclear


def _pages_with_loose_cells(lines: list[PdfLine], body: PdfLine) -> set[int]:
    """Find pages where several lines outside any table look like rows, however they were drawn."""
    beside: dict[tuple[int, int], list[str]] = {}
    for line in lines:
        if body.monospace or not line.monospace:
            beside.setdefault((line.page, round(line.y)), []).extend(c.text for c in line.cells)
    rows = Counter(
        page + 1
        for (page, _), cells in beside.items()
        if sum(len(cell) < 25 for cell in cells) > (1 if any(map(is_figure, cells)) else 2)
    )
    return {page for page, count in rows.items() if count > 2}


def _pages_with_broken_rows(lines: list[PdfLine], loose: set[PdfLine]) -> set[int]:
    """Find pages where a cell of several lines has split its row, in a table without rules."""
    with_tables = {line.page for line in lines if line not in loose and not line.grid}

    def is_split(before: PdfLine, line: PdfLine) -> bool:
        end, start, step = before.cells[-1], line.cells[0], (line.y - before.y) / (before.size or 1)
        if step < 0:  # back up from a tall cell to the top of the next
            return step > -6 and start.left > end.right and not loose.isdisjoint([before, line])
        # A cell's last line is level with the cells after it, and so opens a row.
        same_cell = abs(start.left - end.left) < 1 and step < 1.35 and _wraps(before, line)
        return same_cell and _is_row(line) and line not in loose

    pairs = (pair for pair in pairwise(lines) if not any(line.grid for line in pair))
    return {b.page + 1 for a, b in pairs if a.page == b.page in with_tables and is_split(a, b)}


def _headers_and_footers(pages: list[list[PdfLine]], body: PdfLine) -> set[PdfLine]:
    """Find page numbers, and margin lines that recur, such as "Report 3" and "Report 4"."""
    margins = (line for page in pages for line in _margin_lines(page))
    edges = [
        line
        for line in margins
        if not line.grid and (line.size < body.size * _LARGER or line.y > line.page_height / 2)
    ]

    def forms(line: PdfLine) -> set[tuple[int, str]]:
        text = line.text
        counted = (
            f"{text[: n.start()]}{{{int(n[0]) - line.page}}}{text[n.end() :]}"
            for n in re.finditer(r"\d{1,4}", text)
        )
        return {(round(line.y / 5), form) for form in (text, *counted)}

    def is_skipped(line: PdfLine) -> bool:
        number = _PAGE_NUMBER.fullmatch(line.text)
        if number and int(number[1] or 0) <= len(pages):
            return True
        return not _AMOUNT.fullmatch(line.text) and any(seen[form] > 1 for form in forms(line))

    seen = Counter(form for line in edges for form in forms(line))
    skipped = set(filter(is_skipped, edges))
    kept = [[line for line in page if line not in skipped] for page in pages]
    return skipped | set(_last_numbers(kept)) | set(_interruptions(kept, set(edges), body))


def _last_numbers(pages: list[list[PdfLine]]) -> Iterator[PdfLine]:
    """Find page numbers that follow the text, however high it ends. They count up."""
    ends = (sorted(page, key=lambda line: line.y)[-2:] for page in pages if len(page) > 1)
    apart = [last for above, last in ends if last.y - above.y > 1.5 * last.size]
    offsets = {
        line: int(re.findall(r"\d+", line.text)[0]) - line.page
        for line in apart
        if _PAGE_NUMBER.fullmatch(line.text)
    }
    counts = Counter(offsets.values())
    return (line for line, offset in offsets.items() if counts[offset] > 1)


def _interruptions(
    pages: list[list[PdfLine]], edges: set[PdfLine], body: PdfLine
) -> Iterator[PdfLine]:
    """Find headers and footers that don't recur, by the sentence that runs on around them."""
    for page, following in pairwise(pages):
        foot = list(takewhile(lambda n: n in edges or _ROMAN.fullmatch(n.text), page[:0:-1]))
        head = list(takewhile(lambda n: n in edges and not n.text[:1].islower(), following[:-1]))
        if (
            page
            and following
            and _wraps(last := page[-len(foot) - 1], first := following[len(head)])
        ):
            for line in foot + head:
                gap = abs(line.y - (last if line in foot else first).y)
                is_set_off = (
                    line.size < body.size - 0.5 or gap > 4 * body.size or len(line.text) < 6
                )
                if is_set_off and not _FOOTNOTE.match(foot[-1].text if line in foot else ""):
                    yield line


def _margin_lines(page: list[PdfLine]) -> Iterator[PdfLine]:
    downward = sorted(page, key=lambda line: line.y)
    for lines in (downward, downward[::-1]):
        for count, (line, inner) in enumerate(pairwise(lines[:4]), 1):
            # LaTeX sets the page number well above the foot of the page.
            foot = 2 * _MARGIN if line.text == str(line.page + 1) else _MARGIN
            if _MARGIN < line.y / line.page_height < 1 - foot:
                break
            if abs(inner.y - line.y) > 2 * line.size:
                # A page's only text may well lie in its top margin, with just a footer below.
                if lines is not downward or inner.y / inner.page_height < 1 - _MARGIN:
                    yield from lines[:count]
                break


def _blocks(lines: list[PdfLine], body: PdfLine) -> Iterator[list[PdfLine] | Table]:
    steps = [round((b.y - a.y) / a.size, 1) for a, b in pairwise(lines) if a.size and _wraps(a, b)]
    leading = Counter(step for step in steps if step > 0).most_common(1) or [(1.2, 0)]
    block: list[PdfLine] = []
    for part in _with_tables(lines):
        if block and (isinstance(part, Table) or not _continues(block, part, body, leading[0][0])):
            yield block
            block = []
        if isinstance(part, Table):
            yield part
        else:
            block.append(part)
    if block:
        yield block


def _with_tables(lines: list[PdfLine]) -> Iterator[PdfLine | Table]:
    parts: list[PdfLine | Table] = []
    for line in lines:
        table = parts[-1] if parts and isinstance(parts[-1], Table) else None
        if table and (table.takes_wrapped(line) or table.takes_rest(line)):
            continue
        if not (table and _is_row(line) and table.takes(line)):
            parts.append(Table(line) if _is_row(line) else line)
    for part in parts:
        yield part.rows[0] if isinstance(part, Table) and len(part.rows) == 1 else part


def _wraps(above: PdfLine, line: PdfLine) -> bool:
    """Tell whether the line plainly continues the sentence above."""
    return line.text[:1].islower() and not _ENDS_A_SENTENCE.search(above.text)


def _continues(block: list[PdfLine], line: PdfLine, body: PdfLine, leading: float) -> bool:
    above = block[-1]
    if line.grid or above.grid or (_is_row(line) and not _wraps(above, line)):
        return False
    step = (line.y - above.y) / (above.size or 1)
    if (line.monospace or above.monospace) and not body.monospace:
        return line.monospace == above.monospace and step < 3 * leading
    if _wraps(above, line) and step < 1.6 * leading and above.size < body.size * _LARGER:
        return True
    if abs(line.size - above.size) > 0.5 or line.bold != above.bold:
        return False
    if _BULLET.match(line.text) or _NUMBERED.match(line.text):
        return False
    if line.page != above.page or step < 0:  # a new page or column
        return not _ENDS_A_SENTENCE.search(above.text) and not _is_heading(block, body)
    if step > leading * 1.2:
        return False
    widest = max(line.width, block[0].width)
    return _wraps(above, line) or above.width > 0.7 * widest


def _is_row(line: PdfLine) -> bool:
    first = line.cells[0].text
    clause = re.fullmatch(r"\d+(\.\d+)+", first) and len(line.cells[-1].text) > 30
    marked = clause or _LIST_MARKER.fullmatch(first)
    return bool(line.grid) or (len(line.cells) > 1 + bool(marked) and not line.monospace)


def _is_heading(block: list[PdfLine], body: PdfLine) -> bool:
    first, text = block[0], " ".join(line.text for line in block[:4])
    if len(block) > 3 or len(text) > 200 or first.grid:
        return False
    stressed = first.bold and not body.bold and first.size >= body.size
    return first.size > body.size * _LARGER or (stressed and not text.endswith((".", ":")))


def _markdown(
    block: list[PdfLine] | Table, body: PdfLine, levels: list[float], words: set[str]
) -> Iterator[tuple[PdfLine, str, str]]:
    """Yield each line of a block with the separator before it and its Markdown."""
    if isinstance(block, Table):
        for line, text in block.markdown():
            pieces = [f"{piece}\xad" for piece in text.split("\xad")]
            joined = (a[:-1] + _hyphen(a, b, words) for a, b in pairwise(pieces))
            yield line, "\n", "".join(joined) + pieces[-1][:-1]
        return
    first = block[0]
    if first.monospace and not body.monospace:
        margin = min(line.cells[0].left for line in block)
        yield first, "", "```"
        for line in block:
            indent = round((line.cells[0].left - margin) / (0.6 * line.size or 1))
            yield line, "\n", " " * min(indent, 80) + line.text
        yield block[-1], "\n", "```"
    else:
        texts = [line.text for line in block]
        if _is_heading(block, body):
            texts[0] = f"{'#' * min(levels.index(first.size) + 1, 6)} {texts[0]}"
        elif bullet := _BULLET.match(texts[0]):
            texts[0] = f"- {texts[0][bullet.end() :]}"
        separator = ""
        for line, text, following in zip(block, texts, [*texts[1:], ""], strict=True):
            yield line, separator, text.replace("\xad", _hyphen(text, following, words))
            separator = "" if re.search("[\xad\u3000-\u9fff\uff00-\uff1f]$", text) else " "


def _hyphen(text: str, following: str, words: set[str]) -> str:
    """Keep a hyphen at a line's end, as in "COVID-19", or drop it, as in "re-fund"."""
    before, after = re.search(r"(\w*)\xad$", text[-60:]), re.match(r"\w*", following)
    if not (before and after):
        return ""
    broken = before[1].isalpha() and after[0].islower() and f"{before[1]}-{after[0]}" not in words
    return "" if broken else "-"
