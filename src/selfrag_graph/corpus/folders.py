"""List the files of a folder that should be indexed."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from selfrag_graph.corpus.store.local import CATALOG, OWN_FILES

# What Windows and a Mac's zip program leave behind. Office's lock files begin with ~$.
_SYSTEM_FILES = ("Thumbs.db", "desktop.ini", "__MACOSX")


def files_under(folder: Path, faults: dict[Path, str]) -> Iterator[Path]:
    """Yield all files but hidden ones and a store's own. Unreadable paths go into `faults`."""
    top, pending = folder.resolve(), [folder]
    while pending:
        try:
            with os.scandir(parent := pending.pop()) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            faults[parent] = f"can't read {parent}: {error.strerror}"
            continue
        for name in sorted(entries.keys() - (OWN_FILES if CATALOG in entries else set())):
            path = parent / name
            if is_hidden(Path(name)):
                continue
            if not entries[name].is_symlink():
                if entries[name].is_dir():
                    pending.append(path)
                else:
                    yield path
                continue
            try:
                target = path.resolve(strict=True)
            except (OSError, RuntimeError):
                faults[path] = f"can't read {path}: it is a broken link"
                continue
            if target.is_relative_to(top) and not is_hidden(target.relative_to(top)):
                continue  # it is read under its own name
            if target.is_dir():
                faults[path] = f"{path} is a link to a folder: add {target} itself"
            else:
                yield path


def is_hidden(relative: Path) -> bool:
    return any(name.startswith((".", "~$")) or name in _SYSTEM_FILES for name in relative.parts)


def within(path: Path, places: Collection[Path]) -> bool:
    return bool(places) and any(each in places for each in [path, *path.parents])


def real(name: str | Path) -> Path:
    """Resolve a path as the store records it. A link to a file keeps its own name."""
    path = Path(name)
    own_name = path.is_symlink() and not path.is_dir()
    return path.parent.resolve() / path.name if own_name else path.resolve()
