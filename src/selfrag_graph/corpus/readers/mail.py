"""Read e-mail: a message, or each message of a mailbox. Attachments are named, and not read."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import EmailMessage
from email.utils import getaddresses
from pathlib import Path
from typing import Any

from selfrag_graph.base.file_warnings import leave_out, warn
from selfrag_graph.base.files import decode
from selfrag_graph.corpus.readers import html
from selfrag_graph.corpus.readers.shared.blocks import literal, paragraphs
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

_FIELDS = ("From", "To", "Cc", "Date")
# Not every program escapes a line such as "From 10:00 to 12:00", but no header follows that.
_SEPARATOR = re.compile(rb"(?m)^From \S+ (?=.*\d\d:\d\d)(?=.*\d{4}).*\n(?=[!-9;-~]+:|>From )")
# Mail programs declare the first, and write the second.
_SUPERSETS = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}
_MARKUP = re.compile(rb"(?is)<(head|style|script)\b.*?</\1>|<[^<>]*>|&nbsp;")
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")

# Addresses are shown as written. Parsed, an archive's "ada at example.org (Ada)" would lose words.
_HEADERS = HeaderRegistry()
for _name in ("from", "to", "cc"):
    _HEADERS.map_to_type(_name, UnstructuredHeader)  # type: ignore[arg-type]
_POLICY = policy.default.clone(header_factory=_HEADERS)


def read(data: bytes, path: Path) -> Iterator[Content]:
    resaved = data.startswith(codecs.BOM_UTF8) or b"\0" in data  # by a text editor
    data = (decode(data, path).encode() if resaved else data).lstrip()
    # Python's parser misses the = that joins two lines if spaces or a lone CR follow it.
    data = re.sub(rb"=[ \t]+\n", b"=\n", re.sub(rb"\r\n?", b"\n", data))
    reader = _Reader(path, resaved)
    if path.suffix.lower() == ".mbox":
        yield from reader.mailbox(data)
    else:
        yield reader.message(data)


@dataclass
class _Reader:
    path: Path
    resaved: bool
    """Whether the file is Unicode now, whatever charset its parts declare."""

    def mailbox(self, data: bytes) -> list[Content]:
        """Read each message. One that can't be read is named, and doesn't cost the others."""
        contents, faults = [], []
        sources = [each for each in _SEPARATOR.split(data) if each.strip()] or [b""]
        for number, source in enumerate(sources, 1):
            try:
                content = self.message(re.sub(rb"(?m)^>(>*From )", rb"\1", source))
                contents.append(content._replace(row=number))
            except InputError as fault:
                faults.append(fault)
                warn(self.path, "was read without message %s: %s", number, fault)
        if not contents:
            raise faults[0]
        return contents

    def message(self, source: bytes) -> Content:
        head, gap, body = source.partition(b"\n\n")  # a header has no charset to declare
        head = head if head.isascii() else decode(head, self.path).encode()
        message = message_from_bytes(head + gap + body, policy=_POLICY)
        if not any(name in message for name in (*_FIELDS, "Subject", "Content-Type")):
            raise InputError(f"{self.path} has no From, To or Subject, so it is not e-mail")
        if message.get_content_type() in _ENCRYPTED and self.path.suffix.lower() == ".eml":
            raise InputError(f"{self.path} is encrypted or sealed: save the message as it is shown")
        return Content(paragraphs(self._blocks(message, "#")), _metadata(message))

    def _blocks(self, message: EmailMessage, heading: str) -> Iterator[str]:
        fields = {name: _field(message, name) for name in ("Subject", *_FIELDS)}
        for name in (name for name, value in fields.items() if "\ufffd" in value):
            leave_out(f"letters of its {name} line that are in no known encoding")
        if subject := fields.pop("Subject"):
            yield f"{heading} {subject}"
        yield "\n".join(f"- {name}: {value}" for name, value in fields.items() if value)
        for part in _parts(message):
            kind, name = part.get_content_type(), part.get_filename()
            if kind == "message/rfc822":
                for inner in part.get_payload():
                    yield from self._blocks(inner, "##")
            elif kind == "text/html" and not part.is_attachment():
                yield html.to_markdown(self._text(part), self.path)
            elif kind == "text/plain" and not part.is_attachment():
                yield literal(self._text(part)).rstrip()
            elif not kind.endswith("-signature"):
                leave_out(f"the attachment {name or kind}")
                is_in_the_text = part["Content-ID"] and not part.is_attachment()  # as a logo is
                if name and not is_in_the_text:
                    yield f"Attachment: {name}"

    def _text(self, part: Any) -> str:
        data, charset = part.get_payload(decode=True), part.get_content_charset("utf-8")
        transfer = part.get("Content-Transfer-Encoding", "").lower()
        if self.resaved and transfer not in ("base64", "quoted-printable"):
            charset = "utf-8"
        with suppress(LookupError, UnicodeError):  # it isn't what it says, so is read as any file
            data = data.decode(_SUPERSETS.get(charset, charset)).encode()
        return decode(data, self.path)


def _metadata(message: EmailMessage) -> dict[str, Any]:
    found: dict[str, Any] = {"title": _field(message, "Subject")}
    for name in ("from", "to", "cc"):
        found[name] = [each for _, each in getaddresses([_field(message, name)]) if "@" in each]
    if sent := getattr(message["Date"], "datetime", None):
        found["date"] = sent.isoformat()
    return {name: value for name, value in found.items() if value}


def _field(message: EmailMessage, name: str) -> str:
    return " ".join(", ".join(message.get_all(name, [])).split())


def _parts(part: Any) -> Iterator[Any]:
    """Yield the parts that a mail program shows. Of alternatives, that is the richest."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
    elif part.get_content_subtype() == "alternative":
        # The richest may be a picture, with a line under it at most.
        words = [(form, _words_in(form)) for form in part.get_payload()]
        most = max(count for _, count in words)
        yield from _parts([form for form, count in words if count >= most / 3][-1])
    else:
        for inner in part.get_payload():
            yield from _parts(inner)


def _words_in(part: Any) -> int:
    shown = (each for each in part.walk() if each.get_content_type() in ("text/plain", "text/html"))
    return sum(len(_MARKUP.sub(b" ", each.get_payload(decode=True)).split()) for each in shown)
