"""Write a line of AsciiDoc as Markdown: its attributes filled in, and its macros as their text."""

import re

from selfrag_graph.base.file_warnings import leave_out

_BUILT_IN = {"nbsp": " ", "sp": " ", "empty": "", "zwsp": "", "plus": "+", "pp": "++", "vbar": "|"}
_BUILT_IN |= {"cpp": "C++", "amp": "&", "lt": "<", "gt": ">", "startsb": "[", "endsb": "]"}
_BUILT_IN |= {"asterisk": "*", "backtick": "`", "caret": "^", "tilde": "~", "apos": "'", "deg": "°"}
_MAX_VALUE = 2000
_MAX_LINE = 5000  # a longer one keeps its markup, as the patterns' time grows with its square

_REFERENCE = re.compile(r"(\\?)\{(\w[\w-]*)\}")
_QUOTED = re.compile(r"""(?<![`\w])(["'])`([^`]+)`\1""")
_VERBATIM = re.compile(
    r"`\+(.+?)\+`|(?<!`)`([^`]+)`(?!`)"
    r"|pass:[a-z,]*\[(.*?)\]|\+\+\+(.+?)\+\+\+|(?<![\w+])\+(?![\s+])(.+?)(?<![\s+])\+(?![\w+])"
)
_LINK = r"link:|xref:|mailto:|javadoc:"
_REWRITES = [
    # Anchors, index terms and line breaks
    (r"\[\[[\w:.-]+(?:,[^\]]*)?\]\]|\(\(\(.*?\)\)\)|anchor:[^\s\[]*\[[^\]]*\]| \+$", ""),
    # Pictures and icons give their description, if any
    (r'image:[^\s\[]*\["?([^\],="]*)(?=[\],"])[^\]]*\]|icon:([\w-]+)\[[^\]]*\]', r"\1\2"),
    (r"image:[^\s\[]*\[[^\]]*\]", ""),
    # A link to the web keeps its address. Others give their words, or else their target
    (r'(?:link:)?(https?://[^\s\[]+)\["?([^\]^]+?)"?\^?(?:,\s*\w+=[^\]]*)?\]', r"[\2](\1)"),
    (rf"(?:{_LINK}|(?=https?://))([^\s\[]+)\[\^?\]", r"\1"),
    (rf'(?:{_LINK}|{{[\w-]+}})[^\s\[]*\["?([^\]]+?)"?\^?(?:,\s*\w+=[^\]]*)?\]', r"\1"),
    (r"<<[\w#:./-]+, *([^<>]+)>>|<<(\w[^<>]*)>>", r"\1\2"),
    # Other macros
    (r"footnote:[\w-]*\[([^\]]*)\]", r" (\1)"),
    (r"menu:([^\[]+)\[([^\]]+)\]", r"\1 > \2"),
    (r"(?:kbd|btn|stem|latexmath|asciimath):\[([^\]]*)\]", r"\1"),
    # Struck, styled, marked, bold, italic and raised text
    (r"\[\.?line-through\]#+([^#]+)#+", r"~~\1~~"),
    (r"\[[.#][\w.#-]+\](?=[#*_`\0])", ""),
    (r"##([^#]+)##|(?<![\w#])#(?=\S)([^#]+)(?<=\S)#(?!\w)", r"\1\2"),
    (r"(?<![\w*])\*(?=[^\s*])([^*]+)(?<=\S)\*(?![\w*])", r"**\1**"),
    (r"(?<!\w)_(?=[^\s_])(.+?)(?<=[^\s_])_(?!\w)", r"\1"),
    (r"\^([^\s^]+)\^", r"^\1"),
]


class Inline:
    def __init__(self) -> None:
        self.attributes = dict(_BUILT_IN)

    def __call__(self, line: str) -> str:
        if len(line) > _MAX_LINE:
            return line
        kept: list[str] = []

        def set_aside(found: re.Match[str]) -> str:
            code = found[1] or (found[2] and self.filled(found[2]))
            kept.append(f"`{code}`" if code else found[3] or found[4] or found[5] or "")
            return f"\0{len(kept) - 1}\0"

        line = _QUOTED.sub(r"\1\2\1", line)
        line = self.filled(_VERBATIM.sub(set_aside, line))
        for pattern, replacement in _REWRITES:
            line = re.sub(pattern, replacement, line)
        # What is left of these stood for text, not for the address of a link.
        leave_out(*(f"the value of {name}" for name in re.findall(r"(?<![\\$])\{[\w-]+\}", line)))
        return re.sub(r"\0(\d+)\0", lambda mark: kept[int(mark[1])], line)

    def define(self, name: str, value: str | None) -> None:
        if value is None:
            self.attributes.pop(name.lower(), None)
        else:
            self.attributes[name.lower()] = self.filled(value)[:_MAX_VALUE]

    def filled(self, text: str) -> str:
        """Put each known attribute's value for its `{name}`."""
        return _REFERENCE.sub(
            lambda f: f[0] if f[1] else self.attributes.get(f[2].lower(), f[0]), text
        )
