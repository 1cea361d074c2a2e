"""Count a Word file's numbered paragraphs. The file holds only the rules, not the numbers."""

import re
from collections import defaultdict
from typing import Any

from selfrag_graph.corpus.readers.shared.blocks import list_number


def attribute(element: Any, name: str = "val") -> str | None:
    """Word's two dialects of XML differ only in their namespaces, so these are passed over."""
    values = () if element is None else element.attrib.items()
    return next((str(value) for key, value in values if key.endswith(f"}}{name}")), None)


def setting(element: Any, path: str) -> str | None:
    """The value at a path such as `pPr/pStyle`."""
    steps = "/".join(f"{{*}}{step}" for step in path.split("/"))
    return None if element is None else attribute(element.find(steps))


def with_styles(element: Any, path: str, styles: dict[str | None, Any]) -> list[Any]:
    """List a paragraph or a run, the style that it names at `path`, and that style's bases."""
    sources, style = [element], styles.get(setting(element, path))
    while style is not None and style not in sources:
        sources.append(style)
        style = styles.get(setting(style, "basedOn"))
    return sources


class Numbering:
    def __init__(self, numbering: Any, styles: Any) -> None:
        self.styles = _by(styles, "style", "styleId")
        self._lists = _by(numbering, "num", "numId")
        self._schemes = _by(numbering, "abstractNum", "abstractNumId")
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str | None, int]] = set()

    def label(self, paragraph: Any) -> str:
        """Count the next paragraph, and return what is printed before it, such as "2.1" or "b)"."""
        sources = with_styles(paragraph, "pPr/pStyle", self.styles)
        id, depth = (
            next(filter(None, (setting(source, f"pPr/numPr/{name}") for source in sources)), "0")
            for name in ("numId", "ilvl")
        )
        if id not in self._lists:
            return ""
        scheme = setting(self._lists[id], "abstractNumId")
        if linked := setting(self._schemes.get(scheme), "numStyleLink"):
            shared = self._lists.get(setting(self.styles.get(linked), "pPr/numPr/numId"))
            scheme = setting(shared, "abstractNumId")
        return self._count(id, scheme, int(depth))

    def _count(self, id: str, scheme: str | None, depth: int) -> str:
        """Lists of one scheme share their count, unless one of them says where it starts."""
        overrides = _by(self._lists[id], "lvlOverride", "ilvl")
        levels = _by(self._schemes.get(scheme), "lvl", "ilvl")
        for override in overrides.values():
            levels |= _by(override, "lvl", "ilvl")
        level, counts = levels.get(str(depth)), self._counts[scheme]

        def start(at: int) -> int:
            given = setting(overrides.get(str(at)), "startOverride")
            return int(given or setting(levels.get(str(at)), "start") or 0)

        def written(reference: re.Match[str]) -> str:
            at = int(reference[1]) - 1
            legal = level is not None and level.find("{*}isLgl") is not None
            form = None if legal else setting(levels.get(str(at)), "numFmt")
            return list_number(counts.get(at, start(at)), form or "decimal")

        if (id, depth) not in self._begun and setting(overrides.get(str(depth)), "startOverride"):
            counts.pop(depth, None)
        self._begun.add((id, depth))
        for at in range(min(depth, 9)):
            counts.setdefault(at, start(at))
        counts[depth] = counts.get(depth, start(depth) - 1) + 1
        for at in [at for at in counts if at > depth]:
            restart = setting(levels.get(str(at)), "lvlRestart")
            if restart is None or depth < int(restart):
                del counts[at]
        if setting(level, "numFmt") == "bullet":
            return ""
        return re.sub(r"%(\d)", written, setting(level, "lvlText") or "").strip()


def _by(parent: Any, tag: str, key: str) -> dict[str | None, Any]:
    children = () if parent is None else parent.iterfind(f"{{*}}{tag}")
    return {attribute(child, key): child for child in children}
