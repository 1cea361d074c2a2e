"""Tell when text can't be seen, since it has the colour of what is behind it."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from tinycss2.color4 import Color, parse_color

from selfrag_graph.base.file_warnings import HIDDEN
from selfrag_graph.corpus.readers.shared.office import find_all

_UNCHECKED = "checking whether its white text can be seen"
_CONTRAST = 0.05


class Colour(NamedTuple):
    rgb: tuple[float, ...]
    tint: str = ""
    """How Office makes it lighter or darker."""
    opacity: float = 1


WHITE, BLACK = Colour((1, 1, 1)), Colour((0, 0, 0))


@lru_cache(maxsize=1024)
def colour(written: str | None, tint: str = "") -> Colour | None:
    """Parse `FFFFFF`, or a colour of CSS. Return None for anything else."""
    found = parse_color(re.sub(r"(?i)^(?=[\da-f]{6}$)", "#", written or ""))
    if isinstance(found, Color) and found.space in ("srgb", "hsl", "hwb"):
        return Colour(tuple(part or 0 for part in found.to("srgb").coordinates), tint, found.alpha)
    return None


def theme_colours(theme: Any) -> dict[str, str]:
    """Map the names in the XML of an Office theme, such as `lt1`, to their colours."""
    slots = find_all(theme, "themeElements/clrScheme/*/*")
    return {s.getparent().tag.partition("}")[2]: s.get("lastClr", s.get("val")) for s in slots}


def unseen(text: Colour | None, *behind: Colour | None) -> str | None:
    """Return `HIDDEN` if the text blends in with all that is behind it.

    None stands for a picture, or a colour that isn't known. White text on that gives a warning.
    """
    known = [each for each in behind if each and each.opacity == 1]
    if text is None or not all(_blends(text, each) for each in known):
        return None
    if len(known) == len(behind):
        return HIDDEN
    return _UNCHECKED if _blends(text, WHITE) else None


def _blends(text: Colour, behind: Colour) -> bool:
    contrast = max(abs(a - b) for a, b in zip(text.rgb, behind.rgb, strict=True))
    return text.tint == behind.tint and contrast * (text.opacity or 0) < _CONTRAST
