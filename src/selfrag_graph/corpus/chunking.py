"""Cut a document into chunks of whole sentences, with exact offsets."""

import math
import re
from bisect import bisect
from collections.abc import Iterator
from itertools import accumulate, pairwise

from selfrag_graph.base.passage import subject
from selfrag_graph.corpus.records import AS_TEXT, GAPS, Chunk, Record, Version
from selfrag_graph.corpus.table_rows import spans_with_tables
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import Span, split_sentences

# About 300 tokens: a paragraph or two, with room for a question in a 512-token model.
MAX_CHARS = 1400
MIN_CHARS = 20
# A code block or a table row is cut only past this.
MAX_WHOLE_CHARS = 16_000
_MAX_HEADING = 300
# Chinese, Japanese and Korean take about as many tokens for a character as English does for four.
_CJK = re.compile("[\u3000-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff]")
_CJK_WEIGHT = 4
_IN_A_SERIES = re.compile(r"(?i)\d|^\W*unreleased\b")

FRONT_MATTER = re.compile(
    r"\A\s*---[ \t]*\n(?P<yaml>(?:[ \t]*(?:#[^\n]*)?\n)*"
    r"[ \t]*[\w\"'$@./{-]+(?: [\w\"'.-]+){0,2} ?:.*?)^(?:---|\.\.\.)[ \t]*$",
    re.DOTALL | re.MULTILINE,
)
# A small picture may be an icon inside a sentence, and stays in its chunk.
_PICTURE = r"(?:!\[[^\]\n]*\]\()?data:image/[\w+.-]+;base64,[\w+/=]{500,}\)?"
_CODE_OR_HIDDEN = re.compile(
    r"^(?P<fence>```|~~~).*?^(?P=fence)"
    rf"|(?P<hidden>{FRONT_MATTER.pattern}|^<!--(?:(?!<!--).)*?-->|{_PICTURE})",
    re.DOTALL | re.MULTILINE,
)


def version_of(record: Record) -> Version:
    """Cut a document into the chunks that a store keeps."""
    title = subject(record.metadata.get("title"), record.id, record.entry.source)
    size = record.recipe.chunk_size or MAX_CHARS
    if record.recipe.reader == AS_TEXT:
        chunks = _chunk_lines(record.text, size)
    else:
        chunks = chunk(record.text, title, paged=record.paged, size=size)
    return Version(record.entry, record.metadata | {GAPS: _gaps(record.text, chunks)}, chunks)


def chunk(
    text: str, title: str | None = None, *, paged: bool = False, size: int = MAX_CHARS
) -> list[Chunk]:
    """Cut a text into chunks. None crosses a heading, and each has the headings above it."""
    text, gaps = _without_hidden(text)
    page_ends = [end.start() for end in re.finditer("\f", text)]
    chunks = []
    for headings, spans, end in _sections(text):
        section = " > ".join(heading[:_MAX_HEADING] for heading in headings if heading != title)
        within = gaps[bisect(gaps, spans[0].lead) : bisect(gaps, end)]
        headers = _headers(spans)
        for body, offset in _pieces(text, sorted([*_cuts(text, spans, end, size), *within])):
            page = bisect(page_ends, offset) + 1 if paged else None
            chunks.append(Chunk(body, offset, section or None, headers.get(offset, ""), page))
    return chunks


def title_in(text: str) -> str | None:
    """Return the heading that a document opens with, unless that is only its first section's.

    Many documents have a title and sections at the top level. A series there, such as a
    changelog's versions, is told by its figures.
    """
    text = _without_hidden(text)[0].lstrip()
    spans = split_sentences(text[:MAX_CHARS])
    if not spans or spans[0].kind != "heading":
        return None
    level, title = _heading(spans[0])
    if level > 1 or _IN_A_SERIES.search(title):
        others = [_heading(span) for span in split_sentences(text)[1:] if span.kind == "heading"]
        peers = [words for depth, words in others if depth <= level]
        alike = [words for words in peers if level > 1 or _IN_A_SERIES.search(words)]
        if len(alike) > len(peers) / 2:
            return None
    return title or None


def _gaps(text: str, chunks: list[Chunk]) -> list[tuple[int, str]]:
    """Return the offset and text of what lies between chunks, unless it is only line ends.

    Pictures are left out. The last gap is always returned, since it marks the text's end.
    """
    ends = [0, *(each.end for each in chunks)]
    gaps = [(end, text[end : each.start]) for end, each in zip(ends, chunks, strict=False)]
    around = []
    for start, gap in [*gaps, (ends[-1], text[ends[-1] :])]:
        cuts = [0, *(at for found in re.finditer(_PICTURE, gap) for at in found.span()), len(gap)]
        around += [(start + a, gap[a:b]) for a, b in zip(cuts[::2], cuts[1::2], strict=True)]
    return [*(each for each in around[:-1] if each[1].strip("\n")), around[-1]]


