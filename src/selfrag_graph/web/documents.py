"""Open the document behind a citation, if the server's filter allows it."""

import sys
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from urllib.parse import quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.corpus.excerpts import read_on
from selfrag_graph.corpus.store.tables import Tables
from selfrag_graph.web.rendering import render
from selfrag_graph.web.site import Site


def with_addresses(answer: Answer, site: Site, origin: str = "") -> Answer:
    """Point the links at this server, for the documents that have no address on the web."""

    def address(of: Json, url: object) -> object:
        if str(url or of["source"]).startswith(("http://", "https://")):
            return url
        return f"{origin}/document?{urlencode({'id': of['id'], 'source': of['source'] or ''})}"

    if not site.has_corpus:
        return answer
    fields = answer.model_dump()
    for citation in (each for sentence in fields["sentences"] for each in sentence["citations"]):
        citation["url"] = address(citation, citation["url"])
    for passage in fields["passages"]:
        passage["metadata"]["url"] = address(passage, passage["metadata"].get("url"))
    return Answer.model_validate(fields)


def document_page(site: Site, request: Request) -> Response:
    """Send a PDF as its file, and any other document as the text that was indexed."""
    if not site.has_corpus:
        raise HTTPException(404)
    id, source = request.query_params.get("id", ""), request.query_params.get("source")
    documents = site.documents()
    retriever, filter = documents.retriever, documents.retriever._narrowed(documents.filter)
    with retriever.corpus._store.reading() as catalog:
        allowed = catalog.allowed(catalog.entries("id", [id]), filter)
        found = [catalog.version(entry) for entry in allowed if entry.source in (source, None)]
        if len(found) != 1 or not found[0].chunks:
            raise HTTPException(404)
        pdf = _pdf(found[0].entry.file or "", catalog, filter)
    if pdf:
        name = {"Content-Disposition": f"inline; filename*=utf-8''{quote(Path(id).name)}"}
        return Response(pdf, media_type="application/pdf", headers=name)
    sections = read_on(found[0], range(1), "document", sys.maxsize)
    text = "\n\n".join(section.page_content for section in sections)
    return HTMLResponse(render("document.html", id=id, source=source, text=text))


def _pdf(file: str, catalog: Tables, filter: Json | None) -> bytes | None:
    """The file, if the filter allows all that was read from it, and it hasn't changed since."""
    entries = catalog.entries_under(file) if file.lower().endswith(".pdf") else []
    if entries and catalog.allowed(entries, filter) == entries:
        with suppress(OSError):
            data, receipt = Path(file).read_bytes(), catalog.receipts([file]).get(file, "")
            return data if receipt.startswith(blake2b(data, digest_size=16).hexdigest()) else None
    return None
