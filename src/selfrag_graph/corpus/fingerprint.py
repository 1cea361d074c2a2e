"""Take the fingerprint of a store's text, once for each of its revisions."""

import json
from collections.abc import Iterator
from threading import Lock

from selfrag_graph.base.filters import Filter
from selfrag_graph.core.fingerprint import Fingerprint
from selfrag_graph.corpus.store.base import Store
from selfrag_graph.corpus.store.tables import Tables


class Fingerprints:
    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, Lock()
        self._latest: dict[str, tuple[str | None, Fingerprint]] = {}
        """By filter: a revision, and the fingerprint that it has."""

    def under(self, filter: Filter | None) -> Fingerprint:
        """The fingerprint of the documents that the filter allows."""
        with self._store.reading() as catalog:
            key, revision = repr(filter), catalog.settings().get("revision")
            with self._lock:
                if key not in self._latest or self._latest[key][0] != revision:
                    self._latest[key] = revision, Fingerprint.of(_chunks(catalog, filter))
                return self._latest[key][1]


def _chunks(catalog: Tables, filter: Filter | None) -> Iterator[tuple[str, str, str, str]]:
    for version in catalog.versions(filter):
        id, fields = version.entry.id, version.fields
        for chunk in version.chunks:
            yield id, json.dumps(fields), f"{fields.get('title')} > {chunk.section}", chunk.text
