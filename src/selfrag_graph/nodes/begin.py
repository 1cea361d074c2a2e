"""Validate a question, and clear what the previous turn left."""

import logging
from collections.abc import Mapping
from datetime import date
from functools import cache, partial
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableLambda, ensure_config
from pydantic import BaseModel, field_validator

from selfrag_graph.base.filters import compile_filter, restricts
from selfrag_graph.base.passage import Passage, plain_json
from selfrag_graph.base.sync_async import Steps, call
from selfrag_graph.core.context import Context, call_context, refuse_misplaced, thread_id
from selfrag_graph.core.policy import Policy, is_policy
from selfrag_graph.core.state import Json, State, fresh_search, fresh_turn
from selfrag_graph.errors import InputError, validating
from selfrag_graph.nodes._plumbing import closed_sets
from selfrag_graph.nodes._plumbing.message import read_chat, turns_in
from selfrag_graph.nodes._plumbing.run import Node, NodeRun, stock_node
from selfrag_graph.retrievers.search import RetrieverLike, search_settings
from selfrag_graph.roles.messages import Message

logger = logging.getLogger(__name__)

_VERSION = 1


class _Given(BaseModel):
    question: str
    history: list[Message] | None = None
    passages: list[Passage] | None = None
    choices: list[str] | None = None
    instructions: str | None = None
    today: date | None = None

    @field_validator("question")
    @classmethod
    def _not_blank(cls, question: str) -> str:
        if not question.strip():
            raise ValueError("it is empty; ask something")
        return question

    @field_validator("history", mode="before")
    @classmethod
    def _accept_messages(cls, history: Any) -> Any:
        """Plain `{"role", "content"}` dicts stay as they are. Others are read as `messages` are."""
        rich = isinstance(history, list) and any(map(_is_rich, history))
        return turns_in(history) if rich else history

    @field_validator("choices")
    @classmethod
    def _several(cls, choices: list[str] | None) -> list[str] | None:
        return choices and closed_sets.checked(choices)


def _is_rich(message: Any) -> bool:
    if isinstance(message, dict):
        return "tool_calls" in message or not isinstance(message.get("content", ""), str)
    return isinstance(message, BaseMessage | tuple)


def begin(
    policy: Policy | None = None,
    *,
    setup: Json | None = None,
    retriever: RetrieverLike | None = None,
) -> Node:
    """Reads the input and the call's context. Writes `policy`, `filter` and a fresh turn.

    `setup` names the graph's models and prompts, for the trace and for a policy's certificate.
    `retriever` is asked whether the certificate's documents have changed.
    """
    if isinstance(policy, str):
        raise InputError(f"a policy is an object such as Policy.strict(), not {policy!r}")
    with validating("policy"):
        default = Policy.model_validate({} if policy is None else policy)
    made = setup or {}
    warn_once = cache(
        partial(logger.warning, "the policy's certificate doesn't cover this run: %s")
    )

    def logic(state: State, run: NodeRun) -> Steps[State]:
        if state.get("version", _VERSION) > _VERSION:
            raise InputError("this thread was saved by a newer selfrag-graph: upgrade to use it")
        context = call_context()
        _refuse_misplaced(state, context)
        in_force = default.overridden_by(context.get("policy"))
        filter = _filter(state, context, in_force.require_filter)
        from_chat, chat = read_chat(state, filter) if state.get("messages") else ({}, {})
        given = _given(state, context, from_chat)
        _check_limits(given.question, in_force)
        fields = in_force.model_dump()
        now = made | search_settings(retriever)
        now |= {"call_instructions": given.instructions} if given.instructions else {}
        run.note(policy=fields, filter=filter, setup=now)
        if proof := in_force.certificate:
            now = now | in_force.settings | {"filter": filter}
            standing = yield from call(RunnableLambda(lambda _: proof.standing(now, retriever)), 0)
            run.note(**standing)
            if "uncertified" in standing:
                warn_once(standing["uncertified"])
        memory = state.get("memory")
        # Nothing outlives a change of filter, because earlier answers quote their passages.
        if not memory or memory["filter"] != filter:
            memory = {"messages": [], "passages": [], "filter": filter}
        told = [message.model_dump() for message in given.history or []]
        # A parent graph that shares the key `passages` hands back the last turn's result. Those
        # were found for another question, perhaps under another filter.
        own = [passage for passage in given.passages or [] if passage.origin is None]
        return {
            **fresh_turn(),
            **fresh_search(own),
            **chat,
            "version": _VERSION,
            "question": given.question,
            "policy": {**fields},
            "filter": filter,
            "instructions": given.instructions,
            "today": (given.today or date.today()).isoformat(),
            "conversation": memory["messages"] if given.history is None else told,
            "memory": memory,
            "options": given.choices or [],
        }

    return stock_node("begin", logic)


def _given(state: State, context: Context, from_chat: Json) -> _Given:
    if "question" not in (fields := {**state, **from_chat}):
        raise InputError(
            'invalid input: it has neither "question" nor messages that end with the user\'s. '
            "To resume, give the thread that is waiting"
        )
    with validating("input"):
        given = _Given.model_validate(
            fields | {k: context.get(k) for k in ("instructions", "today")}
        )
    both = filter(None, [from_chat.get("instructions"), given.instructions])
    given.instructions = "\n\n".join(both) or None
    return given


def _check_limits(question: str, policy: Policy) -> None:
    if len(question) > policy.max_question_chars:
        raise InputError(
            f"the question has {len(question):,} characters, and the limit is "
            f"{policy.max_question_chars:,}: shorten it, or raise the policy's max_question_chars"
        )
    if policy.review != "never" and not thread_id():
        raise InputError("review waits for a person: build the graph with a checkpointer")


def _refuse_misplaced(state: State, context: Context) -> None:
    """A thread still holds the last turn's filter and policy. Any others came as input."""
    configured, last = ensure_config()["configurable"], (state.get("trace") or [{}])[0]
    for misplaced in (state.get("context"), configured.get("context")):
        if isinstance(misplaced, Mapping) and misplaced.keys() & Context.__annotations__.keys():
            raise InputError("the context is an argument of its own: invoke(input, context={...})")
    if is_policy(state.get("policy")) and state["policy"] != last.get("policy"):
        refuse_misplaced(["policy"], "input")
    if state.get("filter") and state["filter"] not in (last.get("filter"), context.get("filter")):
        refuse_misplaced(["filter"], "input")
    # LangGraph's server copies the context into the config.
    if is_policy(configured.get("policy")) and configured["policy"] != context.get("policy"):
        refuse_misplaced(["policy"], "config")
    if configured.get("filter") and configured["filter"] != context.get("filter"):
        refuse_misplaced(["filter"], "config")


def _filter(state: State, context: Context, required: bool) -> Json | None:
    if state.get("filter") and "filter" not in context:
        raise InputError(
            "the thread's last turn had a filter, and the context has none: "
            'pass it as context={"filter": ...}, or lift it with context={"filter": None}'
        )
    if (filter := context.get("filter")) is not None:
        compile_filter(filter)
    if required and not restricts(filter):
        raise InputError(
            "the policy requires a filter that excludes something: "
            'pass context={"filter": ...}, or --filter'
        )
    return None if filter is None else plain_json(filter)
