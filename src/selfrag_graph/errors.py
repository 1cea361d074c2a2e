"""What can go wrong. An abstention is a result, not one of these."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from pydantic import ValidationError


class InputError(ValueError):
    """A question, file, spec, filter or setting that can't be used as given."""


class TooLongError(InputError):
    """A question that a model's context can't hold."""


class ModelError(RuntimeError):
    """A model that could not be loaded or reached, or that failed."""


class RateLimitError(ModelError):
    """A provider that is limiting calls, or is overloaded. A later call may succeed."""


class QuotaError(ModelError):
    """An account whose quota is spent. No later call will succeed."""


class StoreError(RuntimeError):
    """A store that could not be opened, read or written."""


@contextmanager
def validating(what: str) -> Iterator[None]:
    """Turn pydantic's report into a one-line `InputError` about `what`."""
    try:
        yield
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            field = ".".join(map(str, fault["loc"]))
            message = fault["msg"].removeprefix("Value error, ")
            faults.append(f"{field}: {message}" if field else message)
        raise InputError(f"invalid {what}: {'; '.join(faults)}") from None


def require_extra(extra: str, *modules: str) -> None:
    """Fail with the install command unless the modules of an optional extra are present."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"that needs {' and '.join(missing)}: run pip install 'selfrag-graph[{extra}]'"
        )
