"""Write an equation of Office's on one line, as people type it: `x = (-b + √(d))/(2a)`."""

import re
from typing import Any

# The letters are the names of an element's parts.
_SHAPES = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "sPre": "_{sub}^{sup} {e}",
    "limLow": "{e}_{lim}",
    "limUpp": "{e}^{lim}",
}
_SEPARATORS = {"oMathPara": "; ", "eqArr": "; ", "m": "; ", "mr": ", "}
_SIMPLE = re.compile(r"[^\W\d]+|[\d.]+|.|\([^()]*\)")


def as_line(element: Any) -> str:
    kind = _name(element)
    if kind == "t":
        return str(element.text or "")
    if kind.endswith("Pr") or kind in ("del", "moveFrom"):
        return ""
    parts = [(_name(child), as_line(child)) for child in element.iterfind("*")]
    texts = [text for name, text in parts if not name.endswith("Pr")]
    part = dict.fromkeys(["e", "num", "den", "sub", "sup", "lim", "deg", "fName"], "") | dict(parts)
    grouped = {name: _grouped(text) for name, text in part.items()}

    def setting(name: str, default: str) -> str:
        found = element.find(f"{{*}}{kind}Pr/{{*}}{name}")
        return default if found is None else str(next(iter(found.attrib.values()), default))

    match kind:
        case "f" if setting("type", "") == "noBar":
            return f"{grouped['num']} choose {grouped['den']}"
        case "f":  # so that a half of x, (1/2)x, isn't read as 1/(2x)
            fraction = _SHAPES[kind].format(**grouped)
            return fraction if len(element.getparent().findall("{*}*")) < 2 else f"({fraction})"
        case "d":
            return (
                setting("begChr", "(") + setting("sepChr", "|").join(texts) + setting("endChr", ")")
            )
        case "rad":
            return f"({part['e']})^(1/{grouped['deg']})" if part["deg"] else f"√({part['e']})"
        case "nary":
            limits = [f"{m}{grouped[n]}" for m, n in (("_", "sub"), ("^", "sup")) if part[n]]
            return f"{setting('chr', '∫')}{''.join(limits)} {part['e']}"
        case "func":
            return f"{part['fName']} {grouped['e']} "
        case "acc" | "bar":
            return grouped["e"] + setting("chr", "\u0302" if kind == "acc" else "\u0305")
    if kind in _SHAPES:
        return _SHAPES[kind].format(**grouped) + " " * (element.getnext() is not None)
    return re.sub(r" +(?=[-+=),])", "", _SEPARATORS.get(kind, "").join(texts)).strip()


def _name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


def _grouped(text: str) -> str:
    return text if not text or _SIMPLE.fullmatch(text) else f"({text})"
