"""Markdown as a person reads it, without the markup that only a renderer needs."""

import re
from collections.abc import Iterator
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.token import Token


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return True  # no link is kept, so none can do harm

    def normalizeLink(self, url: str) -> str:
        return url


_INLINE = _Parser("zero", {"html": True}).enable(
    ["backticks", "emphasis", "entity", "escape", "html_inline", "image", "link", "strikethrough"]
)
_INLINE.disable("text_join")
_FENCED = re.compile(r"(?ms)(^[ \t>]*(?:```|~~~).*?(?:^[ \t>]*(?:```|~~~)|\Z))")
# Any other tag may be a placeholder, as `<your name>` and `List<String>` are.
_BLOCKS = "div|figcaption|figure|p"
_FORMATTING = re.compile(
    rf"<(?:(?:a|img) |br\b|!--|/?({_BLOCKS}|a|b|code|em|i|kbd|span|strong|u)[\s>])"
)
_PARTS_WORDS = re.compile(rf"</?(?:{_BLOCKS}|br)\b")
# Before another character, a backslash may belong to a path, a command or a table's cell.
_ESCAPED = "`*_{}[]()<>#+-.!"


@lru_cache(maxsize=256)
def readable(text: str) -> str:
    """Drop escapes, anchors, pictures, bold type, struck-out text and the addresses of links.

    `**See** [the FAQ](faq.md)\\.` gives `See the FAQ.` Code, lists and tables stay as they are.
    """
    if not any(mark in text for mark in ("\\", "](", "<", "&", "**", "~~")):
        return text
    parts = enumerate(_FENCED.split(text))
    return "".join(part if at % 2 else _prose(part) for at, part in parts)


def with_addresses(text: str) -> str:
    """Spell out web links: `[the form](https://…)` gives `the form (link: https://…)`."""
    return re.sub(r"(?<!!)\[([^\[\]]+)\]\((?:mailto:|(?=https?:))", r"\1 (link: ", text)


def _prose(text: str) -> str:
    # Paragraph by paragraph, so that a stray backtick can't pair with one far away.
    return "\n\n".join("".join(_pieces(paragraph)) for paragraph in text.split("\n\n"))


def _pieces(paragraph: str) -> Iterator[str]:
    shown = ""
    closing: list[str] = []
    struck = 0
    for token in _INLINE.parseInline(paragraph)[0].children or []:
        struck += token.nesting * (token.tag == "s")
        if struck or token.tag == "s":
            continue
        # Inside a word or a path it is no markup: `2**3**4`, `src/**/test/**`, `run[name](x)`.
        glued = shown[-1:] == "/" or (shown[-1:].isascii() and shown[-1:].isalnum())
        match token.type:
            case "strong_open" if token.markup == "**" and not glued:
                shown, closing = "", [*closing, ""]
            case "strong_open":
                shown, closing = token.markup, [*closing, token.markup]
            case "link_open" if glued and str(token.attrs["href"]).isidentifier():
                shown, closing = "[", [*closing, f"]({token.attrs['href']})"]
            case "link_open":
                shown, closing = "", [*closing, ""]
            case "strong_close" | "link_close":
                shown = closing.pop()
            case _:
                shown = _shown(token, paragraph)
        yield shown


def _shown(token: Token, paragraph: str) -> str:
    match token.type:
        case "code_inline":
            return token.markup + token.content + token.markup
        case "html_inline" if tag := _FORMATTING.match(token.content):
            placeholder = tag[1] and f"</{tag[1]}>" not in paragraph
            return token.content if placeholder else " " * bool(_PARTS_WORDS.match(tag[0]))
        case "text_special" if token.info == "escape" and token.content not in _ESCAPED:
            return token.markup
        case "hardbreak":
            return "\n"
        case "image":
            return ""
    return token.content or token.markup
