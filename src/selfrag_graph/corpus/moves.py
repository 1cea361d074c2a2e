"""Recognise a folder that was moved or renamed, by its texts."""

import logging
import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from selfrag_graph.corpus.chunking import version_of
from selfrag_graph.corpus.given import includes
from selfrag_graph.corpus.records import DERIVED, Entry, Record, Version

logger = logging.getLogger(__name__)


def looks_moved(old: Sequence[Version], texts: set[str]) -> bool:
    """Tell whether over half of the documents of a path that is gone have these texts."""
    return sum(version.text_digest in texts for version in old) > len(old) / 2


def texts_of(records: Sequence[Record]) -> set[str]:
    return {version_of(record).text_digest for record in records} - {""}


def superseded(root: str, old: Sequence[Version], path: Path, new: Sequence[Record]) -> list[Entry]:
    """Find the documents of `root`, which is gone, that are now among the new ones of `path`.

    Each needs a counterpart with its text or its name, and with the same metadata: another
    tenant's upload may have the same texts. The rest stay, since `root` may only be unmounted.
    """
    alike: dict[object, list[Record]] = defaultdict(list)
    for record in new:
        for trait in filter(None, [version_of(record).text_digest, _name(record.entry)]):
            alike[trait].append(record)

    def has_counterpart(version: Version, trait: object) -> bool:
        fields = {name: value for name, value in version.fields.items() if name not in DERIVED}
        return any(
            includes(record.metadata, fields) and includes(version.fields, record.given)
            for record in alike.get(trait, [])
        )

    moved = {version.entry for version in old if has_counterpart(version, version.text_digest)}
    if len(moved) > len(old) / 2:
        moved |= {
            version.entry for version in old if has_counterpart(version, _name(version.entry))
        }
        why = f"seems to have moved to {path}, without {len(old) - len(moved)} of its documents"
    else:
        moved, why = set(), f"is gone, and {path} has most of its texts, with other metadata"
    if len(moved) < len(old):
        logger.warning("%s %s. The store keeps them until you %s", root, why, removal_of(root))
    return list(moved)


def removal_of(root: str) -> str:
    return f"run selfrag remove {shlex.quote(root)} --store STORE, or corpus.remove({root!r})"


def _name(entry: Entry) -> tuple[str, str]:
    return entry.id, Path(str(entry.file)).name
