"""Pack training lines into rows, so that a prefix that they share is computed once.

A row holds lines as a prefix tree: "A B C" and "A B D" become A, B, C, D, where D attends only to A
and B, and has position 2. Each prediction equals that of the separate line, with less work and no
padding. A target that several lines share counts once, so repeating a line adds no weight.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress

from selfrag_graph.backends.reflection.cache import common_prefix_length
from selfrag_graph.backends.reflection.codec import Ids
from selfrag_graph.training.lines import EncodedLine

_ROOT = -1
_ROWS_OPEN = 32  # how many of the latest rows are searched for space


@dataclass
class Row:
    ids: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    """For each token, the index of the one before it in its line, or -1."""
    targets: list[tuple[int, int]] = field(default_factory=list)
    """Pairs of an index in the row, and the token that should be predicted after it."""

    def append(self, other: "Row") -> None:
        shift = len(self.ids)
        self.ids += other.ids
        self.parents += [_ROOT if parent == _ROOT else parent + shift for parent in other.parents]
        self.targets += [(place + shift, token) for place, token in other.targets]


def pack(groups: Iterable[Sequence[EncodedLine]], width: int) -> list[Row]:
    """Fill rows of about `width` tokens. Each group holds the lines of one prompt."""
    rows: list[Row] = []
    for tree in (tree for lines in groups for tree in _trees(lines, 2 * width)):
        with_space = (row for row in rows[-_ROWS_OPEN:] if len(row.ids) + len(tree.ids) <= width)
        if row := next(with_space, None):
            row.append(tree)
        else:
            rows.append(tree)
    return rows


def _trees(lines: Sequence[EncodedLine], limit: int) -> list[Row]:
    """Merge the lines into a prefix tree, and start another whenever one would exceed `limit`."""
    trees: list[Row] = []
    previous: Ids = ()
    path: list[int] = []  # the indices of the previous line's tokens in the last tree
    # In sorted order, no earlier line shares more with a line than the one just before it.
    for line in sorted(lines, key=lambda line: line.ids):
        inputs = line.ids[:-1]  # the last token is only predicted
        path = path[: common_prefix_length(previous, inputs)]
        if not trees or len(trees[-1].ids) + len(inputs) - len(path) > limit:
            trees.append(Row())
            path = []
        tree, previous = trees[-1], inputs
        for id in inputs[len(path) :]:
            tree.parents.append(path[-1] if path else _ROOT)
            path.append(len(tree.ids))
            tree.ids.append(id)
        targets = compress(zip(path, line.ids[1:], strict=True), line.learned[1:])
        tree.targets = list(dict.fromkeys([*tree.targets, *targets]))
    return trees
