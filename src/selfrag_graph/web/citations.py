"""Lay out an answer so that each citation links to its quote, marked in its passage."""

import re
from collections.abc import Iterator, Sequence
from html import unescape
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.citation import Citation, cite
from selfrag_graph.core.result import Answer
from selfrag_graph.corpus.readers import _BY_SUFFIX
from selfrag_graph.corpus.readers.plain import is_log_or_code
from selfrag_graph.display import split_at_quotes
from selfrag_graph.display.markdown import escape_answer

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
_OPENING_HEADINGS = re.compile(r"\A(?:#{1,6} .*\n+)+(?=\S)")
_TAG_OR_WORD = re.compile(r"<[^>]+>|&\w+;|[A-Za-z0-9]+|.", re.DOTALL)
# Outside code: the backslash of `1\.`, and an anchor that has no text.
_ONLY_FOR_A_RENDERER = re.compile(
    r"(?s)(<code.*?</code>)|\\(?=[-_.()+!#\[\]])|&lt;a \w+=&quot;[\w.-]*&quot;&gt;&lt;/a&gt;"
)
_LINK_ADDRESS = re.compile(r"\]\(\S*\)")


class Source(NamedTuple):
    passage: Passage
    pieces: list[tuple[str, int | None]]
    """Its text. A piece that is quoted has its citation's number."""
    citations: Sequence[Citation]

    @property
    def numbers(self) -> list[int]:
        return sorted(number for _, number in self.pieces if number)

    def html(self) -> Markup:
        """Render its Markdown, and mark the quotes.

        A quote may cross cells or items, and the renderer gives no offsets. But it keeps the words
        in order, so each one is looked up in the text, after the one before.
        """
        text, name, at = self.passage.text, self.passage.source, 0
        numbers = [number for piece, number in self.pieces for _ in piece]
        headings = _OPENING_HEADINGS.match(text)
        if headings and (self.passage.section or self.passage.title):  # the page shows them above
            at = 0 if any(numbers[: headings.end()]) else headings.end()

        def number_of(word: str) -> int | None:
            nonlocal at
            if not word.isspace() and not word.startswith("<"):
                if word != "]" and (address := _LINK_ADDRESS.match(text, at)):
                    at = address.end()
                if (found := text.find(unescape(word), at)) >= 0:
                    at = found + len(unescape(word))
            return None if word.startswith("<") else numbers[at - 1]

        html = []
        for number, run in groupby(_TAG_OR_WORD.findall(str(rendered(text[at:], name))), number_of):
            words = "".join(run)
            is_quoted = number and words.strip()
            html.append(f'<mark data-number="{number}">{words}</mark>' if is_quoted else words)
        return Markup("".join(html))


def rendered(text: str, source: str | None) -> Markup:
    """A document's text as HTML. Readers give Markdown, except for a log or source code."""
    file = Path(source or "")
    if file.suffix.lower() not in _BY_SUFFIX and is_log_or_code(file):
        return Markup("<pre>{}</pre>").format(text)
    html = _MARKDOWN.render(escape_answer([(text, "")]))
    if file.suffix.lower() in (".md", ".mdx", ".markdown"):
        html = _ONLY_FOR_A_RENDERER.sub(r"\1", html)
    return Markup(html)


def prose(result: Answer, anchor: str) -> Markup:
    """Render the answer's Markdown. Citation 2 becomes a link to `#{anchor}-2`."""
    return Markup(_MARKDOWN.render(escape_answer(_linked(result, anchor))))


def sources(result: Answer) -> list[Source]:
    """The passages cited, in the citations' order. Each citation is marked in exactly one."""
    found, left = [], dict(enumerate(result.citations, 1))
    for passage in result.passages:
        pieces = split_at_quotes(passage, result.citations)
        source = Source(passage, [(text, n if n in left else None) for text, n in pieces], [])
        cited = [left[number] for number in source.numbers]
        found += [source._replace(citations=cited)] if cited else []
        left = {n: citation for n, citation in left.items() if n not in source.numbers}
    for number, citation in left.items():  # a graph of the user's may not return its passages
        alone = Passage(
            text=citation.quote, **citation.model_dump(include={"id", "title", "source", "section"})
        )
        found.append(Source(alone, [(citation.quote, number)], [citation]))
    return sorted(found, key=lambda source: source.numbers)


def closest(result: Answer) -> list[Source]:
    return [Source(passage, [(passage.text, None)], [cite(passage)]) for passage in result.closest]


def _linked(result: Answer, anchor: str) -> Iterator[tuple[str, str]]:
    numbers = {citation: n for n, citation in enumerate(result.citations, 1)}
    rest = result.answer
    for sentence in result.sentences:
        marks = [f"[{numbers[c]}](#{anchor}-{numbers[c]})" for c in sentence.citations]
        marks += ["*(unverified)*"] if sentence.support != "full" else []
        if sentence.text and sentence.text in rest:
            before, _, rest = rest.partition(sentence.text)
            yield from [(before, ""), (sentence.text, " ".join(marks))]
    yield rest, ""
