"""Read files into records. Each format becomes Markdown, so that one chunker serves them all."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Self
from uuid import uuid4

from selfrag_graph.base.file_warnings import reading
from selfrag_graph.base.passage import plain_json
from selfrag_graph.corpus.chunking import title_in
from selfrag_graph.corpus.readers import custom, plain
from selfrag_graph.corpus.readers.custom_digest import digest_of
from selfrag_graph.corpus.records import AS_TEXT, Content, Record
from selfrag_graph.errors import InputError

__all__ = ["OtherKindError", "Readers", "has_ocr", "read_file"]

Read = Callable[[bytes, Path], Iterable[Content]]

# Each is a module with `read(data, path)`, imported on first use: the libraries are slow to load.
_READERS = {
    "markdown": (".md", ".markdown", ".mdx", ".txt", ".text"),
    "rst": (".rst", ".rest"),
    "asciidoc": (".adoc", ".asciidoc"),
    "pdf": (".pdf",),
    "word": (".docx",),
    "powerpoint": (".pptx", ".pptm"),
    "html": (".html", ".htm"),
    "notebook": (".ipynb",),
    "mail": (".eml", ".mbox"),
    "delimited": (".csv", ".tsv"),
    "excel": (".xlsx", ".xlsm"),
    "exports": (".doc", ".xls", ".ppt"),
    "rows": (".json", ".jsonl", ".ndjson"),
}
_BY_SUFFIX = {suffix: name for name, suffixes in _READERS.items() for suffix in suffixes}


class OtherKindError(InputError):
    """A file of a kind that isn't read, such as a picture. Nothing is wrong with it."""


@dataclass(frozen=True)
class Readers:
    """Chooses each file's reader: the user's own, plain text, or the one built in for its kind."""

    functions: Mapping[str, custom.CustomReader]
    names: Mapping[str, str | None] | None
    """A digest of each function that has source. None if the user said nothing of readers."""
    as_text: frozenset[str] = frozenset()

    @classmethod
    def of(cls, given: Mapping[str, custom.CustomReader] | None) -> Self:
        if given is None:
            return cls({}, None)
        if not isinstance(given, Mapping) or not all(map(callable, given.values())):
            raise InputError('readers must map extensions to functions, as in {".pdf": ocr}')
        functions = {_extension(name): function for name, function in given.items()}
        return cls(functions, {name: digest_of(each) for name, each in functions.items()})

    def asked_for(self, extensions: str | Iterable[str]) -> Self:
        """Read the files with these extensions as plain text too."""
        names = [extensions] if isinstance(extensions, str) else extensions
        return replace(self, as_text=self.as_text | set(map(_extension, names)))

    def also_as_text(self, files: Iterable[Path]) -> Self:
        """Read files like these as plain text too, unless their kind has a reader."""
        return self.asked_for(
            {file.suffix for file in files if file.suffix.lower() not in _BY_SUFFIX} - {""}
        )

    def choose(self, path: Path, before: str | None, named: bool) -> str | None:
        """Name a file's reader as a `Recipe` does. `before` is the one that last read it."""
        suffix = path.suffix.lower()
        if self.names and (extension := _longest(path, self.names)):
            return self.names[extension] or uuid4().hex  # without source, it may have changed
        if _longest(path, self.as_text) or before == AS_TEXT:
            return AS_TEXT
        if before and self.names is None:
            return before
        if suffix in _BY_SUFFIX:
            return None
        if not plain.is_log_or_code(path):
            kinds = " ".join(kind for kind, name in _BY_SUFFIX.items() if name != "exports")
            remedy = "" if suffix else ": if it is text, add .txt to its name"
            raise OtherKindError(f"{path} is not a kind of file that can be read ({kinds}){remedy}")
        if not named:
            ask = f", or ask for {suffix} with as_text= or --as-text" if suffix else ""
            raise OtherKindError(f"{path} is a log, settings or code: to read it, name it{ask}")
        return AS_TEXT

    def function(self, path: Path, reader: str | None) -> Read | None:
        """Return the function for a reader that `choose` named, or None for the built-in one."""
        if reader is None:
            return None
        if reader == AS_TEXT:
            return plain.read
        if extension := _longest(path, self.functions):
            return partial(custom.read, self.functions[extension])
        raise InputError(
            f"{path} was indexed by a reader of your own, and its text is kept as it was: to "
            "update it, pass Corpus that reader again, or readers={} for the built-in one"
        )


def has_ocr() -> bool:
    return find_spec("rapidocr") is not None


def read_file(
    data: bytes, path: Path, id: str, file: str, read: Read | None = None
) -> list[Record]:
    """Parse a file into documents. `id` names the file, and `file` is its absolute path."""
    reader: Read = read or import_module(f"{__name__}.{_BY_SUFFIX[path.suffix.lower()]}").read
    is_markdown = reader is not plain.read

    def record(content: Content) -> Record:
        metadata = plain_json({"source": path.as_posix(), **content.metadata})
        if content.row is not None:
            row = f"{id}#{content.row}" if content.id is None else content.id
            return Record(f"row:{file}:{row}", row, content.text, metadata, file)
        if is_markdown and "title" not in metadata and (title := title_in(content.text)):
            metadata["title"] = title
        return Record(f"file:{file}", id, content.text, metadata, file, paged=content.paged)

    try:
        with reading(path):
            return list(map(record, reader(data, path)))
    except InputError:
        raise
    except MemoryError:
        raise InputError(f"{path} needs more memory than there is: split it") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deep to read") from None
    except Exception as error:  # each library has its own ways to fail on a damaged file
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path} is corrupt, or not a {path.suffix} file: {cause}") from error


def _extension(name: object) -> str:
    if not isinstance(name, str) or not name.startswith(".") or name == ".":
        raise InputError(f"an extension begins with a dot, as .log does, and {name!r} doesn't")
    return name.lower()


def _longest(path: Path, extensions: Iterable[str]) -> str | None:
    """Find the extension that the file has. Of `.gz` and `.log.gz`, the longer wins."""
    return max(filter(path.name.lower().endswith, extensions), key=len, default=None)
