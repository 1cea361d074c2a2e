"""Replies that a joint call gave before the nodes that need them had asked."""

from collections.abc import Iterable, Mapping

from selfrag_graph.base.passage import digest
from selfrag_graph.core.trace import Json, record
from selfrag_graph.roles import LABELS, Cost, Draft, Reply, Request, Verdict


def kept(replies: Iterable[tuple[str, Request, Reply]]) -> dict[str, Json]:
    """Store each reply under the role and the request that it answers."""
    return {_key(role, request): record(reply) for role, request, reply in replies}


def reply_in(ahead: Mapping[str, Json], role: str, request: Request) -> Reply | None:
    """The reply to just that request. Once a person has changed a grade or a draft, none fits."""
    if not ahead or (stored := ahead.get(_key(role, request))) is None:
        return None
    return (Verdict if role in LABELS else Draft).model_validate({**stored, "cost": Cost()})


def _key(role: str, request: Request) -> str:
    passages = [] if role == "rewriter" else [passage.key for passage in request.passages]
    about = [role, request.question, request.draft, request.so_far]
    return digest(repr([*about, passages]))
