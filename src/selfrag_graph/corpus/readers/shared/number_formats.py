"""Write a number as a spreadsheet's format shows it."""

import operator
import re
from decimal import ROUND_HALF_UP, Decimal, localcontext

# Quoted or escaped text, [a currency], [a colour or condition], padding, and the rest.
_PART = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*]|\[[^]]*]|[_*].|((?i:General)|[Ee][-+]|.)')
_SECTION_END = re.compile(r';(?=(?:[^"]*"[^"]*")*[^"]*$)')
_CONDITION = re.compile(r"\[([<>=]{1,2})(-?\d+\.?\d*)]")
_COMPARE = {"<": operator.lt, ">": operator.gt, "=": operator.eq}
_DIGITS = ("0", "#", "?", "general", "@")


def formatted(value: float, form: str) -> str:
    """-5 in the format `0.00 "Dr";0.00 "Cr"` gives `5.00 Cr`."""
    sections = _SECTION_END.split(form or "General")[:3]
    usual = ["[>0]" if len(sections) > 2 else "[>=0]", "" if "[>" in sections[0] else "[<0]", ""]
    for section, otherwise in zip(sections, usual, strict=False):
        test = _CONDITION.search(section + otherwise)
        if not test or any(_COMPARE[sign](value, float(test[2])) for sign in test[1]):
            break
    text = _written(abs(value), section)
    # A section for negative numbers has its own sign, unless that is only a colour.
    own_sign = test and "<" in test[1] and float(test[2]) <= 0
    signed = own_sign and text != _written(abs(value), sections[0])
    return f"-{text}" if value < 0 and re.search("[1-9]", text) and not signed else text


def _written(value: float, section: str) -> str:
    parts = _PART.findall(section)
    texts, codes = ["".join(part) for part in parts], [part[3].lower() for part in parts]
    if not (digits := [at for at, code in enumerate(codes) if code in _DIGITS]):
        return "".join(texts).strip()
    start, end = digits[0] - (codes[digits[0] - 1] == "." and digits[0] > 0), digits[-1] + 1
    mask, number = "".join(texts[start:end]), Decimal(f"{value:.15g}") * 100 ** codes.count("%")
    while codes[end : end + 1] == [","]:
        number, end = number / 1000, end + 1
    return ("".join(texts[:start]) + _digits(number, mask) + "".join(texts[end:])).strip()


def _digits(number: Decimal, mask: str) -> str:
    whole, _, decimals = mask.partition(".")
    if re.fullmatch(r"[0#?,]*\.?[0#?]*", mask):
        with localcontext(rounding=ROUND_HALF_UP):
            text = f"{number:{',' * (',' in whole)}.{len(decimals)}f}"
        before, _, after = text.partition(".")
        after = after.rstrip("0").ljust(decimals.count("0"), "0")
        return f"{before.zfill(whole.count('0'))}.{after}".rstrip(".")
    if re.fullmatch(r"[0#]+([-. )]+[0#]+)+", mask):  # a telephone number, or a code
        figures = list(f"{number:.0f}".zfill(mask.count("0")))
        filled = [figures.pop() if c in "0#" and figures else c for c in reversed(mask)]
        return "".join([*figures, *reversed(filled)]).replace("#", "")
    return f"{float(number):.15g}"  # General, a fraction, or a power of ten
