"""A key-value (KV) cache of the token sequences that a model has run on. Not thread-safe."""

from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from selfrag_graph.backends.reflection.codec import Ids


@dataclass(frozen=True)
class Prefix:
    ids: Ids = ()
    states: Any = None
    """A tensor of every layer's keys and values, with the tokens on axis -2."""
    readings: dict[int, dict[int, float]] = field(default_factory=dict)
    """`readings[n][id]` is the log-probability of reflection token `id` after n tokens."""

    def cut(self, length: int) -> "Prefix":
        if not length:
            return Prefix()
        readings = {n: reading for n, reading in self.readings.items() if n <= length}
        return Prefix(self.ids[:length], self.states[..., :length, :], readings)


class PrefixCache:
    """Hold at most `capacity` tokens, dropping the sequences least recently used."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[Ids, Prefix] = OrderedDict()

    def __len__(self) -> int:
        return sum(map(len, self._entries))

    def longest(self, ids: Ids) -> Prefix:
        """Find the longest cached prefix of `ids`. In a tie, prefer one that ends at a reading."""

        def rank(key: Ids) -> tuple[int, bool]:
            length = common_prefix_length(key, ids)
            return length, length in self._entries[key].readings

        best = max(self._entries, key=rank, default=None)
        if best is None:
            return Prefix()
        self._entries.move_to_end(best)
        return self._entries[best].cut(common_prefix_length(best, ids))

    def shrink(self) -> bool:
        """Drop everything, and from now on hold half as much. False if it was empty."""
        held = len(self)
        self._capacity = held // 2
        self._entries.clear()
        return bool(held)

    def put(self, prefix: Prefix) -> None:
        for key in [key for key in self._entries if prefix.ids[: len(key)] == key]:
            prefix.readings.update(self._entries.pop(key).readings)
        self._entries[prefix.ids] = prefix
        while len(self) > self._capacity:
            self._entries.popitem(last=False)


def common_prefix_length(a: Ids, b: Ids) -> int:
    differing = (i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y)
    return next(differing, min(len(a), len(b)))
