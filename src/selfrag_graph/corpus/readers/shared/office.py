"""Open the zip archive of a Word, Excel or PowerPoint file, and look into its XML."""

import io
import zipfile
from pathlib import Path
from typing import Any

from selfrag_graph.base.files import MB, check_limit
from selfrag_graph.errors import InputError

# Office wraps an encrypted file in the container of its old formats.
_OLD_CONTAINER = b"\xd0\xcf\x11\xe0"
# Below this size, no ratio can do harm.
_HARMLESS = 10 * MB


def checked_archive(data: bytes, path: Path) -> zipfile.ZipFile:
    """Open the archive, and refuse one that is damaged or unpacks past the limits."""
    if data.startswith(_OLD_CONTAINER):
        raise InputError(
            f"{path} is encrypted, or in an old Office format: "
            f"save it as {path.suffix} without a password"
        )
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = archive.infolist()
    unpacked = sum(part.file_size for part in parts)
    check_limit("UNPACKED_MB", unpacked / MB, path)
    if unpacked > _HARMLESS:
        check_limit("UNPACKED_RATIO", unpacked / len(data), path)
    if damaged := archive.testzip():  # which also finds a part that is larger than it claims
        raise InputError(f"{path} is corrupt: its part {damaged} is damaged")
    return archive


def find_all(element: Any, path: str) -> list[Any]:
    """Find what is at a path such as `r/rPr/vanish`, at any depth and in any namespace."""
    return list(element.iterfind(".//" + "/".join(s and f"{{*}}{s}" for s in path.split("/"))))
