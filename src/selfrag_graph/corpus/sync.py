"""Work out what must change in a store for it to match a file or a folder."""

import json
import os
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from selfrag_graph.base.file_warnings import listed
from selfrag_graph.base.files import read_bytes
from selfrag_graph.base.passage import digest
from selfrag_graph.corpus import moves
from selfrag_graph.corpus.chunking import version_of
from selfrag_graph.corpus.folders import files_under, is_hidden, real, within
from selfrag_graph.corpus.given import given_to, updated
from selfrag_graph.corpus.plan import FORCE, Call, Plan, check_text_is_kept, grouped, with_recipe
from selfrag_graph.corpus.readers import OtherKindError, has_ocr, read_file
from selfrag_graph.corpus.records import AS_TEXT, MARK, Entry, Recipe, Record, Version
from selfrag_graph.corpus.store.tables import Tables
from selfrag_graph.errors import InputError

# Increase this when a reader or the chunking changes, so that files are read again.
_READER_VERSION = 6
# This many files or documents may go from any folder without `force`.
_FEW = 3


def sync_path(plan: Plan, path: Path, call: Call) -> None:
    """Plan to index a file or folder, and to remove the documents that have left it."""
    # Links stay unresolved, so `docs/current` is the same root after it is pointed elsewhere.
    root = (real(path) if ".." in path.parts else path.absolute()).as_posix()
    _PathSync(plan, path, root, call).run()
    names = [Path(root), real(path)]
    if plan.new and path.is_dir():
        _check_arrivals(plan, {each for each in plan.roots if within(Path(each).parent, names)})


def _check_arrivals(plan: Plan, inner: set[str]) -> None:
    """Refuse a new file whose text has left a subfolder, and that would get other metadata."""
    known = plan.subfolders
    left = {
        version.text_digest: version.entry
        for root in sorted({*inner, *known.nested})
        for version in known.at(root).gone
    }
    with plan.store.reading() as catalog:
        leaving = catalog.entries("key", [*plan.removed, *plan.changed] if inner else [])
        left |= {catalog.version(e).text_digest: e for e in leaving if e.root in inner}
    for record in (plan.changed[key] for key in sorted(plan.new) if left):
        entry = left.get(text) if (text := version_of(record).text_digest) else None
        if entry is None or (root := str(entry.root)) == record.root:
            continue
        if record.given in known.around(root) or (
            root in inner and record.given != known.at(root).given
        ):
            raise InputError(
                f"{record.file} has the text of {entry.file}, which had other metadata: add it "
                f"on its own, or to give it its folder's, {moves.removal_of(str(entry.file))}"
            )


class _File(NamedTuple):
    """A file that has been parsed. Its records have only their own metadata."""

    path: Path
    id: str
    content: str
    """A digest of its bytes."""
    recipe: Recipe
    records: list[Record]


