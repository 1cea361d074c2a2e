"""Add, search, list and remove documents."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.utils.iter import batch_iterate

from selfrag_graph.base.file_warnings import listed, summarized
from selfrag_graph.base.files import existing, read_bytes
from selfrag_graph.base.filters import Filter, compile_filter, restricts
from selfrag_graph.base.passage import CHUNK, plain_json
from selfrag_graph.corpus import reranking
from selfrag_graph.corpus.chunking import MIN_CHARS, version_of
from selfrag_graph.corpus.embedders import Embedder, embedder_of_store
from selfrag_graph.corpus.excerpts import NEIGHBOURS, excerpt, text_of
from selfrag_graph.corpus.folders import real, within
from selfrag_graph.corpus.plan import Call, Plan
from selfrag_graph.corpus.readers import Readers, read_file
from selfrag_graph.corpus.readers.custom import CustomReader
from selfrag_graph.corpus.records import MARK, Entry, Version
from selfrag_graph.corpus.store import open_store
from selfrag_graph.corpus.store.base import Change
from selfrag_graph.corpus.store.tables import Tables
from selfrag_graph.corpus.subfolders import Subfolders
from selfrag_graph.corpus.sync import sync_path
from selfrag_graph.errors import InputError

if TYPE_CHECKING:
    from langchain_core.retrievers import BaseRetriever

    from selfrag_graph.core.fingerprint import Fingerprint

logger = logging.getLogger(__name__)

Name = str | PathLike[str]
Source = Name | Document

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
        path: The store: a folder, or the URL of a Postgres database or a Chroma server. `add`
            makes it if need be. Without one the corpus lives in memory.
        embedder: LangChain `Embeddings` or a spec. By default the store's own, or else `local`.
        base_url: The server of a provider's embedder.
        chunk_size: The most characters in a chunk. By default, what was added before keeps its
            size, and the rest gets 1,400.
        readers: Your own reader for an extension, as in `{".pdf": ocr}`. It takes a path, and
            returns Markdown or `Document`s. By default, what such a reader once read is left as
            it is: `{}` has it read by the built-in readers.
        rerank: Whether the shipped critic reorders what a search finds. By default it does with
            the local embedders. A provider's or your own may rank better than it does.
    """

    def __init__(
        self,
        path: str | PathLike[str] | None = None,
        *,
        embedder: Embeddings | str | None = None,
        base_url: str | None = None,
        chunk_size: int | None = None,
        readers: Mapping[str, CustomReader] | None = None,
        rerank: bool | None = None,
    ) -> None:
        if chunk_size is not None and (not isinstance(chunk_size, int) or chunk_size < MIN_CHARS):
            raise InputError(
                f"the chunk size is a whole number of characters, at least {MIN_CHARS}, "
                f"not {chunk_size!r}"
            )
        self._chunk_size, self._readers = chunk_size, Readers.of(readers)
        self._rerank = rerank
        self._fingerprints: dict[str, tuple[str | None, Fingerprint]] = {}
        """For each filter, a revision of the store and its fingerprint."""
        self._chosen = None if embedder is None else Embedder(embedder, base_url)
        self._store, self._base_url = open_store(path), base_url
        if self._chosen and self._store.is_open:
            with self._store.reading() as catalog:
                self._store.check_embedder(catalog.settings(), {"embedder": self._chosen.name})

    def add(
        self,
        source: Source | Iterable[Source],
        *,
        metadata: Mapping[str, Any] | None = None,
        progress: Callable[[int, int], None] | None = None,
        as_text: str | Iterable[str] = (),
        url: str | None = None,
        force: bool = False,
    ) -> IndexReport:
        """Index files, folders or LangChain documents, replacing their earlier versions.

        What has gone from one of these files or folders since it was last added is removed.

        Args:
            source: A file, a folder or a `Document`, or a list of them.
            metadata: Added to each document's own, and overriding it. Later syncs keep each
                field until it is given as None.
            progress: Called with the number of chunks done and the total.
            as_text: Extensions to read as plain text, such as `[".log", ".py"]`. Later syncs of
                the folder go on reading them.
            url: Each document's address, as in `"https://docs.example/{path}"`, where `{path}` is
                its file's path in the folder, or its id. Later syncs keep it, until it is `""`.
            force: Allow a sync that removes most of a folder's documents, or that changes a
                document's metadata and also replaces or removes its text.
        """
        if url and re.search("[{}]", url.replace("{path}", "")):
            raise InputError(f"a url may have {{path}} in it, and no other braces: {url!r}")
        call = Call(plain_json(metadata or {}), url, force)
        # A call that fails makes no store.
        store = self._store if self._store.open() else open_store(None)
        plan, documents = Plan(store, self._readers.asked_for(as_text), self._chunk_size), []
        refusals = []
        try:
            with summarized() as warnings:
                for each in [source] if isinstance(source, str | PathLike | Document) else source:
                    if isinstance(each, Document):
                        documents.append(each)
                    elif isinstance(each, str | PathLike):
                        try:
                            sync_path(plan, existing(each), call)
                        except InputError as error:  # a later path may have text to withhold
                            refusals.append(error)
                    else:
                        raise InputError(
                            f"a corpus takes paths and LangChain documents, not {each!r:.60}"
                        )
        finally:  # what a file no longer says isn't served, whatever becomes of the call
            if plan.withheld:
                self._store.commit(Change(plan.withheld, [], {}, {}))
        if refusals:
            raise refusals[0]
        plan.add_documents(documents, call)
        _warn_of_skipped(plan)
        self._store.open(create=True)

        self._put_changed(plan, progress or (lambda done, total: None))
        for versions in batch_iterate(_BATCH, plan.rewritten):
            self._put([v for v in versions if v.entry.key not in plan.changed], plan)
        # Last, so that a renamed file finds its vectors, and is never missing in between.
        removed = self._remove(set(plan.removed), lambda root: root not in plan.synced)
        if plan.receipts:
            self._store.keep_receipts(plan.receipts)
        unchanged = plan.unchanged - plan.changed.keys()
        return IndexReport(len(plan.changed), len(unchanged), removed, plan.skipped, warnings)

    def remove(self, *names: Name | Iterable[Name], filter: Filter | None = None) -> int:
        """Remove documents by id, by the path of their file or folder, or by a filter.

        Given a list of names and a filter, it removes what matches both, and so nothing if the
        list is empty. Returns how many.
        """
        if filter is not None and not (names or restricts(filter)):
            raise InputError(f"the filter {filter!r} would remove every document: narrow it")
        if filter is not None and any(isinstance(name, str | PathLike) for name in names):
            raise InputError(
                "with a filter, give the names as one list: remove(*ids, filter=f) would remove "
                "all that f matches whenever ids is empty"
            )
        each = [n for some in names for n in ([some] if isinstance(some, str | PathLike) else some)]
        with self._store.reading() as catalog:
            if filter and not names:
                keys = {key for key, _ in catalog.listing(filter)}
            else:
                keys = {entry.key for name in each for entry in _named(name, filter, catalog)}
        return self._remove(keys, lambda root: within(_path(root), list(map(_path, each))))

    def documents(self, *, filter: Filter | None = None) -> list[dict[str, Any]]:
        """List each document's `id`, `source`, `chunks` and `metadata`."""
        with self._store.reading() as catalog:
            return [document for _, document in catalog.listing(filter)]

    def get(self, id: str, *, filter: Filter | None = None) -> Document:
        """Return a document's whole text, into which hits' and citations' offsets point.

        Where several documents have the id, give a filter, or the file's path.
        """
        with self._store.reading() as catalog:
            entry, *others = _named(id, filter, catalog)
            if others:
                raise InputError(f"{id} has {len(others) + 1} documents: give the id of one")
            if entry.key.startswith(MARK):
                raise InputError(f"the store has no document with the id or path {id!r}")
            version = catalog.version(entry)
        return Document(text_of(version), id=entry.id, metadata=version.fields)

    def search(
        self, query: str, *, k: int = 5, filter: Filter | None = None, plain: bool = False
    ) -> list[Document]:
        """Return the `k` best chunks, each with the rest of a short section.

        `plain` hits are single chunks, and are reranked only by `Corpus(rerank=True)`.
        """
        if not query.strip():
            raise InputError("the query is empty: give some words to search for")
        if not isinstance(k, int) or k < 1:
            raise InputError(f"k must be at least 1, and a whole number, not {k!r}")
        compile_filter({} if filter is None else filter)
        self._store.require()
        # More than `k`, since those of one short section make one hit.
        count = max(NEIGHBOURS * k, reranking.DEPTH)
        found = self._store.search(query, self._embedder().query(query), count, filter)
        if not found and not filter:
            logger.warning("the corpus is empty: add documents with corpus.add(path)")
        found = [each for each in found if not each.is_stub] or found
        hits: dict[tuple[str, int], Document] = {}
        for each in reranking.reranked(query, found) if self._reranks(plain) else found:
            hit = each.hit(sections=not plain)
            hits.setdefault((each.version.entry.key, hit.metadata[CHUNK]["start"]), hit)
            if len(hits) == k:
                break
        return list(hits.values())

    def as_retriever(self, *, k: int = 5, filter: Filter | None = None) -> "BaseRetriever":
        """Make a LangChain retriever. A call may pass its own `k`, and a narrower `filter`."""
        from selfrag_graph.corpus.retriever import CorpusRetriever  # slow to import

        return CorpusRetriever(corpus=self, k=k, filter=filter, name="corpus")

    @staticmethod
    def read(
        path: str | PathLike[str], *, readers: Mapping[str, CustomReader] | None = None
    ) -> list[Document]:
        """Read a file's documents as `add` does. A citation's offsets are into this text.

        It is a static method and knows no corpus, so give it your `readers` again.
        """
        file, known = existing(path), Readers.of(readers)
        function = known.function(file, known.choose(file, None, named=True))
        records = read_file(read_bytes(file), file, file.name, real(file).as_posix(), function)
        return [Document(record.text, id=record.id, metadata=record.metadata) for record in records]

    def _remove(self, keys: set[str], forgets: Callable[[str], bool]) -> int:
        """Remove documents. A subfolder's own metadata outlives them, unless it `forgets` it."""
        marks = Subfolders(self._store).marks(keys, forgets) if keys else []
        self._store.commit(Change(marks, sorted(keys - {m.entry.key for m in marks}), {}, {}))
        return sum(not key.startswith(MARK) for key in keys)

    def _reranks(self, plain: bool = False) -> bool:
        is_local = self._embedder().name.partition(":")[0] in ("local", "multilingual")
        return is_local and not plain if self._rerank is None else self._rerank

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

    def _put_changed(self, plan: Plan, progress: Callable[[int, int], None]) -> None:
        changed = list(map(version_of, plan.changed.values()))
        total = sum(len(version.chunks) or 1 for version in changed)
        batch, size, written = [], 0, 0
        for version in changed:
            batch.append(version)
            size += len(version.chunks) or 1
            if size >= min(max(_BATCH, written // 8), _MAX_WRITE) or written + size == total:
                self._put(batch, plan, lambda more: progress(written + more, total))  # noqa: B023
                batch, size, written = [], 0, written + size
                progress(written, total)

    def _put(
        self, versions: list[Version], plan: Plan, embedded: Callable[[int], None] | None = None
    ) -> None:
        embedder = self._embedder()
        texts = dict(pair for version in versions for pair in version.embeddable())
        vectors = self._store.stored_vectors(texts)
        # Embedding is slow, so it holds no lock: searches and other writers go on meanwhile.
        for at, ids in enumerate(batch_iterate(_BATCH, [id for id in texts if id not in vectors])):
            if at and embedded:
                embedded(len(vectors))
            vectors.update(zip(ids, embedder.documents([texts[id] for id in ids]), strict=True))
        settings = embedder.settings([*vectors.values()][-1]) if vectors else {}
        check = partial(plan.check_unclaimed, versions)
        self._store.commit(Change(versions, [], vectors, settings, check))


def _named(name: Name, filter: Filter | None, catalog: Tables) -> list[Entry]:
    """Find the allowed document that has this id, or else those of this file or folder."""
    found = catalog.allowed(catalog.entries("id", [name] if isinstance(name, str) else []), filter)
    if len(found) != 1 and name != "":
        by_path = catalog.allowed(catalog.entries_under(_path(name).as_posix()), filter)
        if found and not by_path:
            raise InputError(
                f"{len(found)} documents have the id {name!r}: give a path or a filter"
            )
        found = by_path
    if not found:
        raise InputError(f"the store has no document with the id or path {str(name)!r}")
    return found


def _path(name: Name) -> Path:
    return real(Path(name).expanduser())


def _warn_of_skipped(plan: Plan) -> None:
    """Name each file that can't be read. Pictures, code and the like are only counted."""
    others = [fault for fault in plan.skipped if fault in plan.other_kinds]
    counted = set(others[1:])
    for fault in plan.skipped:
        if fault not in counted:
            logger.warning("skipped: %s", fault)
    if kinds := Counter(map(plan.other_kinds.get, others[1:])).most_common():
        counts = listed([f"{count} {kind}" for kind, count in kinds])
        logger.warning("skipped more files of kinds that aren't read: %s", counts)


def chunks_in(corpus: Corpus) -> list[Document]:
    with corpus._store.reading() as catalog:
        return [
            excerpt(version, range(n, n + 1))
            for version in catalog.versions(None)
            for n in range(len(version.chunks))
        ]
