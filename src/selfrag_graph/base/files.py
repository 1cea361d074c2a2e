"""Read text and JSON files, however they were saved, within limits."""

import json
import os
import re
import sys
from contextlib import nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from selfrag_graph.base.file_warnings import warn
from selfrag_graph.errors import InputError

Limit = Literal["FILE_MB", "UNPACKED_MB", "UNPACKED_RATIO", "NESTING"]

MB = 2**20

_LIMITS: dict[Limit, tuple[int, str]] = {
    "FILE_MB": (200, "is larger than {} MB"),
    "UNPACKED_MB": (500, "unpacks to more than {} MB"),
    "UNPACKED_RATIO": (100, "unpacks to more than {} times its size"),
    "NESTING": (200, "is nested more than {} deep"),
}
# Unicode, and what Windows saves text in. Among all encodings, short files are guessed wrong.
_ENCODINGS = [
    *["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32"],
    *["cp1250", "cp1251", "cp1252", "cp1256", "gb18030", "big5", "cp932", "cp949"],
]
_USUAL = "Windows-1252"
# ASCII says nothing of the encoding, and much of it drowns the few letters that do.
_PLAIN_STRETCH = re.compile(rb"[\t-~]{16,}")
_PRINTABLE = re.compile(rb"[\t-\r -~]*")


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


def decode(data: bytes, path: Path, *, declared: bool = False) -> str:
    """Turn a file's bytes into text, without a byte-order mark and with `\\n` line ends.

    A web page that has `declared` its charset may be in any encoding.
    """
    if not declared and _PRINTABLE.fullmatch(data):  # there is nothing to guess
        return re.sub(r"\r\n?", "\n", data.decode())
    import chardet

    # In a short sample, the mark with which DOS ends a file would pass for binary data.
    sample = data if declared else _PLAIN_STRETCH.sub(_ends, data).replace(b"\x1a", b" ")
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        max_bytes=len(data) + 1,
        include_encodings=None if declared else _ENCODINGS,
        prefer_superset=True,
        no_match_encoding=None,
    )
    # chardet has no option to prefer the commonest code page, and by a hair reads £40 as Ł40.
    found = max(guesses, key=lambda g: g["confidence"] * (1.5 if g["encoding"] == _USUAL else 1))
    try:
        text = data.decode(encoding := found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line} is not UTF-8 text: save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not UTF-8 text: save it as UTF-8")
    guessed = found["mime_type"] == "text/plain" and not encoding.lower().startswith("utf")
    if guessed and not text.isascii():
        warn(path, "is not UTF-8, and was read as %s: if that is wrong, save it as UTF-8", encoding)
    return re.sub(r"\r\n?", "\n", text.removesuffix("\x1a"))


def _ends(stretch: re.Match[bytes]) -> bytes:
    """Cut out its middle, by a multiple of four bytes in case the text is UTF-16 or UTF-32."""
    return stretch[0][: 6 + len(stretch[0]) % 4] + stretch[0][-6:]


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
