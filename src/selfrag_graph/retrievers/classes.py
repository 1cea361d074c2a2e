"""Tell LangChain's classes from the user's, without importing packages that may be missing."""

_LANGCHAIN = ("langchain_core", "langchain_classic", "langchain_community")


def is_a(thing: object, *names: str) -> bool:
    """`isinstance` by `package.Class`."""
    return any(_name(base) in names for base in type(thing).__mro__)


def is_builtin(runnable: object) -> bool:
    """Whether its class is LangChain's own. Any other may keep state, so it is never copied."""
    return _package(type(runnable)) in _LANGCHAIN


def searches_as(store: object, *names: str) -> bool:
    """Whether the store is a `package.Class`, and no subclass has changed how it searches."""
    for base in type(store).__mro__:
        if _name(base) in names:
            return True
        if any("search" in attribute for attribute in vars(base)):
            return False
    return False


def _package(cls: type) -> str:
    return cls.__module__.partition(".")[0]


def _name(cls: type) -> str:
    return f"{_package(cls)}.{cls.__name__}"
