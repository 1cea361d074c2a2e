"""Take out of a web page what its styles hide or strike out, on a desktop's screen."""

import re
from collections.abc import Iterator
from functools import lru_cache

import css_inline
import tinycss2
from bs4 import BeautifulSoup, Tag
from bs4.element import NavigableString

from selfrag_graph.base.file_warnings import HIDDEN, STRUCK
from selfrag_graph.corpus.readers.shared.colours import BLACK, WHITE, Colour, colour, unseen

# What is left out, by its tag or attribute, and by its style.
_UNREAD = {
    HIDDEN: (
        "[hidden]:not([hidden=until-found])",
        r"display:none|(content-)?visibility:hidden|opacity:0(?![.\d])|(left|text-indent):-\d{4}",
    ),
    STRUCK: (
        "del, s, strike, .line-through, .text-decoration-line-through, .strikethrough",
        r"text-decoration(-line)?:[^;]*line-through",
    ),
}
_LINKED = "its linked style sheets (so text that they hide is read)"
_SCREEN = re.compile(
    r"((only)?(screen|all)|notprint|\((prefers-color-scheme:light|.*landscape)\))?"
)
_WIDTH = re.compile(r"\((?:(min|max)-(?:device-)?width:|width([<>])=?)(\d+)[.\d]*(px|r?em)?\)")
_SCREEN_PIXELS = 1280
# With any of these, the background's colour isn't what surrounds the letters.
_PAINTED = re.compile(r"url\(|gradient\(|clip:text|text-shadow|text-stroke|color-scheme")
_TINY = re.compile(r"(0|[01]p[xt]|0(r?em|%))")


def with_styles_inlined(page: BeautifulSoup) -> str:
    """Write the page with the rules of its `<style>` tags in each tag's own `style`."""
    for sheet in page("style"):
        applies = _is_for_the_screen(str(sheet.get("media", "")))
        sheet.string = _screen_rules(sheet.get_text()) if applies else ""
    return css_inline.inline(str(page), link_tags="remove")


def links_styles(page: BeautifulSoup) -> bool:
    linked = page.select_one("link[rel~=stylesheet i]")
    return bool(linked) or any("@import" in sheet.get_text() for sheet in page("style"))


def drop_unread(page: BeautifulSoup, has_linked_styles: bool) -> Iterator[str]:
    """Empty what is hidden or struck out. Yield which of these had text, and what is in doubt."""
    # A page that hides its whole body has a script that shows it.
    styles = [(tag, _squeezed(str(tag["style"]))) for tag in page.select("body [style]")]
    for what, (tags, style) in _UNREAD.items():
        styled = [tag for tag, own in styles if re.search(f"(^|;)({style})", own)]
        for tag in [*page.select(tags), *styled]:
            if tag.get_text().strip():
                yield what
            tag.clear()  # a cell stays, to keep those after it in their columns
    yield from _drop_unseen(page, BLACK, WHITE, "", inherits=not has_linked_styles)
    yield from [_LINKED] * has_linked_styles


def _drop_unseen(
    tag: Tag, text: Colour | None, behind: Colour | None, size: str, inherits: bool
) -> Iterator[str]:
    """Blank the text that is tiny, or in its background's colour."""
    style = _declarations(written := str(tag.get("style", "")))
    if not inherits or tag.name in ("button", "mark", "input"):
        text, behind, size = None, None, ""
    if tag.name == "a" or "color" in style or tag.has_attr("color") or tag.has_attr("text"):
        text = colour(style.get("color") or str(tag.get("color") or tag.get("text")))
    if style.get("position", "static") != "static":  # it may lie over anything
        behind = None
    fill = style.get("background-color") or style.get("background") or str(tag.get("bgcolor", ""))
    if _PAINTED.search(_squeezed(written)) or tag.has_attr("background"):
        behind = None
    elif fill not in ("", "none", "transparent", "inherit"):
        behind = colour(fill)
    size = style.get("font-size", "" if "font" in style or tag.has_attr("size") else size)
    what = HIDDEN if _TINY.fullmatch(size) else unseen(text, behind)
    for child in list(tag.children):
        if isinstance(child, Tag):
            yield from _drop_unseen(child, text, behind, size, inherits)
        elif what and type(child) is NavigableString and child.strip():
            yield what
            child.replace_with(" " if what == HIDDEN else child)


@lru_cache(maxsize=1024)
def _declarations(style: str) -> dict[str, str]:
    parts = (each for each in tinycss2.parse_blocks_contents(style) if each.type == "declaration")
    return {each.lower_name: tinycss2.serialize(each.value).strip().lower() for each in parts}


@lru_cache(maxsize=16)
def _screen_rules(css: str) -> str:
    """Unwrap the blocks, such as `@media screen`, that apply. css-inline would pass over them."""
    kept = []
    for rule in tinycss2.parse_stylesheet(css):
        if rule.type == "qualified-rule":
            kept.append(rule.serialize())
        elif rule.type == "at-rule" and rule.content:
            name, condition = rule.lower_at_keyword, tinycss2.serialize(rule.prelude)
            is_plain = name in ("layer", "supports") and not re.match(r"\s*not\b", condition)
            if is_plain or (name == "media" and _is_for_the_screen(condition)):
                kept.append(_screen_rules(tinycss2.serialize(rule.content)))
    return "".join(kept)


def _is_for_the_screen(media: str) -> bool:
    def holds(condition: str) -> bool:
        if not (width := _WIDTH.fullmatch(condition)):
            return bool(_SCREEN.fullmatch(condition))
        pixels = int(width[3]) * (16 if "em" in condition else 1)
        return (pixels <= _SCREEN_PIXELS) == ((width[1] or width[2]) in ("min", ">"))

    queries = (re.split(r"\band\b", query) for query in media.lower().split(","))
    return any(all(holds(_squeezed(condition)) for condition in query) for query in queries)


def _squeezed(css: str) -> str:
    return "".join(css.lower().split())
