"""A quote, where it comes from, and the link that leads there."""

import re
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict

from selfrag_graph.base.passage import Passage, document_name


class Citation(BaseModel):
    """The words that back a sentence. `quote` is exactly `text[start:end]` of the document."""

    model_config = ConfigDict(frozen=True)

    id: str
    source: str | None = None
    title: str | None = None
    quote: str
    start: int
    end: int
    page: int | str | None = None
    url: str | None = None

    @property
    def label(self) -> str:
        """What to call its document: the title, or else the file's name."""
        return self.title or document_name(self.id, self.source)


def cite(passage: Passage, start: int, end: int) -> Citation:
    page, url = passage.metadata.get("page"), passage.metadata.get("url")
    if isinstance(page, int):  # the page on which the passage begins; a form feed ends each
        page += passage.text.count("\f", 0, start)
    names = map(passage.metadata.get, ("file_name", "filename", "file_path"))
    return Citation(
        id=passage.id,
        source=passage.source or next((name for name in names if isinstance(name, str)), None),
        title=passage.title,
        quote=passage.text[start:end],
        start=passage.start + start,
        end=passage.start + end,
        page=page if isinstance(page, int | str) else None,
        url=url if isinstance(url, str) else None,
    )


def link_to(to: Citation | Passage) -> str:
    url = to.url if isinstance(to, Citation) else to.metadata.get("url")
    target = str(url or to.source or to.id)
    # Documents are untrusted: a `javascript:` address must not become a live link.
    return quote(target, safe="/:?#&=%+@," if re.match(r"https?://|file://", target) else "/")
