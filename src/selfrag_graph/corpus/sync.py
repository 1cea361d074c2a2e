"""Work out what must change in a store for it to match some files, folders and documents."""

import json
import logging
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

from langchain_core.documents import Document

from selfrag_graph.base.files import read_bytes
from selfrag_graph.base.passage import digest, plain_json
from selfrag_graph.corpus.chunking import MAX_CHARS, version_of
from selfrag_graph.corpus.folders import absolute, files_under, is_hidden
from selfrag_graph.corpus.readers import OtherKindError, Readers, read_file
from selfrag_graph.corpus.records import AS_TEXT, Chunk, Entry, Recipe, Record, Version
from selfrag_graph.corpus.store import Store
from selfrag_graph.errors import InputError

logger = logging.getLogger(__name__)

# Increase this when a reader or the chunking changes, so that files are read again.
_READER_VERSION = 4


@dataclass
class SyncPlan:
    """Reads everything before anything is written, so that bad input changes nothing."""

    store: Store
    metadata: dict[str, Any]
    """Added to each document's own."""
    readers: Readers
    chunk_size: int | None
    """Without one, each document keeps the size that it has."""
    changed: dict[str, Record] = field(default_factory=dict)
    unchanged: set[str] = field(default_factory=set)
    skipped: list[str] = field(default_factory=list)
    other_kinds: dict[str, str] = field(default_factory=dict)
    """Those of `skipped` that are only of a kind that isn't read, each with its extension."""
    receipts: dict[str, str] = field(default_factory=dict)
    """A digest of each file's bytes and documents. While it matches, the file isn't parsed."""
    relabelled: list[Version] = field(default_factory=list)
    """Documents whose files can't be read just now, with the new metadata."""
    _gone: set[str] = field(default_factory=set)
    _new_records: list[Record] = field(default_factory=list)
    """The documents of files that are new to the store, and so may have been moved here."""

    @property
    def removed(self) -> list[str]:
        return sorted(self._gone - self.unchanged - self.changed.keys())

    def fields_lost(self) -> list[str]:
        """List the metadata fields that stored files have and their new versions lack."""
        with self.store.reading() as catalog:
            old = (catalog.version(e) for e in catalog.entries("key", self.changed) if e.file)
            lost = [v.metadata.keys() - self.changed[v.entry.key].metadata.keys() for v in old]
        return sorted(set().union(*lost) - {"title"})

    def add_documents(self, documents: Iterable[Document]) -> None:
        records: dict[str, Record] = {}
        for record in map(self._record_of, documents):
            if records.get(record.key, record).text != record.text:
                raise InputError(f"two documents have the id {record.id!r}: give each its own")
            records[record.key] = record
        with self.store.reading() as catalog:
            stored = catalog.entries("key", records)
        held = {entry.key: [entry] for entry in stored}
        for key, record in records.items():
            records[key] = replace(record, recipe=Recipe(None, self._size(held.get(key, []))))
        self._compare(records.values(), stored)

    def add_path(self, path: Path) -> None:
        """Plan to index a file or folder, and to remove the documents that have left it."""
        # Links stay unresolved, so `docs/current` is the same root after it is pointed elsewhere.
        self._sync(path, absolute(path) if ".." in path.parts else path.absolute().as_posix())

    def _sync(self, path: Path, root: str) -> None:
        real, faults = Path(absolute(path)), dict[Path, str]()
        files = list(files_under(path, faults)) if path.is_dir() else [path]
        inner = self._added_below(real) if path.is_dir() else {}

        def place(file: Path) -> Path:
            return real / file.relative_to(path)

        files = [file for file in files if not _within(place(file), inner)]
        with self.store.reading() as catalog:
            stored = catalog.entries_under(real.as_posix())
            receipts = catalog.receipts(place(file).as_posix() for file in files)
            self._gone.update(catalog.keys_outside(root, real.as_posix()))
        by_file = defaultdict(list)
        for entry in stored:
            by_file[entry.file].append(entry)
        # A new file is read and cut like those that are beside it in the store.
        beside = [
            entry for entry in stored if not (inner and _within(Path(str(entry.file)), inner))
        ]
        as_text = [Path(str(entry.file)) for entry in beside if entry.recipe.reader == AS_TEXT]
        readers, usual_size = self.readers.also_as_text(as_text), self._size(beside)
        found, self._new_records = False, []
        for file in files:
            id = file.name if file == path else file.relative_to(path).as_posix()
            at = place(file).as_posix()
            try:
                held = by_file[at]
                reader = readers.choose(file, held[0].recipe.reader if held else None, file == path)
                recipe = Recipe(reader, self._size(held) if held else usual_size)
                found |= bool(self._add_file(file, id, at, root, recipe, held, receipts.get(at)))
            except InputError as error:
                if file == path:
                    raise
                faults[file] = str(error)
                if isinstance(error, OtherKindError):
                    self.other_kinds[str(error)] = file.suffix.lower() or file.name
        for folder, name in inner.items():
            found |= self._sync_inner(path / folder.relative_to(real), name)
        if not found and path.is_dir():
            # An empty folder is what a drive looks like while it isn't mounted.
            empty = "to drop what the store has from it, remove it" if stored else "it is empty"
            raise InputError(
                f"no documents to read in {path}: {next(iter(faults.values()), empty)}"
            )
        self.skipped += [fault for file, fault in faults.items() if not _within(place(file), inner)]

        unread = set(map(place, faults))
        for known, entries in by_file.items():
            if is_hidden((file := Path(str(known))).relative_to(real)) or _within(file, inner):
                continue
            if _within(file, unread):
                self._relabel(entries)
            else:
                self._gone.update(entry.key for entry in entries)
        self._follow_move(path)

    def _size(self, stored: list[Entry]) -> int | None:
        """Return the chunk size asked for, or else the commonest of these. None is the default."""
        if self.chunk_size:
            return None if self.chunk_size == MAX_CHARS else self.chunk_size
        sizes = Counter(entry.recipe.chunk_size for entry in stored)
        return max(sizes, key=sizes.__getitem__, default=None)

    def _added_below(self, folder: Path) -> dict[Path, str]:
        """Find the outermost paths in a folder that were added on their own and still exist."""
        below = {
            real: root
            for root, real in self._roots.items()
            if real and folder in real.parents and not is_hidden(real.relative_to(folder))
        }
        return {real: root for real, root in below.items() if not _within(real.parent, below)}

    def _sync_inner(self, path: Path, root: str) -> bool:
        """Sync a path that was added on its own, under its own ids. Returns whether it has files.

        Say `docs/hr` was added with `team="hr"`, and now `docs` is added with no metadata. An
        update would lose the team, so `docs/hr` only drops its deleted files, and is reported.
        """
        plan = SyncPlan(self.store, self.metadata, self.readers, self.chunk_size)
        plan._roots = self._roots
        try:
            plan._sync(path, root)
        except InputError as error:
            self.skipped.append(str(error))
            return False
        self._gone.update(plan.removed)
        self.skipped += plan.skipped
        self.other_kinds |= plan.other_kinds
        new = {record.id: _given_metadata(record.metadata) for record in plan.changed.values()}
        with self.store.reading() as catalog:
            stored = catalog.entries("root", [root])
            old = [catalog.version(entry) for entry in stored if entry.id in new]
        same = [new[version.entry.id] == _given_metadata(version.metadata) for version in old]
        if all(same) and (same or plan.unchanged) and not plan.relabelled:
            self.changed |= plan.changed
            self.unchanged |= plan.unchanged
            self.receipts |= plan.receipts
        else:
            self.skipped.append(
                f"{path} was added on its own, with other metadata: add it again to update it"
            )
        return True

    def _relabel(self, entries: list[Entry]) -> None:
        with self.store.reading() as catalog:
            for entry, old, chunks in map(catalog.version, entries):
                if (new := old | self.metadata) != old:
                    fingerprint = entry.recipe.stamped(digest(entry.fingerprint + json.dumps(new)))
                    self.relabelled.append(
                        Version(entry._replace(fingerprint=fingerprint), new, chunks)
                    )

    def _add_file(
        self,
        path: Path,
        id: str,
        file: str,
        root: str,
        recipe: Recipe,
        stored: list[Entry],
        receipt: str | None,
    ) -> list[Entry]:
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises when access is forbidden)
            raise InputError(f"can't read {path}: it is a broken link, forbidden, or not a file")
        if file != file.encode(errors="replace").decode():
            raise InputError(f"the name of {str(path)!a} is not Unicode text: rename it")
        data = read_bytes(path)
        content = blake2b(data).hexdigest()
        reading = json.dumps([_READER_VERSION, content, str(path), id, self.metadata, recipe])

        def receipt_for(entries: list[Entry]) -> str:
            # With the documents in it, a receipt is void once any of them is changed by any means.
            return digest(reading + "".join(sorted(f"{e.fingerprint}{e.source}" for e in entries)))

        if receipt == receipt_for(stored):
            self.unchanged.update(entry.key for entry in stored)
            return stored
        read = self.readers.function(path, recipe.reader)
        records = [
            replace(record, metadata=record.metadata | self.metadata, root=root, recipe=recipe)
            for record in read_file(data, path, id, file, read)
        ]
        self._compare(records, stored)
        if receipt is None:
            self._new_records += records
        entries = [record.entry for record in records]
        self.receipts[file] = receipt_for(entries)
        return entries

    def _compare(self, records: Iterable[Record], stored: list[Entry]) -> None:
        held = set(stored)
        with self.store.reading() as catalog:
            for record in records:
                if record.entry in held and catalog.holds(version_of(record)):
                    self.unchanged.add(record.key)
                else:
                    self.changed[record.key] = record

    def _follow_move(self, path: Path) -> None:
        """Treat a vanished path as moved here if the new files have over half of its texts.

        After `mv a b`, adding `b` removes the documents of `a`. Those with no match in `b` stay,
        since `a` may only be unmounted.
        """
        if not (self._new_records and self._vanished):
            return
        texts = {_text_hash(version_of(record).chunks) for record in self._new_records} - {None}
        names = {(record.id, Path(str(record.file)).name) for record in self._new_records}
        for root, old in self._vanished.items():
            moved = {entry for entry, text in old.items() if text in texts}
            if len(moved) > len(old) / 2:
                moved |= {entry for entry in old if (entry.id, Path(str(entry.file)).name) in names}
                self._gone.update(entry.key for entry in moved)
                if left := len(old) - len(moved):
                    logger.warning(
                        "%s seems to have moved to %s, without %d of its documents: "
                        "they are kept until you remove the old path",
                        *(root, path, left),
                    )

    @cached_property
    def _roots(self) -> dict[str, Path | None]:
        """Map each path that was added to its real path now, or to None if it is gone."""
        with self.store.reading() as catalog:
            roots = catalog.roots()
        return {r: Path(absolute(Path(r))) if os.path.exists(r) else None for r in roots}  # noqa: PTH110

    @cached_property
    def _vanished(self) -> dict[str, dict[Entry, str | None]]:
        """Map each added path that is gone to its documents and the digests of their texts."""
        with self.store.reading() as catalog:
            return {
                root: {
                    e: _text_hash(catalog.version(e).chunks)
                    for e in catalog.entries("root", [root])
                }
                for root, real in self._roots.items()
                if not real
            }

    def _record_of(self, document: Document) -> Record:
        """Convert a LangChain document. One without an id gets a digest of its content."""
        own, text = plain_json(document.metadata), document.page_content
        id = document.id or own.get("id")
        id = digest(f"{sorted(own.items())}{text}") if id is None else str(id)
        try:
            (id + text).encode()
        except UnicodeEncodeError:
            raise InputError(f"the document {id!a} holds half of a surrogate pair") from None
        return Record(f"id:{id}", id, text, own | self.metadata)


def _within(path: Path, places: Collection[Path]) -> bool:
    return bool(places) and any(each in places for each in [path, *path.parents])


def _given_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    """Blank the fields that a reader derives from a file's path and text."""
    return metadata | {"source": None, "title": None}


def _text_hash(chunks: list[Chunk]) -> str | None:
    """Digest a document's text, ignoring spaces and where its chunks were cut."""
    return digest("".join("".join(each.text.split()) for each in chunks)) if chunks else None
