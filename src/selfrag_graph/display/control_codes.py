"""Keep the control codes in a document or a file's name from acting on a terminal."""

import re


def printable(text: str) -> str:
    """Remove the control codes from running text, but keep its tabs and line breaks."""
    return re.sub(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]", "", re.sub(r"\r\n?|[\v\f\x85]", "\n", text))


def one_line(name: str) -> str:
    r"""Spell out the control codes in a name or a message: a tab becomes `\t`."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202e]", lambda m: ascii(m[0])[1:-1], name)
