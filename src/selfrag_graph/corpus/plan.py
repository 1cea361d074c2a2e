"""What a call of `add` must write to a store, and what it may not."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from langchain_core.documents import Document

from selfrag_graph.base.passage import digest, plain_json
from selfrag_graph.corpus.chunking import MAX_CHARS, version_of
from selfrag_graph.corpus.folders import real
from selfrag_graph.corpus.given import given_to, includes, updated
from selfrag_graph.corpus.readers import Readers
from selfrag_graph.corpus.records import Entry, Recipe, Record, Version
from selfrag_graph.corpus.store import Store
from selfrag_graph.corpus.store.tables import Tables
from selfrag_graph.corpus.subfolders import Subfolders
from selfrag_graph.errors import InputError

FORCE = "pass force=True, or --force"


class Call(NamedTuple):
    """What a call of `add` says of its documents."""

    metadata: dict[str, Any]
    url: str | None = None
    force: bool = False


@dataclass
class Plan:
    """What to write. Everything is read first, so that bad input changes nothing."""

    store: Store
    readers: Readers
    chunk_size: int | None
    """Without one, each document keeps the size that it has."""
    changed: dict[str, Record] = field(default_factory=dict)
    new: set[str] = field(default_factory=set)
    """Those of `changed` that the store lacks."""
    unchanged: set[str] = field(default_factory=set)
    gone: set[str] = field(default_factory=set)
    rewritten: list[Version] = field(default_factory=list)
    """Documents whose text stays, and of which the store must note something new."""
    withheld: list[Version] = field(default_factory=list)
    """Documents whose files have changed and can't be read. Only their metadata is kept."""
    skipped: list[str] = field(default_factory=list)
    other_kinds: dict[str, str] = field(default_factory=dict)
    """Those of `skipped` that are only of a kind that isn't read, each with its extension."""
    receipts: dict[str, str] = field(default_factory=dict)
    """Digests of each file's bytes and documents. While they match, the file isn't parsed."""
    synced: set[str] = field(default_factory=set)
    """The roots that the call has synced so far."""

    @property
    def removed(self) -> list[str]:
        return sorted(self.gone - self.unchanged - self.changed.keys())

    def add_documents(self, documents: Iterable[Document], call: Call) -> None:
        read = [_record_of(document) for document in documents]
        records: dict[str, Record] = {}
        with self.store.reading() as catalog:
            by_id = grouped(catalog.entries("id", [record.id for record in read]), "id")
            for record in read:
                stored = [entry for entry in by_id[record.id] if not entry.file]
                record = self._placed(record, stored, call, catalog)
                if records.setdefault(record.key, record).text != record.text:
                    raise InputError(f"two documents have the id {record.id!r}: give each its own")
                records[record.key] = record
            self.compare(records.values(), catalog)

    def compare(self, records: Collection[Record], catalog: Tables) -> None:
        stored = {e.key: e for e in catalog.entries("key", [record.key for record in records])}
        for record in records:
            old, new = stored.get(record.key), record.entry
            if old is None:
                self.new.add(record.key)
            if old and old.content == new.content and catalog.holds(version_of(record)):
                self.unchanged.add(record.key)
                if old != new and not self.store.is_read_only:
                    self.rewritten.append(version_of(record))
            else:
                self.changed[record.key] = record

    def check_unclaimed(self, versions: list[Version], catalog: Tables) -> None:
        """Refuse to replace a document that another's call has added since the plan was made."""
        new = {v.entry.key: v.entry.recipe.metadata for v in versions if v.entry.key in self.new}
        for entry in catalog.entries("key", new):
            if entry.recipe.metadata != new[entry.key]:
                raise InputError(f"another call has just added {entry.id!r}, with other metadata")

    def size_for(self, stored: list[Entry]) -> int | None:
        """Return the chunk size asked for, or else the commonest of these. None is the default."""
        if self.chunk_size:
            return None if self.chunk_size == MAX_CHARS else self.chunk_size
        sizes = Counter(entry.recipe.chunk_size for entry in stored)
        return max(sizes, key=sizes.__getitem__, default=None)

    @cached_property
    def roots(self) -> dict[str, Path | None]:
        """Map each path that was added to its real path now, or to None if it is gone."""
        with self.store.reading() as catalog:
            roots = catalog.roots()
        return {r: real(r) if os.path.exists(r) else None for r in roots}  # noqa: PTH110

    @cached_property
    def subfolders(self) -> Subfolders:
        return Subfolders(self.store)

    @cached_property
    def vanished(self) -> dict[str, list[Version]]:
        """Map each added path that is gone to its documents."""
        gone = [root for root, path in self.roots.items() if not path]
        with self.store.reading() as catalog:
            return {r: list(map(catalog.version, catalog.entries("root", [r]))) for r in gone}

    def _placed(self, record: Record, stored: list[Entry], call: Call, catalog: Tables) -> Record:
        """Give a LangChain document its key and recipe. `stored` are the documents with its id."""
        before = {e: given_to([e], catalog, [record], call.metadata) for e in stored}
        asked = updated({}, call.metadata)
        if record.key:
            held = [entry for entry in stored if entry.key == record.key]
        else:  # With no id, each owner has a copy. A call that only leaves fields out makes none.
            copies = [entry for entry in stored if includes(before[entry], asked)]
            held = sorted(copies, key=lambda entry: len(before[entry]))[:1]
            own = f"copy:{record.id}:{digest(json.dumps(asked, sort_keys=True))}"
            record = replace(record, key=held[0].key if held else own)
        given = updated(before[held[0]] if held else {}, call.metadata)
        if held and given != before[held[0]] and not call.force:
            check_text_is_kept(held[0], record, catalog)
        url = held[0].recipe.url if held and call.url is None else call.url
        return with_recipe(record, Recipe(None, self.size_for(held), given, url or None), record.id)


def _record_of(document: Document) -> Record:
    """Convert a LangChain document. One without an id gets a digest of its content, and no key."""
    own, text = plain_json(document.metadata), document.page_content
    named = document.id or own.get("id")
    id = digest(f"{sorted(own.items())}{text}") if named is None else str(named)
    try:
        (id + text).encode()
    except UnicodeEncodeError:
        raise InputError(f"the document {id!a} holds half of a surrogate pair") from None
    return Record("" if named is None else f"id:{id}", id, text, own)


def with_recipe(record: Record, recipe: Recipe, path: str) -> Record:
    url = {"url": recipe.url.replace("{path}", quote(path))} if recipe.url else {}
    return replace(record, metadata=record.metadata | (recipe.metadata or {}) | url, recipe=recipe)


def check_text_is_kept(old: Entry, new: Record | None, catalog: Tables) -> None:
    text = catalog.version(old).text_digest
    if text and (new is None or version_of(new).text_digest != text):
        raise InputError(
            f"{old.file or repr(old.id)} was added with other metadata, and this call would "
            f"{'replace' if new else 'remove'} its text. If it is another's, use an id or a "
            f"folder of your own. If it is yours, {FORCE}"
        )


def grouped(entries: Iterable[Entry], column: str) -> defaultdict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[getattr(entry, column)].append(entry)
    return groups
