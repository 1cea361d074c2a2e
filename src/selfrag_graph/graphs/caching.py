"""Verdicts that are asked for once."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.cache.base import BaseCache, FullKey

from selfrag_graph.base.passage import digest
from selfrag_graph.base.sync_async import Steps, call, call_each
from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError
from selfrag_graph.roles import LABELS, JudgeLike, Request, Role, Verdict

_FORMAT = "verdicts-1"
_FREE: Json = {"cost": {}, "cached": True}


def with_cache(roles: dict[str, Any], cache: BaseCache[Any] | None) -> dict[str, Any]:
    if cache is None:
        return roles
    if not isinstance(cache, BaseCache):
        raise InputError(f"a cache is one of LangGraph's, such as InMemoryCache(), not {cache!r}")
    return roles | {name: _cached(roles[name], cache) for name in LABELS}


def _cached(judge: JudgeLike, cache: BaseCache[Json]) -> JudgeLike:
    """The key is the role, its model and prompts, and the whole request, passages included.

    A function of the user's isn't cached, since nothing would show that its code had changed.
    """
    if not (isinstance(judge, Role) and judge.identity):
        return judge
    role: Role[Verdict] = judge
    get: Runnable[list[FullKey], dict[FullKey, Json]] = RunnableLambda(cache.get, cache.aget)
    put = RunnableLambda(cache.set, cache.aset)

    def key_of(request: Request) -> FullKey:
        content = request.model_dump_json(exclude={"passages": {"__all__": {"grade", "relevance"}}})
        return ("selfrag", _FORMAT, role.get_name()), digest(f"{role.identity} {content}")

    def logic(requests: list[Request]) -> Steps[list[Verdict]]:
        keyed = [(key_of(request), request) for request in requests]
        stored = yield from call(get, [key for key, _ in keyed])
        verdicts = {key: Verdict.model_validate(v | _FREE) for key, v in stored.items()}
        new = {key: request for key, request in keyed if key not in stored}
        said = dict(zip(new, (yield from call_each(role, [*new.values()])), strict=True))
        if readable := {k: (v.model_dump(), None) for k, v in said.items() if v.probabilities}:
            yield from call(put, readable)
        return [(verdicts | said)[key] for key, _ in keyed]

    return role.replaced(logic)