def _chunk_lines(text: str, size: int) -> list[Chunk]:
    """Cut a log or source code between lines. A `#` there begins a comment, not a heading."""
    lines = re.finditer(r"(?m)^.*\S", text)
    spans = [Span(line[0], *line.span(), "prose", line.start()) for line in lines]
    cuts = _cuts(text, spans, len(text), size) if spans else []
    return [Chunk(body, offset) for body, offset in _pieces(text, cuts)]


def _pieces(text: str, cuts: list[int]) -> Iterator[tuple[str, int]]:
    """Yield the text between each two cuts, without the space around it, and its offset."""
    for start, stop in pairwise(cuts):
        if body := text[start:stop].strip():
            yield body, stop - len(text[start:stop].lstrip())


def _without_hidden(text: str) -> tuple[str, list[int]]:
    """Blank out front matter, comments and pictures, and return their offsets, which end chunks."""
    gaps = []

    def blank(match: re.Match[str]) -> str:
        if not match["hidden"]:
            return match[0]
        gaps.append(match.start())
        return "\n" * len(match[0])

    return _CODE_OR_HIDDEN.sub(blank, text), gaps


def _heading(span: Span) -> tuple[int, str]:
    """Return a heading's level and words: `## Fees` gives `(2, "Fees")`."""
    if level := len(span.text) - len(span.text.lstrip("#")):
        return level, readable(span.text[level:]).rstrip("#").strip()
    words, _, underline = readable(span.text).rpartition("\n")
    return 1 if "=" in underline else 2, " ".join(words.split())


def _sections(text: str) -> Iterator[tuple[list[str], list[Span], int]]:
    """Yield each section's headings, spans and end. A heading with no text joins the next."""
    above: dict[int, str] = {}
    spans: list[Span] = []
    for span in spans_with_tables(text):
        if span.kind == "heading":
            if spans and spans[-1].kind != "heading":
                yield list(above.values()), spans, span.lead
                spans = []
            level, words = _heading(span)
            above = {n: heading for n, heading in above.items() if n < level} | {level: words}
        spans.append(span)
    if spans:
        yield list(above.values()), spans, len(text)


def _headers(spans: list[Span]) -> dict[int, str]:
    """Map the offset of each table row to its table's header and `---` line."""
    headers, header = {}, ""
    for span in spans:
        if span.kind == "row" and "\n" in span.text:
            fits = len(span.text) <= MAX_CHARS * span.text.count("\n")
            header = span.text.replace("\f", " ").rstrip("\n") + "\n" if fits else ""
        elif span.kind == "row":
            headers[span.start] = header
    return headers


def _cuts(text: str, spans: list[Span], end: int, size: int) -> list[int]:
    """Choose offsets that cut a section into even parts, at a line's start if one is near."""
    cuts, following = [spans[0].lead], 1
    while end - cuts[-1] > (room := _max_chars(text, cuts[-1], end, size)):
        start = cuts[-1]
        even = start + (end - start) / math.ceil((end - start) / room)
        options = []
        while following < len(spans) and spans[following].lead <= start + room:
            if not _is_header(spans[following - 1]):
                options.append((spans[following].lead, following))
            following += 1
        if options:
            # In an FAQ, a cut before a question keeps each answer whole.
            options = [(cut, at) for cut, at in options if _opens_entry(text, spans[at])] or options
            cut, index = min(options, key=lambda o: abs(o[0] - even) + _penalty(text, o[0], room))
            following = index + 1
        elif _stays_whole(spans[following - 1], start):
            if following == len(spans):
                break
            cut, following = spans[following].lead, following + 1
        else:  # one sentence is longer than a chunk
            space = max(text.rfind(s, start + room // 2, start + room) for s in " \n")
            cut = space if space > 0 else start + room
        cuts.append(cut)
    return [*cuts, end]


def _max_chars(text: str, start: int, end: int, size: int) -> int:
    """Return how many characters a chunk that begins at `start` may have."""
    ahead = text[start : min(end, start + size)]
    if len(_CJK.findall(ahead)) <= len(ahead) / 10:  # a name or two in other text
        return size
    weights = (_CJK_WEIGHT if _CJK.match(character) else 1 for character in ahead)
    return bisect(list(accumulate(weights)), size)


def _is_header(span: Span) -> bool:
    """A heading, a question, "You must never:" or a table's header ends no chunk."""
    opens = span.asks or span.leads_in
    return span.kind == "heading" or opens or (span.kind == "row" and "\n" in span.text)


def _opens_entry(text: str, span: Span) -> bool:
    return span.asks and text[span.lead - 1] == "\n"


def _stays_whole(span: Span, start: int) -> bool:
    return span.kind in ("code", "row") and start < span.end <= start + MAX_WHOLE_CHARS


def _penalty(text: str, cut: int, room: int) -> float:
    """Penalize a cut, in characters: none between paragraphs, and most inside a line."""
    before = text[max(cut - 2, 0) : cut]
    return 0 if before == "\n\n" else room / (4 if before.endswith("\n") else 3)
