"""The metadata that calls of `add` gave a document, as opposed to its own. It tells whose it is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from selfrag_graph.corpus.records import DERIVED, Entry, Record
from selfrag_graph.corpus.store.tables import Tables
from selfrag_graph.errors import InputError

Metadata = Mapping[str, Any]


def updated(before: Metadata, call: Metadata) -> dict[str, Any]:
    """Lay a call's metadata over what was given before. Only None takes a field away."""
    return {name: value for name, value in {**before, **call}.items() if value is not None}


def given_to(
    entries: Sequence[Entry],
    catalog: Tables,
    now: Sequence[Record] = (),
    call: Metadata | None = None,
) -> dict[str, Any]:
    """Return the metadata that was given to some documents that were added together.

    Stores before version 0.3 didn't record it. There it is the fields that all of them share, but
    for those that they all have themselves, as read `now`, and that the call doesn't set.
    Where a file's value differs, and either could be the cause, the call must say.
    """
    recorded = [given for entry in entries if (given := entry.recipe.metadata) is not None]
    if recorded or not entries:
        return {name: value for given in recorded for name, value in given.items()}
    stored = catalog.metadata(entry.key for entry in entries)
    fingerprints = {entry.key: entry.digest for entry in entries}
    now = [record for record in now if record.key in stored]

    call = call or {}

    def is_unchanged_file(record: Record) -> bool:  # a row's fields are no part of its text
        then = replace(record, metadata=stored[record.key]).entry.digest
        return record.key.startswith("file:") and then == fingerprints[record.key]

    def was_given(name: str, value: Any) -> bool:
        if name in DERIVED or call.get(name) is not None:
            return name in call
        if not now or any(name not in record.metadata for record in now):
            return True
        others = [record for record in now if record.file and record.metadata[name] != value]
        if any(map(is_unchanged_file, others)):
            return True
        if others and name not in call:
            raise InputError(
                f"{others[0].file} has another {name!r} than the store's {value!r}, which an "
                f"earlier release may have had from the call. Add {entries[0].root} once with "
                f"{name!r} in its metadata: {value!r} to keep that, or None for the files' own"
            )
        return False

    return {
        name: value
        for name, value in next(iter(stored.values()), {}).items()
        if value is not None and all(each.get(name) == value for each in stored.values())
        if was_given(name, value)
    }


def includes(whole: Metadata, part: Metadata) -> bool:
    return all(whole.get(name) == value for name, value in part.items())