class _PathSync:
    """Adds to a plan what one file or folder needs."""

    def __init__(self, plan: Plan, path: Path, root: str, call: Call) -> None:
        self.plan, self.path, self.root, self.call = plan, path, root, call
        self.real, self.faults = real(path), dict[Path, str]()
        self.inner, self.ocr = self._added_below(), has_ocr()
        files = files_under(path, self.faults) if path.is_dir() else [path]
        self.files = {at: f for f in files if not within(Path(at := self._place(f)), self.inner)}
        with plan.store.reading() as catalog:
            stored = {
                *catalog.entries_under(self.real.as_posix()),
                *catalog.entries("root", [root]),
            }
            self.receipts = catalog.receipts(self.files)
        self.stored = sorted(entry for entry in stored if self._is_in_view(Path(str(entry.file))))
        self.by_file = grouped(self.stored, "file")
        # A new file is read, cut and labelled like those that are beside it in the store.
        self.beside = [entry for entry in self.stored if entry.root == root] or [
            entry for entry in self.stored if plan.roots.get(str(entry.root))
        ]
        self.parsed: dict[str, _File] = {}
        self.same: set[str] = set()
        self.changed: set[str] = set()

    def run(self) -> None:
        self._read_files()
        failed = [root for place, root in self.inner.items() if not self._sync_inner(place, root)]
        has_text = any(file.records for file in self.parsed.values())
        found = has_text or len(failed) < len(self.inner) or any(self.by_file[f] for f in self.same)
        is_empty = not found and (self.path.is_dir() or bool(self.faults))
        if is_empty and (self.faults or not (self.stored and self.call.force)):
            self._keep_unread(self.changed)
            raise InputError(self._why_empty())

        unread = {Path(self._place(file)) for file in self.faults}
        kept = {file for file in self.by_file if within(Path(file), unread)}
        self._keep_unread(kept)  # before any refusal, so that outdated text is withheld even then
        with self.plan.store.reading() as catalog:
            before = self._given_before(catalog)
        self._label(before)
        if missing := self._missing(failed, updated(before[""], self.call.metadata)):
            self._hold_back_new_files(missing)
        gone = [
            entry
            for entry in self.stored
            if entry.file not in self.files and entry.file not in kept and entry.root not in missing
        ]
        with self.plan.store.reading() as catalog:
            # Another writer may have removed some since they were listed.
            gone = sorted(catalog.entries("key", [entry.key for entry in gone]))
            if not self.call.force:
                self._check_owner(gone, before, catalog)
                self._check_losses(gone, catalog)
            self.plan.compare([r for file in self.parsed.values() for r in file.records], catalog)
        self._follow_moves()
        self._report(gone)
        self.plan.synced.add(self.root)

    def _read_files(self) -> None:
        as_text = [Path(str(entry.file)) for entry in self.stored if entry.recipe.reader == AS_TEXT]
        readers, usual_size = (
            self.plan.readers.also_as_text(as_text),
            self.plan.size_for(self.stored),
        )
        url = self._url() if self.call.url is None else self.call.url
        for at, file in self.files.items():
            held = self.by_file[at]
            last = held[0].recipe if held else Recipe()
            try:
                reader = readers.choose(file, last.reader, file == self.path)
                size = self.plan.size_for(held) if held else usual_size
                given = updated(last.metadata or {}, self.call.metadata)
                self._read(file, at, Recipe(reader, size, given, url))
            except InputError as error:
                self.faults[file] = str(error)
                if isinstance(error, OtherKindError):
                    self.plan.other_kinds[str(error)] = file.suffix.lower() or file.name

    def _read(self, path: Path, at: str, recipe: Recipe) -> None:
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises when access is forbidden)
            raise InputError(f"can't read {path}: it is a broken link, forbidden, or not a file")
        if at != at.encode(errors="replace").decode():
            raise InputError(f"the name of {str(path)!a} is not Unicode text: rename it")
        id = path.name if path == self.path else path.relative_to(self.path).as_posix()
        data, receipt = read_bytes(path), self.receipts.get(at, "")
        file = _File(path, id, blake2b(data, digest_size=16).hexdigest(), recipe, [])
        # What was read with OCR stays as it is where OCR isn't installed.
        if receipt in (_receipt(file, self.by_file[at], ocr) for ocr in (True, self.ocr)):
            self.same.add(at)
            return
        content = receipt.split(" ")[0] if " " in receipt else None
        self.changed |= {at} if content not in (None, file.content) else set()
        read = self.plan.readers.function(path, recipe.reader)
        # Where no receipt tells, a file has changed if its reader is at hand and now fails.
        self.changed |= {at} if content is None else set()
        self.parsed[at] = file._replace(records=read_file(data, path, id, at, read))

    def _sync_inner(self, place: Path, root: str) -> bool:
        """Sync a path that was added on its own, with its own ids and metadata, if it can be."""
        if root in self.plan.synced:
            return True
        path = self.path / place.relative_to(self.real)
        try:
            inner = _PathSync(self.plan, path, root, Call({}))
            before = _url_below(self._url(), self.real, place)
            if inner._url() in (None, before):  # it has no template of its own
                now = _url_below(self.call.url, self.real, place)
                inner.call = Call({}, before if now is None else now)
            inner.run()
        except InputError as error:
            self.plan.skipped.append(str(error).replace(FORCE, f"add {path} itself and {FORCE}"))
            return False
        with self.plan.store.reading() as catalog:
            given = given_to(inner.beside, catalog)
        if updated(given, self.call.metadata) != given:
            self.plan.skipped.append(
                f"{path} was added on its own, and keeps its metadata: add it again to change that"
            )
        return True

    def _given_before(self, catalog: Tables) -> dict[str, dict[str, Any]]:
        """Map each stored file to the metadata that it was given, and "" to a new file's."""
        now = [record for file in self.parsed.values() for record in file.records]
        by_root = {
            root: given_to(entries, catalog, now, self.call.metadata)
            for root, entries in grouped(self.stored, "root").items()
        }
        return {"": given_to(self.beside, catalog, now, self.call.metadata)} | {
            str(e.file): by_root[str(e.root)] if e.recipe.metadata is None else e.recipe.metadata
            for e in self.stored
        }

    def _label(self, before: dict[str, dict[str, Any]]) -> None:
        for at, file in self.parsed.items():
            given = updated(before.get(at, before[""]), self.call.metadata)
            recipe = file.recipe._replace(metadata=given)
            records = [
                with_recipe(replace(r, root=self.root), recipe, file.id) for r in file.records
            ]
            self.parsed[at] = file._replace(recipe=recipe, records=records)

    def _missing(self, failed: list[str], given: dict[str, Any]) -> list[str]:
        """Find the subfolders with other metadata that have gone, and that bear on this sync.

        Those are the ones that were here, and the ones whose files may be among the new ones.
        """
        known, new = self.plan.subfolders, self._new_records() if self.path.is_dir() else []
        vanished = {e.root for e in self.stored if e.root and not self.plan.roots.get(e.root, True)}
        here = {*failed, *vanished}
        roots = {*here, *(known.nested if new else [])} - self.plan.synced - {self.root}
        return [
            each.root
            for each in map(known.at, sorted(roots))
            if each.gone and each.given != given
            if each.root in here or known.may_be_among(each.root, new, self.real, given)
        ]

    def _hold_back_new_files(self, missing: list[str]) -> None:
        new = [self.parsed.pop(at).id for at in list(self.parsed) if not self.by_file[at]]
        held = f"the new files of {self.path} ({listed(new)}) may come from"
        self.plan.skipped += [
            f"{held if new else 'the store keeps'} {root}, which had other metadata, and whose "
            "files are gone: restore them, or first add any new path with that metadata, then "
            f"{moves.removal_of(root)}"
            for root in missing
        ]

    def _new_records(self) -> list[Record]:
        return [r for at, file in self.parsed.items() if not self.by_file[at] for r in file.records]

    def _check_owner(
        self, gone: list[Entry], before: dict[str, dict[str, Any]], catalog: Tables
    ) -> None:
        """Refuse to change a document's metadata and also replace or remove it."""
        now = {record.key: record for file in self.parsed.values() for record in file.records}
        left = [entry for entry in gone if self.plan.roots.get(str(entry.root))]
        for entry in [*left, *(entry for at in self.parsed for entry in self.by_file[at])]:
            if updated(given := before[str(entry.file)], self.call.metadata) != given:
                check_text_is_kept(entry, now.get(entry.key), catalog)

    def _check_losses(self, gone: list[Entry], catalog: Tables) -> None:
        """Refuse a sync that looks like a drive that isn't mounted. A renamed file is no loss."""
        new = self._new_records()
        texts, ids = moves.texts_of(new if gone else []), {record.id for record in new}
        lost = [
            Path(str(entry.file))
            for entry in gone
            if entry.id not in ids and catalog.version(entry).text_digest not in texts
        ]
        held = [Path(str(entry.file)) for entry in self.stored] if lost else []
        self._check_share(set(lost), set(held), "files")
        self._check_share(lost, held, "documents")  # one file may have many rows

    def _check_share(self, lost: Collection[Path], held: Collection[Path], unit: str) -> None:
        totals = Counter(folder for file in held for folder in file.parents)
        emptied = [
            folder
            for folder, count in Counter(f for file in lost for f in file.parents).items()
            if count == totals[folder] > _FEW and self.real in folder.parents and folder.is_dir()
        ]
        if emptied or len(lost) > max(len(held) / 2, _FEW) or len(lost) == len(held) > 1:
            raise InputError(
                f"{len(lost)} of the {len(held)} {unit} of {self.path} are gone, as if "
                f"{min(emptied, default='it')} weren't mounted. To remove them, {FORCE}"
            )

    def _follow_moves(self) -> None:
        """After `mv a b`, adding `b` removes the documents of `a`."""
        # A receipt is written last, so a move that was interrupted is still followed.
        new = [r for at, f in self.parsed.items() if at not in self.receipts for r in f.records]
        if new and self.plan.vanished:
            texts = moves.texts_of(new)
            for root, old in self.plan.vanished.items():
                if moves.looks_moved(old, texts):
                    self.plan.gone.update(
                        e.key for e in moves.superseded(root, old, self.path, new)
                    )

    def _keep_unread(self, files: set[str]) -> None:
        """Give the call's metadata to the documents of unread files, and drop outdated text."""
        with self.plan.store.reading() as catalog:
            keys = [entry.key for file in files for entry in self.by_file[file]]
            for old in map(catalog.version, catalog.entries("key", keys)):
                entry, is_stale = old.entry, old.entry.file in self.changed and bool(old.chunks)
                metadata = updated(old.fields if is_stale else old.metadata, self.call.metadata)
                is_relabelled = updated(old.fields, self.call.metadata) != updated(old.fields, {})
                if is_stale and is_relabelled and not self.call.force:
                    check_text_is_kept(entry, None, catalog)
                if is_stale or is_relabelled:
                    if (recipe := entry.recipe).metadata is not None:
                        recipe = recipe._replace(
                            metadata=updated(recipe.metadata, self.call.metadata)
                        )
                    entry = entry._replace(fingerprint=recipe.stamped(digest(entry.fingerprint)))
                    into = self.plan.withheld if is_stale else self.plan.rewritten
                    into.append(Version(entry, metadata, [] if is_stale else old.chunks))
        self.plan.receipts |= {at: self.receipts[at] for at in files & self.receipts.keys()}

    def _report(self, gone: list[Entry]) -> None:
        plan = self.plan
        plan.gone.update(
            e.key for e in [*gone, *(e for at in self.parsed for e in self.by_file[at])]
        )
        plan.unchanged.update(entry.key for at in self.same for entry in self.by_file[at])
        for at, file in self.parsed.items():
            plan.receipts[at] = _receipt(file, [record.entry for record in file.records], self.ocr)
        for path, fault in self.faults.items():
            if not within(Path(at := self._place(path)), self.inner):
                is_withheld = at in self.changed and self.by_file[at]
                plan.skipped.append(fault + (". Its old text is withheld" if is_withheld else ""))

    def _why_empty(self) -> str:
        if not self.path.is_dir():
            return self.faults[self.path]
        # An empty folder is what a drive looks like while it isn't mounted.
        has_documents = any(not entry.key.startswith(MARK) for entry in self.stored)
        empty = f"to remove its documents, {FORCE}" if has_documents else "it is empty"
        return f"no documents to read in {self.path}: {next(iter(self.faults.values()), empty)}"

    def _url(self) -> str | None:
        """Return the template that the store has for this path, or for a folder above it."""
        if not self.beside:
            return None
        url, above = self.beside[0].recipe.url, self.plan.roots.get(str(self.beside[0].root))
        return _url_below(url, above, self.real) if above and above in self.real.parents else url

    def _added_below(self) -> dict[Path, str]:
        """Find the outermost paths in the folder that were added on their own and still exist."""
        below = {
            place: root
            for root, place in self.plan.roots.items()
            if place and self.real in place.parents and not is_hidden(place.relative_to(self.real))
        }
        return {place: root for place, root in below.items() if not within(place.parent, below)}

    def _is_in_view(self, file: Path) -> bool:
        """Tell whether this sync decides on a stored file. One outside is a link's old target."""
        hidden = file.is_relative_to(self.real) and is_hidden(file.relative_to(self.real))
        return not (hidden or within(file, self.inner))

    def _place(self, file: Path) -> str:
        return (self.real / file.relative_to(self.path)).as_posix()


def _url_below(url: str | None, folder: Path, inner: Path) -> str | None:
    """Turn a folder's template into that of a path inside it."""
    between = (inner if inner.is_dir() else inner.parent).relative_to(folder)
    return url and url.replace("{path}", "".join(f"{quote(p)}/" for p in between.parts) + "{path}")


def _receipt(file: _File, entries: list[Entry], ocr: bool) -> str:
    # With the documents in it, a receipt is void once any of them is changed by any means.
    reading = json.dumps(
        [_READER_VERSION, ocr, str(file.path), file.id, file.recipe], sort_keys=True
    )
    documents = "".join(sorted(f"{entry.fingerprint}{entry.source}" for entry in entries))
    return f"{file.content} {digest(reading + documents)}"
