"""Paths that were added inside another added folder. Only their removal by name forgets them."""

import os
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from selfrag_graph.corpus.chunking import version_of
from selfrag_graph.corpus.folders import real
from selfrag_graph.corpus.given import Metadata, given_to, includes
from selfrag_graph.corpus.records import MARK, Record, Version
from selfrag_graph.corpus.store import Store


class Subfolder(NamedTuple):
    root: str
    given: dict[str, Any]
    gone: list[Version]
    """Its documents whose files aren't there."""
    is_missing: bool
    """Whether that is all of them."""


class Subfolders:
    """What a store knows of them. Each is looked at once, however many paths a call syncs."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: dict[str, Subfolder] = {}

    @cached_property
    def nested(self) -> dict[str, list[str]]:
        """Map each to the added folders that it is in."""
        with self._store.reading() as catalog:
            paths = {root: real(root) for root in catalog.roots()}
        at = {path: root for root, path in paths.items()}
        above = {root: [at[p] for p in path.parents if p in at] for root, path in paths.items()}
        return {root: folders for root, folders in above.items() if folders}

    def at(self, root: str) -> Subfolder:
        if root not in self._seen:
            with self._store.reading() as catalog:
                entries = catalog.entries("root", [root])
                absent = {f for f in {e.file for e in entries} if not os.path.exists(str(f))}  # noqa: PTH110
                gone = [catalog.version(entry) for entry in entries if entry.file in absent]
                given = given_to(entries, catalog)
            self._seen[root] = Subfolder(root, given, gone, len(gone) == len(entries))
        return self._seen[root]

    def around(self, root: str) -> list[dict[str, Any]]:
        """Return the metadata from which a subfolder was set apart."""
        above = [self.at(folder).given for folder in self.nested.get(root, [])]
        return [given for given in above if given != self.at(root).given]

    def may_be_among(self, root: str, new: Sequence[Record], folder: Path, given: Metadata) -> bool:
        """Tell whether a folder's new files, which would be `given` this, may be a subfolder's.

        Any may, if that is the metadata from which it was set apart, since they may have been
        edited. Otherwise most of its names or texts must be there, and deeper than they were:
        another tenant's upload may have the same files. What it shares with the folders that it
        was in tells whose it is, and another's folder is never held back.
        """
        subfolder, around = self.at(root), self.around(root)
        if not subfolder.is_missing or not around:
            return False
        if given in around:
            return True
        owner = {k: v for k, v in subfolder.given.items() if all(a.get(k) == v for a in around)}
        if not includes({**owner, **given}, owner):
            return False
        deepest = dict(sorted(pair for r in new for pair in _traits(version_of(r), folder)))
        shown = sum(
            any(deepest.get(trait, 0) > depth for trait, depth in _traits(version, real(root)))
            for version in subfolder.gone
        )
        return shown >= len(subfolder.gone) / 2

    def marks(self, keys: Collection[str], forgets: Callable[[str], bool]) -> list[Version]:
        """Make a mark for each one with its own metadata that loses all its documents to `keys`."""
        with self._store.reading() as catalog:
            last = {entry.root: entry for entry in catalog.entries("key", keys) if entry.root}
            left = {e.root for e in catalog.entries("root", last) if e.key not in keys}
        marks = []
        for root, entry in last.items():
            if root not in left and self.around(root) and not forgets(root):
                recipe = entry.recipe._replace(metadata=(given := self.at(root).given))
                mark = Record(
                    MARK + root, root, "", given, real(root).as_posix(), root, False, recipe
                )
                marks.append(Version(mark.entry, given, []))
        return marks


def _traits(version: Version, folder: Path) -> list[tuple[str, int]]:
    """Pair a document's text and its file's name with how far below the folder it is."""
    file = Path(str(version.entry.file))
    depth = len(file.parts) - len(folder.parts)
    return [(trait, depth) for trait in (file.name, version.text_digest) if trait]
