"""Read logs, settings and source code as they are, with nothing taken for Markdown."""

import re
from collections.abc import Iterator
from fnmatch import translate
from functools import cache
from pathlib import Path

from selfrag_graph.base.files import decode
from selfrag_graph.corpus.records import Content


def read(data: bytes, path: Path) -> Iterator[Content]:
    yield Content(decode(data, path), {})


def is_log_or_code(path: Path) -> bool:
    return any(_names().match(name) for name in (path.name, path.name.lower()))


@cache
def _names() -> re.Pattern[str]:
    """Match the names of logs, and of files in any language that Pygments knows."""
    from pygments.lexers import get_all_lexers

    known = {name for _, _, names, _ in get_all_lexers(plugins=False) for name in names}
    others = {"*.log", "*.log.[0-9]", "*.log.*[0-9]", "*.out", "*.err", "*.conf", "Dockerfile"}
    return re.compile("|".join(map(translate, known | others)))
