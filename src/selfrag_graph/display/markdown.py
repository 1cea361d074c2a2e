"""Escape Markdown, so that a renderer shows a document's text and fetches nothing."""

import re
from collections.abc import Iterable
from itertools import count

from markdown_it import MarkdownIt

from selfrag_graph.display.control_codes import printable

# The syntax that gets escaped is turned off, so this finds the code that a renderer will find.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table")
_PARSER.disable(["autolink", "escape", "image", "link", "reference"])

_LETTER = r"[^\W_\u2e80-\ud7ff]"  # not Chinese, Japanese or Korean, where bold touches its context
_URL = r"(?i:https?://|mailto:)(?:[^\s\x03<>`\\()\[\]]|\([\w%.,-]*\))+"
# GitHub's Markdown would take our backslash, or a backtick, as part of a bare address.
_BARE_URL = r"(?::(?=//)|(?<=[wW]{3})\.)(?=\S*[<`])"
# A link from one document to another leads nowhere from an answer, so only its words are shown.
_TO_A_FILE = r'\]\([^\s\x03:<>`()]+(?:\ "[\w\ .,:-]*")?\)'
_SYNTAX = re.compile(
    rf"""(?P<keep> \x03.*?\x03                          # our marks
        | <{_URL}> | (?<=[^\]]\])\({_URL}(?:\ "[\w\ .,:-]*")?\)(?!\S*[<`]) )  # web links
    | (?<![\w!\]\x03]) \[ (?P<words>[\w`*][^\[\]\x03]*(?<=[\w`*])) (?P<address>{_TO_A_FILE})
    | <(?!\ ) | &(?=\#?\w+;)                            # HTML and entities
    | (?<=[!\x03])\[ | (?<=[\]\x03])[(:]                   # images, other links, link definitions
    | (?:(?<={_LETTER})|(?<=[)\]]))[*~]+(?={_LETTER}|\(|-\d)  # 2*3*4
    | (?<=/)\*+(?=[/.]) | __+                           # src/*/*.py, __init__
    | `+ | \\(?![^\W_]|[|\ ]) | {_BARE_URL}             # but \| is how a table cell holds a bar
    """,
    re.VERBOSE,
)


def escape_all(text: str) -> str:
    """Turn a title or a quote into one line in which nothing is markup."""
    line = " ".join(printable(text).split())
    return re.sub(rf"[\\`*_~\[\]<>]|&(?=#?\w+;)|{_BARE_URL}", r"\\\g<0>", line)


def escape_answer(pieces: Iterable[tuple[str, str]]) -> str:
    """Join `(text, marks)` pairs. `<b>` and `2*3*4` are escaped; code, lists and bold are not."""
    # Once the text has no control codes, \x03 can bracket our marks and \x01 can number syntax.
    text = "".join(
        with_marks(_close_fence(printable(text)), f"\x03{marks}\x03") if marks else printable(text)
        for text, marks in pieces
    )
    numbered = _number_syntax(_close_fence(text))
    inline = [child for token in _PARSER.parse(numbered) for child in token.children or []]
    # Two stray backticks on either side of a citation would hide it, so they don't count as code.
    code = [t.content for t in inline if t.type == "code_inline" and "\x03" not in t.content]
    in_code = set(re.findall(r"\x01\d+\x02", "".join(code)))

    def escape(found: re.Match[str]) -> str:
        number, dropped, syntax = found.groups()
        if number in in_code:
            return syntax
        return "" if dropped else "".join(f"\\{char}" for char in syntax)

    return re.sub(r"(\x01\d+\x02)(\x04?)(.+?)\1", escape, numbered).replace("\x03", "")


def with_marks(sentence: str, marks: str) -> str:
    """Add marks such as `[1]`: before a code block or inside a table row, to break neither."""
    if re.match(r"```|~~~", sentence):
        return f"{sentence}\n\n{marks}"
    end = re.search(r"\s*\n[\s>]*(?:```|~~~)|[ \t]*\|?(?:\n[-:| \t]+)?\Z", sentence)
    at = end.start() if end else len(sentence)
    return f"{sentence[:at]} {marks}{sentence[at:]}"


def _number_syntax(text: str) -> str:
    """Put a number around each piece of syntax: the parser gives no offsets for code spans."""
    blocks = [t.map for t in _PARSER.parse(text) if t.type in ("fence", "code_block", "hr")]
    verbatim = {n for span in blocks if span for n in range(*span)}
    numbers = count()

    def numbered(syntax: str) -> str:
        return "\x01{0}\x02{1}\x01{0}\x02".format(next(numbers), syntax)

    def number(found: re.Match[str]) -> str:
        if words := found["words"]:  # \x04 marks syntax that is dropped, not escaped
            opening, closing = numbered("\x04["), numbered(f"\x04{found['address']}")
            return opening + _SYNTAX.sub(number, words) + closing
        return found["keep"] or numbered(found[0])

    lines = enumerate(text.split("\n"))
    return "\n".join(line if n in verbatim else _SYNTAX.sub(number, line) for n, line in lines)


def _close_fence(text: str) -> str:
    """End a code block that was left open, which would swallow whatever follows."""
    last = _PARSER.parse(f"{text}\n\nend")[-1]
    if last.type != "fence" or not last.map:
        return text
    indent = text.split("\n")[last.map[0]].partition(last.markup)[0]
    return f"{text}\n{indent}{last.markup}"
