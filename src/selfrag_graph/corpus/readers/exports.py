"""Read what web applications export under the name of an old Office file."""

import codecs
import re
from collections.abc import Iterable
from email import message_from_bytes
from pathlib import Path

from selfrag_graph.corpus.readers import html
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError


def read(data: bytes, path: Path) -> Iterable[Content]:
    opening = (
        data[:2000].replace(b"\0", b"").lstrip(codecs.BOM_UTF8 + codecs.BOM_UTF16 + b" \r\n\t")
    )
    if re.match(rb"(?is)<(?!.*<workbook).*?(?<=<)(html|body|table|div|p)\b", opening):
        return html.read(data, path)
    if b"multipart/related" in opening:  # a page with its pictures, as Confluence exports
        parts = message_from_bytes(data).walk()
        if len(pages := [part for part in parts if part.get_content_type() == "text/html"]) == 1:
            return html.read(pages[0].get_payload(decode=True), path)  # type: ignore[arg-type]
    raise InputError(f"{path} is in an old Office format: save it as {path.suffix.lower()}x")
