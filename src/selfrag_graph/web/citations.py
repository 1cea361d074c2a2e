"""Lay out an answer so that each citation links to its quote, marked in its passage."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.citation import Citation
from selfrag_graph.core.result import Answer
from selfrag_graph.display import split_at_quotes
from selfrag_graph.display.markdown import escape_answer

_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
_OPENING_HEADINGS = re.compile(r"\A(?:#{1,6} .*\n+)+")
_HARD_WRAP = re.compile(r"(?<=[\w,])\n(?=[a-z])")


class Source(NamedTuple):
    passage: Passage
    pieces: list[tuple[str, int | None]]
    """Its text. A piece that is quoted has its citation's number."""
    citations: Sequence[Citation] = ()

    @property
    def numbers(self) -> list[int]:
        return sorted(number for _, number in self.pieces if number)

    @property
    def readable(self) -> list[tuple[str, int | None]]:
        """The pieces without the headings that the page shows above them, and with lines joined."""
        (first, number), *rest = self.pieces
        pieces = [(first if number else _OPENING_HEADINGS.sub("", first), number), *rest]
        has_code = "```" in self.passage.text
        return pieces if has_code else [(_HARD_WRAP.sub(" ", text), n) for text, n in pieces]


def prose(result: Answer, anchor: str) -> Markup:
    """Render the answer's Markdown. Citation 2 becomes a link to `#{anchor}-2`."""
    return Markup(_MARKDOWN.render(escape_answer(_linked(result, anchor))))


def sources(result: Answer) -> list[Source]:
    """The passages cited, in the citations' order. Each citation is marked in exactly one."""
    found, left = [], dict(enumerate(result.citations, 1))
    for passage in result.passages:
        pieces = split_at_quotes(passage, result.citations)
        source = Source(passage, [(text, n if n in left else None) for text, n in pieces])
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
    return [Source(passage, [(passage.text, None)]) for passage in result.closest]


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
