"""Add, search, list and remove documents."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import run_in_executor
from langchain_core.utils.iter import batch_iterate

from selfrag_graph.base.file_warnings import listed, summarized
from selfrag_graph.base.files import existing, read_bytes
from selfrag_graph.base.filters import Filter, compile_filter
from selfrag_graph.base.passage import Passage, plain_json
from selfrag_graph.corpus.chunking import MIN_CHARS, version_of
from selfrag_graph.corpus.embedders import Embedder, embedder_of_store
from selfrag_graph.corpus.folders import absolute
from selfrag_graph.corpus.readers import Readers, read_file
from selfrag_graph.corpus.readers.custom import CustomReader
from selfrag_graph.corpus.records import Version
from selfrag_graph.corpus.store import open_store
from selfrag_graph.corpus.store.base import Change
from selfrag_graph.corpus.sync import SyncPlan
from selfrag_graph.errors import InputError

logger = logging.getLogger(__name__)

Source = str | PathLike[str] | Document

# Chunks in one call to the embedder. A write starts at that size, and grows during a long run.
_BATCH = 64
_MAX_WRITE = 512


@dataclass
class IndexReport:
    """What `Corpus.add` did."""

    indexed: int = 0
    """Documents that were new or had changed."""
    unchanged: int = 0
    removed: int = 0
    """Documents that are no longer in the files and folders added."""
    skipped: list[str] = field(default_factory=list)
    """For each file of a folder that could not be read, its name and the cause."""
    warnings: list[str] = field(default_factory=list, compare=False)
    """For the files that were read this time, what their text lacks or may have wrong."""


class Corpus:
    """Documents, searched by meaning and by keyword.

    Args:
        path: The store: a folder, made if need be, or the URL of a Postgres database or a Chroma
            server. Without one the corpus lives in memory.
        embedder: LangChain `Embeddings` or a spec. By default the store's own, or else `local`.
        base_url: The server of a provider's embedder.
        chunk_size: The most characters in a chunk. By default, what was added before keeps its
            size, and the rest gets 1,400.
        readers: Your own reader for an extension, as in `{".pdf": ocr}`. It takes a path, and
            returns Markdown or `Document`s. By default, what such a reader once read is left as
            it is: `{}` has it read by the built-in readers.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        embedder: Embeddings | str | None = None,
        base_url: str | None = None,
        chunk_size: int | None = None,
        readers: Mapping[str, CustomReader] | None = None,
    ) -> None:
        if chunk_size is not None and (not isinstance(chunk_size, int) or chunk_size < MIN_CHARS):
            raise InputError(
                f"the chunk size is a whole number of characters, at least {MIN_CHARS}, "
                f"not {chunk_size!r}"
            )
        self._chunk_size, self._readers = chunk_size, Readers.of(readers)
        self._chosen = None if embedder is None else Embedder(embedder, base_url)
        self._store, self._base_url = open_store(path), base_url
        if self._chosen:
            with self._store.reading() as catalog:
                self._store.check_embedder(catalog.settings(), {"embedder": self._chosen.name})

    def add(
        self,
        source: Source | Iterable[Source],
        *,
        metadata: Mapping[str, Any] | None = None,
        progress: Callable[[int, int], None] | None = None,
        as_text: str | Iterable[str] = (),
    ) -> IndexReport:
        """Index files, folders or LangChain documents, replacing their earlier versions.

        What has gone from one of these files or folders since it was last added is removed.

        Args:
            source: A file, a folder or a `Document`, or a list of them.
            metadata: Added to each document's own, and overriding it.
            progress: Called with the number of documents done and the total.
            as_text: Extensions to read as plain text, such as `[".log", ".py"]`. Later syncs of
                the folder go on reading them.
        """
        readers = self._readers.asked_for(as_text)
        plan = SyncPlan(self._store, plain_json(metadata or {}), readers, self._chunk_size)
        documents = []
        with summarized() as warnings:
            for each in [source] if isinstance(source, str | PathLike | Document) else source:
                if isinstance(each, Document):
                    documents.append(each)
                elif isinstance(each, str | PathLike):
                    plan.add_path(existing(each))
                else:
                    raise InputError(
                        f"a corpus takes paths and LangChain documents, not {each!r:.60}"
                    )
        plan.add_documents(documents)
        _warn_of_losses(plan)

        batch, size, written = [], 0, 0
        for done, record in enumerate(plan.changed.values(), 1):
            batch.append(version_of(record))
            size += len(batch[-1].chunks) or 1
            if size >= min(max(_BATCH, written // 8), _MAX_WRITE) or done == len(plan.changed):
                self._put(batch)
                batch, size, written = [], 0, written + size
                if progress:
                    progress(done, len(plan.changed))
        for versions in batch_iterate(_BATCH, plan.relabelled):
            self._put(versions)
        # Last, so that a renamed file finds its vectors, and is never missing in between.
        self._store.commit(Change([], removed := plan.removed, {}, {}))
        if plan.receipts:
            self._store.keep_receipts(plan.receipts)
        unchanged = plan.unchanged - plan.changed.keys()
        return IndexReport(len(plan.changed), len(unchanged), len(removed), plan.skipped, warnings)

    def remove(self, *names: str | PathLike[str]) -> int:
        """Remove documents by id, or by the path of their file or folder. Returns how many."""
        keys: set[str] = set()
        with self._store.reading() as catalog:
            for name in names:
                found = catalog.entries("id", [name] if isinstance(name, str) else [])
                if len(found) != 1 and name != "":
                    by_path = catalog.entries_under(absolute(Path(name).expanduser()))
                    if found and not by_path:
                        places = " and ".join(entry.file or "no file" for entry in found[:2])
                        raise InputError(f"{name} is an id in {places}: give a path instead")
                    found = by_path
                if not found:
                    raise InputError(f"the store has no document with the id or path {str(name)!r}")
                keys.update(entry.key for entry in found)
        self._store.commit(Change([], sorted(keys), {}, {}))
        return len(keys)

    def documents(self, *, filter: Filter | None = None) -> list[dict[str, Any]]:
        """List each document's `id`, `source`, `chunks` and `metadata`."""
        allowed = compile_filter({} if filter is None else filter)
        with self._store.reading() as catalog:
            return [
                {"id": id, "source": source, "chunks": chunks, "metadata": metadata}
                for id, source, chunks, stored in catalog.listing()
                if allowed(metadata := json.loads(stored))
            ]

    def search(self, query: str, *, k: int = 5, filter: Filter | None = None) -> list[Document]:
        """Return the `k` best chunks. Each has its document's id and metadata."""
        if not query.strip():
            raise InputError("the query is empty: give some words to search for")
        if not isinstance(k, int) or k < 1:
            raise InputError(f"k must be at least 1, and a whole number, not {k!r}")
        compile_filter({} if filter is None else filter)
        hits = self._store.search(query, self._embedder().query(query), k, filter)
        if not hits and not filter:
            logger.warning("the corpus is empty: add documents with corpus.add(path)")
        return hits

    def as_retriever(self, *, k: int = 5, filter: Filter | None = None) -> BaseRetriever:
        """Make a LangChain retriever. A call may pass its own `k`, and a narrower `filter`."""
        return _Retriever(corpus=self, k=k, filter=filter, name="corpus")

    @staticmethod
    def read(
        path: str | PathLike[str], *, readers: Mapping[str, CustomReader] | None = None
    ) -> list[Document]:
        """Read a file's documents as `add` does. A citation's offsets are into this text.

        It is a static method and knows no corpus, so give it your `readers` again.
        """
        file, known = existing(path), Readers.of(readers)
        function = known.function(file, known.choose(file, None, named=True))
        records = read_file(read_bytes(file), file, file.name, absolute(file), function)
        return [Document(record.text, id=record.id, metadata=record.metadata) for record in records]

    def _embedder(self) -> Embedder:
        if self._chosen:
            return self._chosen
        with self._store.reading() as catalog:
            settings = catalog.settings()
        if "embedder" not in settings:  # another process may yet choose one
            return self._default
        own = embedder_of_store(settings, self._base_url, self._store.name)
        self._chosen = self._default if own.name == self._default.name else own
        return self._chosen

    @cached_property
    def _default(self) -> Embedder:
        return Embedder("local")

    def _put(self, versions: list[Version]) -> None:
        embedder = self._embedder()
        texts = dict(pair for version in versions for pair in version.embeddable())
        vectors = self._store.stored_vectors(texts)
        # Embedding is slow, so it holds no lock: searches and other writers go on meanwhile.
        for ids in batch_iterate(_BATCH, [id for id in texts if id not in vectors]):
            vectors.update(zip(ids, embedder.documents([texts[id] for id in ids]), strict=True))
        settings = embedder.settings([*vectors.values()][-1]) if vectors else {}
        self._store.commit(Change(versions, [], vectors, settings))


def _warn_of_losses(plan: SyncPlan) -> None:
    """Name each file that can't be read. Pictures, code and the like are only counted."""
    others = [fault for fault in plan.skipped if fault in plan.other_kinds]
    counted = set(others[1:])
    for fault in plan.skipped:
        if fault not in counted:
            logger.warning("skipped: %s", fault)
    if kinds := Counter(map(plan.other_kinds.get, others[1:])).most_common():
        counts = listed([f"{count} {kind}" for kind, count in kinds])
        logger.warning("skipped more files of kinds that aren't read: %s", counts)
    if lost := plan.fields_lost():
        logger.warning(
            "some documents no longer have %s: if a filter needs that, add them again with "
            "their metadata",
            ", ".join(lost),
        )


def chunks_in(corpus: Corpus) -> list[Document]:
    with corpus._store.reading() as catalog:
        return [catalog.document(number) for number in catalog.numbers()]


class _Retriever(BaseRetriever):
    corpus: Corpus
    k: int
    filter: Filter | None

    def current(self, passages: Iterable[Passage], filter: Filter | None = None) -> list[Passage]:
        """Keep the passages that the store still holds unchanged, and that the filter allows."""
        allowed = compile_filter(self._narrowed(filter) or {})
        with self.corpus._store.reading() as catalog:

            def is_current(passage: Passage) -> bool:
                numbers = catalog.numbers(passage.id, passage.start + passage.repeated)
                stored = (Passage.model_validate(catalog.document(number)) for number in numbers)
                held = (passage.text, passage.section, passage.metadata)
                return held in ((each.text, each.section, each.metadata) for each in stored)

            return [each for each in passages if allowed(each.metadata) and is_current(each)]

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: Any = None,
        k: int | None = None,
        filter: Filter | None = None,
    ) -> list[Document]:
        k = self.k if k is None else k
        return self.corpus.search(query, k=k, filter=self._narrowed(filter))

    async def _aget_relevant_documents(self, query: str, **options: Any) -> list[Document]:
        # LangChain's own version would drop `k` and `filter`.
        return await run_in_executor(None, self._get_relevant_documents, query, **options)

    def _narrowed(self, filter: Filter | None) -> Filter | None:
        return {"$and": [self.filter or {}, filter or {}]} if self.filter or filter else None
