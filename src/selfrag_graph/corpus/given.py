"""The metadata that calls of `add` gave a document, as opposed to its own. It tells whose it is."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from selfrag_graph.corpus.records import DERIVED, Entry, Record
from selfrag_graph.corpus.store.tables import Tables

Metadata = Mapping[str, Any]


def updated(before: Metadata, call: Metadata) -> dict[str, Any]:
    """Lay a call's metadata over what was given before. Only None takes a field away."""
    return {name: value for name, value in {**before, **call}.items() if value is not None}


def given_to(
    entries: Sequence[Entry],
    catalog: Tables,
    now: Sequence[Record] = (),
    named: Collection[str] = (),
) -> dict[str, Any]:
    """Return the metadata that was given to some documents that were added together.

    Stores before version 0.3 didn't record it. There it is the fields that all of them share, but
    for those that they all have themselves, as read `now`, and that the call hasn't `named`.
    """
    recorded = [given for entry in entries if (given := entry.recipe.metadata) is not None]
    if recorded or not entries:
        return {name: value for given in recorded for name, value in given.items()}
    stored = catalog.metadata(entry.key for entry in entries)
    fingerprints = {entry.key: entry.digest for entry in entries}
    now = [record for record in now if record.key in stored]

    def is_own(name: str, record: Record) -> bool:
        if name not in record.metadata:
            return False
        # A file that hasn't changed, and that has another value than the store's, was overridden.
        same = replace(record, metadata=stored[record.key]).entry.digest == fingerprints[record.key]
        overridden = same and record.metadata[name] != stored[record.key][name]
        return not (overridden and record.key.startswith("file:"))

    return {
        name: value
        for name, value in next(iter(stored.values()), {}).items()
        if value is not None and all(each.get(name) == value for each in stored.values())
        if name in named or not (name in DERIVED or (now and all(is_own(name, r) for r in now)))
    }


def includes(whole: Metadata, part: Metadata) -> bool:
    return all(whole.get(name) == value for name, value in part.items())
