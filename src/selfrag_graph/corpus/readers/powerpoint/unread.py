"""Take off a slide what is hidden, beside it, struck out or in its background's colour."""

from collections.abc import Iterable, Iterator
from typing import Any

from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml import parse_xml
from pptx.shapes.group import GroupShape

from selfrag_graph.base.file_warnings import HIDDEN, STRUCK
from selfrag_graph.corpus.readers.shared.colours import Colour, colour, theme_colours, unseen
from selfrag_graph.corpus.readers.shared.office import find_all

_Layer = tuple[tuple[int, ...] | None, Colour | None]
"""A box and its fill. Without a box, it may be anywhere."""

_FILL = """p:blipFill | a:graphic | p:spPr/*[contains(local-name(), 'Fill')][not(self::a:noFill)]
    | self::*[not(p:spPr/a:noFill)]/p:style/a:fillRef[@idx!='0']"""
_CLEAR = "a:rPr[not(a:ln/a:solidFill)][a:noFill or a:solidFill/*/a:alpha/@val='0']"
_IS_UNSTYLED = "self::p:sp[not(.//p:ph or p:style or .//a:defRPr)]"


def drop_unread(slide: Any, deck: Any) -> Iterator[str]:
    """Yield why anything was taken off, and what is in doubt."""
    gone = slide.element.xpath(".//p:cNvPr[@hidden='1' or @hidden='true']/../..")
    whole = (0, 0, deck.slide_width or 1e12, deck.slide_height or 1e12)
    gone += [shape.element for shape in slide.shapes if not _overlaps(_box(shape), whole)]
    for element in dict.fromkeys(gone):
        element.getparent().remove(element)
        yield HIDDEN
    for page in [slide, slide.notes_slide] if slide.has_notes_slide else [slide]:
        for run in page.element.xpath(".//a:r[a:rPr[@strike!='noStrike']]"):
            run.getparent().remove(run)
            yield STRUCK
    for run, what in _Layers(slide).runs():
        if what and run.text.strip():
            yield what
            run.text = " " if what == HIDDEN else run.text


def ungrouped(shapes: Iterable[Any]) -> Iterator[Any]:
    for shape in shapes:
        yield from ungrouped(shape.shapes) if isinstance(shape, GroupShape) else [shape]


class _Layers:
    """A slide's shapes, over those of its layout and its master."""

    def __init__(self, slide: Any) -> None:
        self._pages = [slide.slide_layout.slide_master, slide.slide_layout, slide]
        links = self._pages[0].part.rels.values()
        themes = [each.target_part for each in links if each.reltype == RELATIONSHIP_TYPE.THEME]
        self._scheme = theme_colours(parse_xml(themes[0].blob)) if themes else {}
        names = self._topmost("p:clrMap | p:clrMapOvr/a:overrideClrMapping")
        self._names = {} if names is None else names.attrib

    def runs(self) -> Iterator[tuple[Any, str | None]]:
        """Yield each run of the slide's text, and what `unseen` says of it."""
        background = self._topmost("p:cSld/p:bg/p:bgPr/*[1] | p:cSld/p:bg/p:bgRef[@idx='1001']")
        is_plain = self._topmost("p:cSld/p:bg") is None
        layers: list[_Layer] = [
            (None, self._named("bg1") if is_plain else self._colour(background))
        ]
        for page in self._pages:
            for outer in page.shapes:  # a shape in a group is taken to be anywhere in it
                for shape in ungrouped([outer]):
                    own = [self._colour(fill) for fill in shape.element.xpath(_FILL)[:1]]
                    if page is self._pages[-1]:
                        yield from self._runs(shape.element, own or _behind(_box(outer), layers))
                    layers += [(_box(outer), fill if shape is outer else None) for fill in own]

    def _runs(self, shape: Any, behind: list[Colour | None]) -> Iterator[tuple[Any, str | None]]:
        usual = self._named("tx1") if shape.xpath(_IS_UNSTYLED) else None
        for run in shape.xpath(".//a:r[not(a:rPr/a:hlinkClick)]"):
            own = run.xpath("a:rPr/*[contains(local-name(), 'Fill')]")
            near = run.xpath("a:rPr/a:highlight") or run.xpath("ancestor::a:tc/a:tcPr/a:solidFill")
            around = list(map(self._colour, near)) or behind
            what = unseen(self._colour(own[0]) if own else usual, *around)
            yield run, HIDDEN if run.xpath(_CLEAR) else what

    def _topmost(self, path: str) -> Any:
        found = (each for page in reversed(self._pages) for each in page.element.xpath(path))
        return next(found, None)

    def _colour(self, fill: Any) -> Colour | None:
        is_solid = fill is not None and fill.tag.endswith(("solidFill", "highlight", "bgRef"))
        if not (is_solid and len(fill)) or find_all(fill, "alpha"):
            return None
        tint = " ".join(f"{each.tag}={each.get('val')}" for each in fill[0])
        return self._named(fill[0].get("lastClr", fill[0].get("val")), tint)

    def _named(self, name: str, tint: str = "") -> Colour | None:
        return colour(self._scheme.get(self._names.get(name, name), name), tint)


def _behind(box: Any, layers: list[_Layer]) -> list[Colour | None]:
    """List the colours that show behind a box, down to the first layer that fills it."""
    shown = []
    for other, fill in reversed(layers):
        shown += [fill] if _overlaps(box, other) else []
        if box and other and all(other[n] <= box[n] and box[n + 2] <= other[n + 2] for n in (0, 1)):
            break
    return shown


def _box(shape: Any) -> tuple[int, ...] | None:
    left, top, width, height = sides = (shape.left, shape.top, shape.width, shape.height)
    return None if None in sides else (left, top, left + width, top + height)


def _overlaps(box: Any, other: Any) -> bool:
    if not (box and other):
        return True
    return all(box[n] <= other[n + 2] and other[n] <= box[n + 2] for n in (0, 1))
