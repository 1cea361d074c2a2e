"""Write the blocks of Markdown that several readers need."""

import re
from collections.abc import Iterable
from textwrap import indent
from urllib.parse import quote

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_LARGEST_IN_LETTERS = 4000
_ADDRESS = re.compile(r"(?i)(https?|ftp|mailto|tel):|[^#:]+(#|$)")


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    code = code.strip("\n").rstrip()
    return f"{fence}{language}\n{code}\n{fence}" if code else ""


def item(marker: str, text: str) -> str:
    return f"{marker} {indent(text, ' ' * (len(marker) + 1)).lstrip()}"


def link(text: str, address: str | None) -> str:
    """Write `[text](address)`, unless the text says the address, or that is a place in the file."""
    target, words = (address or "").strip(), text.strip()
    if not (words and _ADDRESS.match(target)) or target.removeprefix("mailto:") == words:
        return text
    target = re.sub(r"[ \t\n()<>|]", lambda sign: quote(sign[0]), target)
    return text.replace(words, f"[{words}]({target})", 1)


def list_number(number: int, form: str) -> str:
    """Write 4 as `d` for the form `lowerLetter`, or as `IV` for `upperRoman`."""
    if not (form.endswith(("Letter", "Roman")) and 0 < number < _LARGEST_IN_LETTERS):
        return {"none": "", "decimalZero": f"{number:02}"}.get(form, str(number))
    if form.endswith("Letter"):
        rounds, place = divmod(number - 1, 26)
        letters = chr(ord("a") + place) * (rounds + 1)
    else:
        letters = ""
        for numeral, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            letters += numeral * times
    return letters.upper() if form.startswith("upper") else letters


def literal(text: str) -> str:
    """Escape what Markdown would take for a heading, a fence or a comment in plain text."""
    return re.sub(r"(?m)^( *)(?=#{1,6}(?: |$)|```|~~~|<!--|[-=]+ *$)", r"\1\\", text)


def paragraphs(blocks: Iterable[str]) -> str:
    return "\n\n".join(block.strip("\n") for block in blocks if block.strip())
