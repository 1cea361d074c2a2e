"""Read files into records. Each format becomes Markdown, so that one chunker serves them all."""

from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from selfrag_graph.base.passage import plain_json
from selfrag_graph.corpus.chunking import title_in
from selfrag_graph.corpus.records import Content, Record
from selfrag_graph.errors import InputError

__all__ = ["check_kind", "read_file"]

# Each is a module with `read(data, path)`, imported on first use: the libraries are slow to load.
_READERS = {
    "markdown": (".md", ".markdown", ".txt", ".text"),
    "pdf": (".pdf",),
    "word": (".docx",),
    "html": (".html", ".htm"),
    "delimited": (".csv", ".tsv"),
    "excel": (".xlsx", ".xlsm"),
    "rows": (".json", ".jsonl", ".ndjson"),
}
_BY_SUFFIX = {suffix: name for name, suffixes in _READERS.items() for suffix in suffixes}


def check_kind(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in (".doc", ".xls"):
        raise InputError(f"{path} is in an old Office format: save it as {suffix}x")
    if suffix not in _BY_SUFFIX:
        raise InputError(f"{path} is not a kind of file that can be read ({' '.join(_BY_SUFFIX)})")


def read_file(data: bytes, path: Path, id: str, file: str) -> list[Record]:
    """Parse a file into documents. `id` names the file, and `file` is its absolute path."""
    kind = _BY_SUFFIX[path.suffix.lower()]
    reader = import_module(f"{__name__}.{kind}")

    def record(content: Content) -> Record:
        metadata = plain_json({"source": path.as_posix(), **content.metadata})
        if content.row is not None:
            own = f"{id}#{content.row}" if content.id is None else content.id
            return Record(f"row:{file}:{own}", own, content.text, metadata, file)
        if "title" not in metadata and (title := title_in(content.text)):
            metadata["title"] = title
        return Record(f"file:{file}", id, content.text, metadata, file, paged=kind == "pdf")

    try:
        contents: Iterable[Content] = reader.read(data, path)
        return list(map(record, contents))
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path} needs more memory than there is: split it") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deep to read") from None
    except Exception as error:  # each library has its own ways to fail on a damaged file
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path} is corrupt, or not a {path.suffix} file: {cause}") from error
