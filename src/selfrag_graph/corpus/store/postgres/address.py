"""Read a store's Postgres URL. No message quotes it, since it may hold a password."""

import re
from dataclasses import dataclass, field

from selfrag_graph.errors import InputError

# Also a URL that `Path` has left with one slash, and libpq's `host=... password=...`. These are
# refused, since as a folder's name they would show the password.
_MEANT_FOR_POSTGRES = re.compile(
    r"\s*(postgres(ql)?(\+\w+)?:[/\\]|(\w+=.* )?(password|dbname)=)", re.IGNORECASE
)
# Stricter than libpq, which would take the end of the password `a/b` for the database's name.
_PARTS = re.compile(
    r"[\w+]+://(?P<login>[^@/?]*@)?(?P<place>[^@?#]*)(?P<options>\?[^@#]*)?(#(?P<name>.*))?"
)
# Postgres cuts a schema's name at 63 characters.
_NAME = re.compile(r"[\w-]{0,48}", re.ASCII)

MALFORMED = (
    "the store's URL isn't of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS#NAME: "
    "check the options, and percent-encode any @, /, ?, #, % or space in the password"
)


@dataclass(frozen=True)
class Address:
    url: str = field(repr=False)
    """As libpq takes it."""
    shown: str
    """Without the login and the options."""
    schema: str


def is_postgres(place: str) -> bool:
    return bool(_MEANT_FOR_POSTGRES.match(place))


def address_of(url: str) -> Address:
    """`postgresql://host/db#hr` is the schema `selfrag_corpus_hr` of that database."""
    parts = _PARTS.fullmatch(url.strip())
    if not parts or "@" in (name := parts["name"] or ""):
        raise InputError(MALFORMED)
    if not _NAME.fullmatch(name):
        raise InputError("the store's name, after #, may have up to 48 letters, digits, - and _")
    return Address(
        url=f"postgresql://{parts['login'] or ''}{parts['place']}{parts['options'] or ''}",
        shown="#".join(filter(None, [f"postgresql://{parts['place']}", name])),
        # Not plain `selfrag`: a role of that name would make all its tables there, checkpoints too.
        schema="_".join(filter(None, ["selfrag_corpus", name])),
    )
