"""A quote, where it comes from, and the link that leads there."""

import re
from pathlib import PurePosixPath
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict

from selfrag_graph.base.passage import Passage, document_name, file_name
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import split_sentences

_WEB = re.compile(r"(?i)https?://|file://")
_HASH = re.compile(r"(?i)[\da-f-]{16,}")
_DIGEST = re.compile(r"[\da-f]{24}")  # the id of a passage that came without one
_HEADING = re.compile(r"(#+) +(.*?)[ #]*")
_OWN_ANCHOR = re.compile(r" *\{ ?#([\w-]+) ?\}")
_WITH_ANCHORS = (".md", ".mdx", ".markdown", ".html", ".htm", ".rst")


class Citation(BaseModel):
    """The words that back a sentence. `quote` is exactly `text[start:end]` of the document."""

    model_config = ConfigDict(frozen=True)

    id: str
    source: str | None = None
    title: str | None = None
    quote: str
    start: int
    end: int
    section: str | None = None
    """The headings above the quote, as "Refunds > Gift cards"."""
    page: int | str | None = None
    """The page as it is printed, such as 4 or "iv"."""
    url: str | None = None
    anchor: str | None = None
    """What follows `#` in its `link`: a heading's anchor, or a PDF's `page=4`."""

    @property
    def label(self) -> str:
        """What to call its document: the title, or else the file's name."""
        name = self.title or document_name(self.id, self.source)
        return "Untitled" if _DIGEST.fullmatch(name) else name

    @property
    def place(self) -> str:
        """Its section and page, to follow a document's name: " > Refunds, page 4"."""
        section = f" > {self.section}" if self.section else ""
        return section if self.page is None else f"{section}, page {self.page}"

    @property
    def whereabouts(self) -> str:
        """Its address, section and page in plain text: "docs/faq.csv (q7) > Refunds, page 4"."""
        address = self.url or self.source or self.id
        if _HASH.fullmatch(address):
            return self.label + self.place
        names = [] if address.endswith(self.id) else [self.id, self.title]
        name = ", ".join(each for each in names if each and not _HASH.fullmatch(each))
        return (f"{address} ({name})" if name else address) + self.place

    @property
    def link(self) -> str | None:
        """The address of the quote's section or page. None if its document has no address."""
        target = self.url or self.source or self.id
        if _HASH.fullmatch(target):
            return None
        # Documents are untrusted: a `javascript:` address must not become a live link.
        is_address = _WEB.match(target) or (self.url or "").startswith("/")
        link = quote(target, safe="/:?#&=%+@," if is_address else "/")
        return f"{link}#{quote(self.anchor, safe='=')}" if self.anchor and "#" not in link else link

    def linked(self, words: str) -> str:
        """These words as a Markdown link to the quote, or as they are if there is no `link`."""
        return f"[{words}]({self.link})" if self.link else words


def cite(passage: Passage, start: int = 0, end: int = 0) -> Citation:
    """Cite `passage.text[start:end]`. With no offsets, it only points at the passage."""
    url = _text_in(passage, "url")
    source = passage.source or _text_in(passage, "file_name", "filename", "file_path")
    suffix = PurePosixPath(file_name(source) or file_name(url)).suffix.lower()
    # In source code or a log, a `#` begins a comment.
    has_headings = bool(passage.section) or suffix in ("", *_WITH_ANCHORS)
    headings = _headings_above(passage, start) if has_headings else []
    number, printed = _page_at(passage, start)
    anchor = None
    if suffix == ".pdf":
        anchor = f"page={number}" if number else None
    elif headings and (suffix in _WITH_ANCHORS or (not suffix and _WEB.match(url or source or ""))):
        anchor = _anchor_of(headings[-1])
    return Citation(
        id=passage.id,
        source=source,
        title=passage.title,
        quote=passage.text[start:end],
        start=passage.start + start,
        end=passage.start + end,
        section=_OWN_ANCHOR.sub("", " > ".join(headings)) or None,
        page=printed,
        url=url,
        anchor=anchor,
    )


def _text_in(passage: Passage, *keys: str) -> str | None:
    values = map(passage.metadata.get, keys)
    return next((value for value in values if isinstance(value, str)), None)


def _headings_above(passage: Passage, offset: int) -> list[str]:
    """The passage's section, and the headings that it has itself before the offset."""
    seen, above = {passage.title}, dict[int, str]()
    for span in split_sentences(passage.text) if "# " in passage.text else []:
        if span.start <= offset and (heading := _HEADING.fullmatch(span.text)):
            level, words = len(heading[1]), readable(heading[2])
            above = {n: each for n, each in above.items() if n < level} | {level: words}
            seen.add(words)
    outer = [each for each in (passage.section or "").split(" > ") if each not in seen]
    return [each for each in [*outer, *above.values()] if each and each != passage.title]


def _anchor_of(heading: str) -> str:
    """The anchor that a heading names itself, as `{#fees}`, or else GitHub's for it."""
    if own := _OWN_ANCHOR.search(heading):
        return own[1]
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _page_at(passage: Passage, offset: int) -> tuple[int | None, int | str | None]:
    """The page's position in its file, counted from 1, and the page as it is printed."""
    metadata = passage.metadata
    page, label = metadata.get("page", metadata.get("page_number")), metadata.get("page_label")
    printed = int(label) if isinstance(label, str) and label.isdecimal() else label
    if not isinstance(page, int):
        printed = printed or page
        return None, printed if isinstance(printed, int | str) else None
    # LangChain's PDF loaders count from 0, and are known by these keys.
    from_zero = "page" in metadata and bool(metadata.keys() & {"page_label", "total_pages"})
    turned = passage.text.count("\f", 0, offset)  # a form feed ends each page
    number = page + from_zero + turned
    if isinstance(printed, int):
        return number, printed + turned
    return number, printed if printed and isinstance(printed, str) and not turned else number
