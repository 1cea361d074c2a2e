"""Read e-mail: a message, or each message of a mailbox. Attachments are named, and not read."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from email.headerregistry import HeaderRegistry, UnstructuredHeader
from email.message import EmailMessage
from email.utils import getaddresses
from pathlib import Path
from typing import Any

from selfrag_graph.base.files import decode
from selfrag_graph.corpus.readers import html
from selfrag_graph.corpus.readers.blocks import literal, paragraphs, warn_of
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

_FIELDS = ("From", "To", "Cc", "Date")
_SEPARATOR = re.compile(rb"(?m)^From \S+ .*\d\d:\d\d.*\n")
# Mail programs declare the first, and write the second.
_SUPERSETS = {"iso-8859-1": "cp1252", "gb2312": "gb18030", "ks_c_5601-1987": "cp949"}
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
    is_mailbox = path.suffix.lower() == ".mbox"
    sources = _SEPARATOR.split(data) if is_mailbox else [data]
    left_out: list[str] = []
    for number, source in enumerate([each for each in sources if each.strip()] or [b""], 1):
        source = re.sub(rb"(?m)^>(>*From )", rb"\1", source) if is_mailbox else source
        head, gap, body = source.partition(b"\n\n")  # a header has no charset to declare
        source = (head if head.isascii() else decode(head, path).encode()) + gap + body
        message = message_from_bytes(source, policy=_POLICY)
        if not any(name in message for name in (*_FIELDS, "Subject", "Content-Type")):
            raise InputError(f"{path} has no From, To or Subject at its top, so it is not e-mail")
        if message.get_content_type() in _ENCRYPTED and not is_mailbox:
            raise InputError(f"{path} is encrypted or sealed: save the message as it is shown")
        text = paragraphs(_message(message, 1, path, resaved, left_out))
        yield Content(text, _metadata(message), number if is_mailbox else None)
    warn_of(left_out, path)


def _metadata(message: EmailMessage) -> dict[str, Any]:
    found: dict[str, Any] = {"title": _field(message, "Subject")}
    for name in ("from", "to", "cc"):
        found[name] = [each for _, each in getaddresses([_field(message, name)]) if "@" in each]
    if sent := getattr(message["Date"], "datetime", None):
        found["date"] = sent.isoformat()
    return {name: value for name, value in found.items() if value}


def _field(message: EmailMessage, name: str) -> str:
    return " ".join(", ".join(message.get_all(name, [])).split())


def _message(
    message: EmailMessage, level: int, path: Path, resaved: bool, left_out: list[str]
) -> Iterator[str]:
    if subject := _field(message, "Subject"):
        yield f"{'#' * level} {subject}"
    yield "\n".join(f"- {name}: {value}" for name in _FIELDS if (value := _field(message, name)))
    garbled = [name for name in ("Subject", *_FIELDS) if "\ufffd" in _field(message, name)]
    left_out += [f"letters of its {name} line that are in no known encoding" for name in garbled]
    for part in _parts(message):
        kind, name = part.get_content_type(), part.get_filename()
        if kind == "message/rfc822":
            for inner in part.get_payload():
                yield from _message(inner, 2, path, resaved, left_out)
        elif kind in ("text/plain", "text/html") and not part.is_attachment():
            text = _text(part, path, resaved)
            yield (
                html.content_of(text, path).text if kind == "text/html" else literal(text).rstrip()
            )
        elif not kind.endswith("-signature"):
            left_out.append(f"the attachment {name or kind}")
            if name and (
                part.is_attachment() or not part["Content-ID"]
            ):  # which a picture in the text has
                yield f"Attachment: {name}"


def _parts(part: Any) -> Iterator[Any]:
    """Yield the parts that a mail program shows. Of alternatives, that is the richest."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
    elif part.get_content_subtype() == "alternative" and (
        forms := list(filter(_has_text, part.get_payload()))
    ):
        yield from _parts(forms[-1])
    else:
        for inner in part.get_payload():
            yield from _parts(inner)


def _has_text(part: Any) -> bool:
    shown = (each for each in part.walk() if each.get_content_type() in ("text/plain", "text/html"))
    return any(each.get_payload().strip() for each in shown)


def _text(part: Any, path: Path, resaved: bool) -> str:
    data, charset = part.get_payload(decode=True), part.get_content_charset("utf-8")
    if resaved and part.get("Content-Transfer-Encoding", "").lower() not in (
        "base64",
        "quoted-printable",
    ):
        charset = "utf-8"
    with suppress(LookupError, UnicodeError):  # then it isn't what it says, and is read as any file
        data = data.decode(_SUPERSETS.get(charset, charset)).encode()
    return decode(data, path)
