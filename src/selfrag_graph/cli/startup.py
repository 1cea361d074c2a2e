"""Shorten the start and the end of a command, most of which go to other libraries' imports.

This changes the whole process, so it is for the command and not for a library's caller.
"""

import atexit
import gc
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# Each only gathers the names of hundreds of generated modules, of which a call needs a few.
_INDEXES = ("openai.types", "openai.types.responses", "langsmith.types")
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def start_fast() -> None:
    # Imports make many objects and little garbage, and at exit there is no need to look for any.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    sys.meta_path.insert(0, _DeferIndexes())


class _DeferIndexes(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in _INDEXES else None
        if spec and spec.loader:
            spec.loader = _OnFirstName(spec.loader)
        return spec


class _OnFirstName(Loader):
    """Runs a package's `__init__` when a name is asked of it.

    `importlib.util.LazyLoader` would run it as soon as any module inside is imported.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader, self._lock = loader, threading.RLock()
        self._has_run = False

    def exec_module(self, module: ModuleType) -> None:
        def look_up(name: str) -> Any:
            inside = f"{module.__name__}.{name}"
            if not name.startswith("__") and PathFinder.find_spec(inside, module.__path__):
                return import_module(inside)
            with self._lock:
                if not self._has_run and (name == "__all__" or not name.startswith("__")):
                    self._has_run = True
                    self._loader.exec_module(module)
            if name not in vars(module):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return vars(module)[name]

        vars(module)["__getattr__"] = look_up
