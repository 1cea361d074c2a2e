"""Read Jupyter notebooks: their text, their code, and what the code printed. Nothing is run."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat

from selfrag_graph.base.file_warnings import leave_out, listed
from selfrag_graph.base.files import decode, parse_object
from selfrag_graph.corpus.readers import html, markdown
from selfrag_graph.corpus.readers.shared.blocks import fenced, paragraphs
from selfrag_graph.corpus.readers.shared.directives import without_directives
from selfrag_graph.corpus.records import Content
from selfrag_graph.errors import InputError

_TERMINAL_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_OVERWRITTEN = re.compile(r"(?m)^.*\r(?=.)")  # by a progress bar
_OBJECT = re.compile(r"<[\w.]+ [^\n]*>|\[<[^\n]*>\]")  # as in <Figure size 640x480>


def read(data: bytes, path: Path) -> Iterator[Content]:
    text = decode(data, path)
    if not parse_object(text, str(path)).keys() & {"cells", "worksheets"}:
        raise InputError(f"{path} has no cells, so it is not a notebook")
    notebook = nbformat.convert(nbformat.reader.reads(text), 4)  # type: ignore[no-untyped-call]
    language = notebook.metadata.get("language_info", {}).get("name", "")
    blocks: list[str] = []
    with_pictures = []
    for number, cell in enumerate(notebook.cells, 1):
        source = re.sub(r"\r\n?", "\n", cell.get("source", ""))
        if cell.cell_type != "code":
            blocks.append(without_directives(source))
            continue
        blocks.append(fenced(source, language))
        outputs = [_output(output, path) for output in cell.get("outputs", [])]
        if None in outputs:
            with_pictures.append(number)
        if shown := paragraphs(filter(None, outputs)):
            blocks += ["Output:", shown]
    if with_pictures:
        leave_out(f"a picture or other output of cell {listed(with_pictures)}")
    yield markdown.content_of(paragraphs(blocks), path)


def _output(output: Any, path: Path) -> str | None:
    """Write an output in the best form that it has, or return None if it has no text."""
    if output.output_type == "stream":
        return _printed(output.text)
    if output.output_type == "error":
        return _printed(f"{output.ename}: {output.evalue}")
    forms = output.get("data", {})
    plain, page = forms.get("text/plain", ""), forms.get("text/html", "")
    if any(kind.startswith("image/") or "widget" in kind for kind in forms):
        return str(forms["text/latex"]) if "text/latex" in forms else None
    if "text/markdown" in forms:
        return str(forms["text/markdown"])
    has_words = bool(plain) and not _OBJECT.fullmatch(plain)
    if page and ("<table" in page or not has_words):
        return html.to_markdown(page, path) or None
    return _printed(plain) if has_words else forms.get("text/latex") or _printed(plain) or None


def _printed(text: str) -> str:
    return fenced(_OVERWRITTEN.sub("", _TERMINAL_CODE.sub("", text)).replace("\r", ""))
