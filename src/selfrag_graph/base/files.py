"""Read text and JSON files, however they were saved, within limits."""

import codecs
import json
import logging
import os
import re
import sys
from contextlib import nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from selfrag_graph.errors import InputError

__all__ = [
    "MB",
    "check_limit",
    "decode",
    "existing",
    "lines_of",
    "parse_json",
    "parse_object",
    "read_bytes",
    "read_lines",
    "read_objects",
    "read_text",
]

logger = logging.getLogger(__name__)

Limit = Literal["FILE_MB", "UNPACKED_MB", "UNPACKED_RATIO", "NESTING"]

MB = 2**20

_LIMITS: dict[Limit, tuple[int, str]] = {
    "FILE_MB": (200, "is larger than {} MB"),
    "UNPACKED_MB": (500, "unpacks to more than {} MB"),
    "UNPACKED_RATIO": (100, "unpacks to more than {} times its size"),
    "NESTING": (200, "is nested more than {} deep"),
}
# UTF-32 comes first because its mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# What Windows saves text in. Given every encoding to choose from, short files are guessed wrong.
_CODE_PAGES = ["cp1250", "cp1251", "cp1252", "cp1256", "gb18030", "big5", "cp932", "cp949"]
_PRIOR: dict[str | None, float] = {"Windows-1252": 1.5}  # the commonest wins a close call


def existing(name: str | PathLike[str]) -> Path:
    path = Path(name).expanduser()
    if name == "" or not path.exists():
        raise InputError(f"no such file or folder: {name or repr(name)}")
    return path


def check_limit(name: Limit, amount: float, what: object) -> None:
    """Refuse `what` if the amount is past the limit, which `SELFRAG_MAX_{name}` adjusts."""
    default, problem = _LIMITS[name]
    setting = os.environ.get(f"SELFRAG_MAX_{name}")
    if setting and not re.fullmatch(r"\d+(\.\d+)?", setting):
        raise InputError(f"SELFRAG_MAX_{name} must be a number, not {setting!r}")
    if amount > (most := float(setting or default)):
        excess = problem.format(f"{most:g}")
        raise InputError(f"{what} {excess}: to read it all the same, raise SELFRAG_MAX_{name}")


def read_bytes(path: Path) -> bytes:
    """Read a file within the size limit. `-` is standard input."""
    data = bytearray()
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            check_limit("FILE_MB", path.stat().st_size / MB if path.is_file() else 0, path)
            while block := file.read(MB):  # a pipe's size isn't known in advance
                data += block
                check_limit("FILE_MB", len(data) / MB, path)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from None
    return bytes(data)


def decode(data: bytes, path: Path, declared: str | None = None) -> str:
    """A file's text, without a byte-order mark and with `\\n` line ends.

    The encoding that the file has `declared` counts only if it isn't Unicode after all.
    """
    encoding = next((name for mark, name in _MARKS.items() if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        text = _decode_code_page(data, path, declared, error.start)
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text: save it as UTF-8")
    return re.sub(r"\r\n?", "\n", text.removesuffix("\x1a"))


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def lines_of(text: str) -> list[tuple[int, str]]:
    """Number the lines that aren't blank. A JSON array of objects gives a line for each."""
    if re.match(r"\s*\[\s*\{", text):
        with suppress(ValueError, RecursionError):
            return list(enumerate(map(json.dumps, json.loads(text)), 1))
    return [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]


def read_lines(path: Path) -> list[tuple[int, str]]:
    return lines_of(read_text(path))


def read_objects(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Read a JSON Lines file. Each object comes with its place, such as "a.jsonl, line 3"."""
    places = ((f"{path}, line {number}", line) for number, line in read_lines(path))
    return [(where, parse_object(line, where)) for where, line in places]


def parse_object(text: str, where: str) -> dict[str, Any]:
    """Parse a JSON object. `where` names the source in errors."""
    if not isinstance(value := parse_json(text, where), dict):
        raise InputError(f"{where} must be a JSON object, not {text.strip():.40}")
    return value


def parse_json(text: str, where: str) -> Any:
    try:
        value = json.loads(text.removeprefix("\ufeff"))
        json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if "\n" in text.strip() else ""
        raise InputError(
            f"{where} is not valid JSON: {error.msg} at {line}character {error.colno}"
        ) from None
    except UnicodeEncodeError:
        raise InputError(f"{where} holds half of a surrogate pair, which is not text") from None
    except RecursionError:
        raise InputError(f"{where} is nested too deep to read") from None
    except ValueError:
        raise InputError(f"{where} holds a number that is too large to read") from None
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [v for item in level for v in (item.values() if isinstance(item, dict) else item)]
    check_limit("NESTING", depth, where)
    return value


def _decode_code_page(data: bytes, path: Path, declared: str | None, fault: int) -> str:
    """Bytes that aren't Unicode don't say what they are, so a guess comes with a warning."""
    import chardet

    if declared:
        with suppress(LookupError, UnicodeError):
            latin = codecs.lookup(declared).name == "iso8859-1"  # which browsers read as Windows'
            return data.decode("cp1252" if latin else declared)
    unicode = data.decode(errors="replace")
    faults = unicode.count("\ufffd")
    # Damaged Unicode is no code page: read as one, all its sound letters would be garbled.
    sound = len(re.findall(r"[^\0-\x7f\ufffd]", unicode))
    if faults > sound and not data.startswith((codecs.BOM_UTF8, *_MARKS)):
        sample = b"\n".join(line for line in data.splitlines() if not line.isascii())
        guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CODE_PAGES)
        guess = max(guesses, key=lambda g: g["confidence"] * _PRIOR.get(g["encoding"], 1))[
            "encoding"
        ]
        with suppress(UnicodeDecodeError):
            text = data.decode(encoding := guess or "utf-8")
            logger.warning(
                "%s is not UTF-8, and was read as %s: if that is wrong, save it as UTF-8",
                path,
                encoding,
            )
            return text
    line = data.count(b"\n", 0, fault) + 1
    raise InputError(f"{path}, line {line} is not UTF-8 text: save it as UTF-8")
