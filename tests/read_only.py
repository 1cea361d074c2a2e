"""Use a store's folder from a process that may read it and not write it."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path

from selfrag_graph import Corpus
from tests.corpus.crashes import PROCESSES

_opened = {}


@contextmanager
def public_folder():
    """Unlike pytest's folders, this one can be reached by any user."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@contextmanager
def write_protected(folder):
    """Take away the rights to write. Root needs none, so its reader becomes another user."""
    paths = [folder, *folder.rglob("*")]
    for path in paths:
        path.chmod(path.stat().st_mode & ~0o222)
    try:
        yield
    finally:
        for path in filter(Path.exists, paths):
            path.chmod(path.stat().st_mode | 0o200)


@contextmanager
def reader_of(folder, embedder):
    """Yield a function that calls a method of one `Corpus`, which is in another process."""

    def call(method, *arguments, **options):
        with write_protected(folder):
            return pool.apply_async(_call, [folder, embedder, method, arguments, options]).get(300)

    with PROCESSES.Pool(1, _drop_rights, [embedder]) as pool:
        yield call


def _drop_rights(embedder):
    if os.geteuid() == 0:
        Corpus(embedder=embedder).search("imports")  # Python itself may lie in root's home
        os.setgroups([])
        os.setgid(65534)
        os.setuid(65534)


def _call(folder, embedder, method, arguments, options):
    if folder not in _opened:
        _opened[folder] = Corpus(folder, embedder=embedder)
    return getattr(_opened[folder], method)(*arguments, **options)
