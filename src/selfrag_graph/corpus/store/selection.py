"""Find the chunks that a filter allows, without reading every chunk's metadata for each search."""

import json
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from selfrag_graph.base.filters import Filter, compile_filter
from selfrag_graph.corpus.store.catalog import Catalog, Mask

_MAX_GROUPINGS = 16
_MAX_MASKS = 256


class Selection:
    """Caches filter results for one revision of a store.

    Chunks are grouped by their values of the fields that a filter names. `{"tenant": "a"}` groups
    them by tenant, and `{"tenant": "b"}` is then tested once a tenant, not once a chunk.
    """

    def __init__(self, revision: str | None) -> None:
        self.revision = revision
        self._lock = threading.Lock()
        self._groupings: dict[tuple[str, ...], tuple[list[Any], NDArray[np.int32]]] = {}
        self._masks: dict[str, Mask] = {}

    def allowed(self, catalog: Catalog, filter: Filter) -> Mask:
        name = json.dumps(filter, default=dict)
        if (mask := self._masks.get(name)) is None:
            values, groups = self._grouping(catalog, tuple(sorted(set(_fields(filter)))))
            # The last group is for numbers that no chunk has.
            mask = np.array([*map(compile_filter(filter), values), False])[groups]
            if len(self._masks) >= _MAX_MASKS:
                self._masks.clear()
            self._masks[name] = mask
        return mask

    def _grouping(
        self, catalog: Catalog, fields: tuple[str, ...]
    ) -> tuple[list[Any], NDArray[np.int32]]:
        with self._lock:
            if fields not in self._groupings:
                if len(self._groupings) >= _MAX_GROUPINGS:
                    self._groupings.clear()
                self._groupings[fields] = _grouped(catalog, fields)
            return self._groupings[fields]


def _grouped(catalog: Catalog, fields: tuple[str, ...]) -> tuple[list[Any], NDArray[np.int32]]:
    """Return each group's metadata, and each chunk's group number."""
    values: dict[str, tuple[int, dict[str, Any]]] = {}
    by_number: dict[int, int] = {}
    for numbers, metadata in catalog.metadata_by_chunk():
        whole = json.loads(metadata)
        named = {field: whole.get(field) for field in fields}
        group, _ = values.setdefault(repr(named), (len(values), named))
        by_number |= dict.fromkeys(numbers, group)
    groups = np.full(max(by_number, default=0) + 1, -1, np.int32)
    groups[list(by_number)] = list(by_number.values())
    return [named for _, named in values.values()], groups


def _fields(filter: Filter) -> Iterator[str]:
    for key, value in filter.items():
        if key in ("$and", "$or"):
            for part in value:
                yield from _fields(part)
        else:
            yield key
