"""Verdicts that are asked for once."""

from dataclasses import replace
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.cache.base import BaseCache, FullKey

from selfrag_graph.base.passage import digest
from selfrag_graph.base.sync_async import Steps, call, call_each
from selfrag_graph.core.state import Json
from selfrag_graph.errors import InputError
from selfrag_graph.roles import LABELS, Request, Role, Verdict
from selfrag_graph.roles.messages import JointCheck

_FORMAT = "verdicts-1"
_UNGRADED: Any = {"__all__": {"grade", "relevance"}}
_FREE: Json = {"cost": {}, "cached": True}

Out = TypeVar("Out", Verdict, JointCheck)


def with_cache(roles: dict[str, Any], cache: BaseCache[Any] | None) -> dict[str, Any]:
    if cache is None:
        return roles
    if not isinstance(cache, BaseCache):
        raise InputError(f"a cache is one of LangGraph's, such as InMemoryCache(), not {cache!r}")
    # A function of the user's isn't cached, since nothing would show that its code had changed.
    judges = [name for name in LABELS if isinstance(roles[name], Role) and roles[name].identity]
    roles = roles | {name: _cached(roles[name], cache, Verdict) for name in judges}
    if "support" in judges and (joint := roles["support"].joint):
        checking = replace(joint, check=_cached(joint.check, cache, JointCheck))
        roles["support"] = replace(roles["support"], joint=checking)
    return roles


def _cached(role: Role[Out], cache: BaseCache[Json], kind: type[Out]) -> Role[Out]:
    """The key is the role, its model and prompts, and the whole request, passages included."""
    if not role.cacheable:
        return role
    get: Runnable[list[FullKey], dict[FullKey, Json]] = RunnableLambda(cache.get, cache.aget)
    put = RunnableLambda(cache.set, cache.aset)

    def key_of(request: Request) -> FullKey:
        content = request.model_dump_json(exclude={"passages": _UNGRADED, "others": _UNGRADED})
        return ("selfrag", _FORMAT, role.get_name()), digest(f"{role.identity} {content}")

    def logic(requests: list[Request]) -> Steps[list[Out]]:
        keyed = [(key_of(request), request) for request in map(role.reads, requests)]
        stored = yield from call(get, [key for key, _ in keyed])
        verdicts = {key: kind.model_validate(_free(v)) for key, v in stored.items()}
        new: dict[FullKey, Request] = {key: r for key, r in keyed if key not in stored}
        said = dict(zip(new, (yield from call_each(role, [*new.values()])), strict=True))
        if readable := {k: (v.model_dump(), None) for k, v in said.items() if _is_readable(v)}:
            yield from call(put, readable)
        return [(verdicts | said)[key] for key, _ in keyed]

    return role.replaced(logic)


def _is_readable(reply: Verdict | JointCheck) -> bool:
    return bool(reply.probabilities if isinstance(reply, Verdict) else reply.support)


def _free(stored: Json) -> Json:
    """Mark a reply as cached and costless, and so the verdicts inside a joint one."""
    support = [verdict and verdict | _FREE for verdict in stored.get("support", [])]
    utility = stored.get("utility") and stored["utility"] | _FREE
    inner = {"support": support, "utility": utility} if support else {}
    return stored | _FREE | inner
