"""Read PowerPoint files. A slide is a page, headed by its title and followed by its notes."""

import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pptx import Presentation
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.oxml import parse_xml

from selfrag_graph.base.file_warnings import leave_out, listed
from selfrag_graph.corpus.readers.powerpoint.unread import drop_unread, ungrouped
from selfrag_graph.corpus.readers.shared.blocks import link, literal, paragraphs
from selfrag_graph.corpus.readers.shared.number_formats import formatted
from selfrag_graph.corpus.readers.shared.office import checked_archive, find_all
from selfrag_graph.corpus.readers.shared.tables import Cell, as_markdown, merged_table
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

_MARGINS = (PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.SLIDE_NUMBER)
_TITLES = (PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE, PP_PLACEHOLDER.VERTICAL_TITLE)
_LISTS = (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT)
_UNREAD = {"pic": "the pictures", "oMath": "an equation", "oleObj": "an embedded object"}


def read(data: bytes, path: Path) -> Iterator[Content]:
    checked_archive(data, path)
    pages, left_out = [], defaultdict[str, list[int]](list)
    deck = Presentation(io.BytesIO(data))
    for number, slide in enumerate(deck.slides, 1):
        if slide.element.get("show") in ("0", "false"):
            pages.append("")
            left_out["the hidden slide"].append(number)
            continue
        unread = list(_prepare(slide, deck))
        title, body = _slide(slide, path, unread)
        for what in dict.fromkeys(unread):
            left_out[f"{what} on slide"].append(number)
        heading = f"# {title}" if title and number == 1 else f"## {title or f'Slide {number}'}"
        # A comment ends a chunk, so a slide that is only a title doesn't join the next.
        page = paragraphs([f"<!-- slide {number} -->", heading, body])
        pages.append(page if title or body else "")
        if re.search("[\uf020-\uf0ff]", body):
            left_out["the meaning of some symbols on slide"].append(number)
    if not any(pages):
        raise InputError(f"{path} has no text on any slide that is shown, and there is no OCR")
    leave_out(*(f"{what} {listed(numbers)}" for what, numbers in left_out.items()))
    metadata = {} if "\n# " in pages[0] else {"title": path.stem}
    yield Content("\n\f\n\n".join(pages), metadata, paged=True)


def _prepare(slide: Any, deck: Any) -> Iterator[str]:
    """Unwrap shapes, take out what isn't seen, and write links. Yield all that won't be read."""
    # A shape that has an equation or a newer effect is wrapped, and python-pptx would pass it over.
    for wrapper in find_all(slide.element, "AlternateContent"):
        for shape in list(wrapper[0]):
            wrapper.addprevious(shape)
        wrapper.getparent().remove(wrapper)
    yield from drop_unread(slide, deck)
    for run in slide.element.xpath(".//a:r[a:rPr/a:hlinkClick]"):
        target = slide.part.rels.get(run.xpath("string(.//a:hlinkClick/@r:id)"))
        run.text = link(run.text, target.target_ref if target and target.is_external else None)
    yield from (what for tag, what in _UNREAD.items() if find_all(slide.element, tag))


def _slide(slide: Any, path: Path, unread: list[str]) -> tuple[str, str]:
    """Return a slide's title and its text, and add to what is `unread`."""
    title, blocks = "", []
    for shape in ungrouped(slide.shapes):
        role = shape.placeholder_format.type if shape.is_placeholder else None
        if role in _TITLES and not title:
            title = " ".join(_text(shape.element).split())
        elif getattr(shape, "has_table", False):
            blocks.append(merged_table(list(map(_cells, find_all(shape.element, "tr"))), path))
        elif getattr(shape, "has_chart", False):
            try:
                blocks += _chart(shape.chart, path)
            except (ValueError, NotImplementedError):
                unread.append("a chart")
        elif diagrams := shape.element.xpath(".//*[local-name()='relIds']/@r:dm"):  # SmartArt
            blocks.append(_lines(parse_xml(slide.part.related_part(diagrams[0]).blob), True))
        elif shape.element.xpath(".//*[local-name()='chart']"):
            unread.append("a chart")
        elif role not in _MARGINS:
            blocks.append(_lines(shape.element, role in _LISTS))
    notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    if notes is not None and (said := _lines(notes.element, False)):
        blocks += ["Speaker notes:", said]
    return title, paragraphs(blocks)


def _lines(element: Any, bulleted: bool) -> str:
    """Write a shape's paragraphs, with their bullets or numbers."""
    lines, counts = [], Counter[int]()
    for paragraph in find_all(element, "p"):
        if not (text := literal(_text(paragraph).strip())):
            continue
        level = next((int(style.get("lvl", 0)) for style in find_all(paragraph, "pPr")), 0)
        numbering = find_all(paragraph, "buAutoNum")
        counts = Counter({n: c for n, c in counts.items() if n < level + bool(numbering)})
        if numbering:
            lines.append(
                f"{'   ' * level}{int(numbering[0].get('startAt', 1)) + counts[level]}. {text}"
            )
            counts[level] += 1
        elif find_all(paragraph, "buChar") or (bulleted and not find_all(paragraph, "buNone")):
            lines.append(f"{'   ' * level}- {text}")
        else:
            lines.append(f"\n{text}\n")
    return "\n".join(lines).replace("\n\n\n", "\n\n").strip()


def _text(element: Any) -> str:
    """Join the runs of text. A raised figure gives `10^3`."""
    parts = []
    for run in element.iter("{*}p", "{*}br", "{*}r", "{*}fld"):
        if run.tag.endswith(("}p", "}br")) or "/math}" in run.tag:
            parts.append(" ")
            continue
        text = run.findtext("{*}t") or ""
        style: dict[str, str] = next((each.attrib for each in find_all(run, "rPr")), {})
        if style.get("baseline", "0")[0] not in "0-" and text.lstrip("-−+")[:1].isdigit():
            text = f"^{text}"
        parts.append(text)
    return "".join(parts)


def _cells(row: Any) -> list[Cell]:
    own = row.xpath("a:tc[not(@hMerge='1' or @vMerge='1' or @hMerge='true' or @vMerge='true')]")
    return [Cell(_text(c), int(c.get("gridSpan", 1)), int(c.get("rowSpan", 1))) for c in own]


def _chart(chart: Any, path: Path) -> Iterator[str]:
    """Write a chart's titles, and its figures as a table."""
    yield from (_text(title).strip() for title in find_all(chart.element, "title"))
    forms = {
        int(each.xpath("string(c:idx/@val)")): each.xpath("string(c:val//c:formatCode)")
        for each in chart.element.xpath(".//c:ser")
    }
    for plot in chart.plots:
        labels = [" ".join(label) for label in plot.categories.flattened_labels]
        if not labels or find_all(chart.element, "dateAx"):  # points on two axes, or serial days
            raise ValueError
        columns = [["Category", *labels]]
        for series in plot.series:
            form = forms[series.index]
            figures = ("" if value is None else formatted(value, form) for value in series.values)
            columns.append([series.name or "Value", *figures])
        yield as_markdown(zip_longest(*columns, fillvalue=""), path, headed=True)
