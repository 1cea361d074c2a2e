"""The default graph. With one chat model behind the roles, a question takes this path:

    begin → retrieve → joint_draft → gate → grade → draft → joint_check → support, utility → select

The policy's `calls` is read as the question runs, so the same graph can also start at the gate.
"""

import dataclasses
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

from langgraph.cache.base import BaseCache
from langgraph.graph import END
from langgraph.types import Checkpointer

from selfrag_graph import nodes
from selfrag_graph.backends.resolve import BackendLike, Resolver, RoleLike
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.state import State
from selfrag_graph.graphs.builder import Builder
from selfrag_graph.graphs.caching import with_cache
from selfrag_graph.graphs.compiled import Graph
from selfrag_graph.nodes.parts import splitting
from selfrag_graph.nodes.routes import (
    Opening,
    after_drafting,
    after_drafting_jointly,
    after_searching,
)
from selfrag_graph.retrievers.search import RetrieverLike, can_read
from selfrag_graph.roles import Role

_NODE_OF = {"gate": "gate", "relevance": "grade", "writer": "draft", "support": "support"}


def build_graph(
    retriever: RetrieverLike,
    backend: BackendLike = "local",
    *,
    gate: RoleLike | None = None,
    relevance: RoleLike | None = None,
    writer: RoleLike | None = None,
    support: RoleLike | None = None,
    utility: RoleLike | None = None,
    rewriter: RoleLike | None = None,
    fallback: RetrieverLike | None = None,
    instructions: str | None = None,
    domain: str | None = None,
    policy: Policy | None = None,
    checkpointer: Checkpointer = None,
    cache: BaseCache[Any] | None = None,
    replace: Mapping[str, Any] | None = None,
    after: Mapping[str, Any] | None = None,
    state_schema: type = State,
) -> Graph:
    """Build the Self-RAG graph.

    Ask it with `graph.invoke({"question": "..."})`. To limit one call's search, add
    `context={"filter": {"team": "shop"}}`. `Answer.model_validate(result)` types the result.

    Args:
        retriever: A LangChain retriever, or a function of `(query, filter)`.
        backend: What stands behind every role not given: a spec, a chat model or a backend.
        gate: Decides whether a question needs evidence. Like each role, it may be anything that
            `backend` may be, or a function of a `Request`.
        relevance: Grades each passage.
        writer: Drafts answers and direct replies.
        support: Checks each sentence against its passage.
        utility: Rates each draft.
        rewriter: Writes a new query when a search has found no answer.
        fallback: A second retriever, searched when the first has found no answer.
        instructions: Voice and format. Only the writer sees them.
        domain: What the documents cover. Only the gate sees it.
        policy: Weights, thresholds and budgets. A call's context can override its fields.
        checkpointer: Any LangGraph checkpointer.
        cache: Any LangGraph cache. Verdicts of models are kept in it.
        replace: Nodes of your own, by the name of the one that each replaces.
        after: Nodes of your own, by the name of the one that each follows.
        state_schema: A subclass of `nodes.State`. Its own keys come in with the input, reach the
            nodes, and come back in the result.
    """
    chosen = Resolver(backend).roles(gate, relevance, writer, support, utility, rewriter)
    roles, own = with_cache(chosen, cache), (replace, after, state_schema)
    builder = Builder("selfrag", retriever, roles, policy, instructions, domain, fallback, *own)
    add_core(builder, *_add_joint_calls(builder))
    builder.routes("grade")
    builder.edge("support", "select" if checks_side_by_side(builder) else "utility")
    return builder.compile(checkpointer)


def add_core(
    builder: Builder, drafts: Collection[str] = (), checks: bool = False, *, short: bool = True
) -> None:
    """Add what the long graph has too: everything but the edges from `grade` and `support`.

    Args:
        builder: Has the roles, and any joint nodes.
        drafts: The roles that `joint_draft` decides for.
        checks: Whether there is a `joint_check`.
        short: Whether one draft is the answer. It needs few passages, and their whole sections.
    """
    roles, retriever, fallback = builder.roles, builder.retriever, builder.fallback
    if isinstance(writer := roles["writer"], Role):
        roles["writer"] = writer = dataclasses.replace(writer, split=None)  # the rewriter's job
    builder.add(
        splitting(builder.begin, roles["rewriter"]),
        nodes.follow_up(roles["rewriter"]),
        nodes.gate(roles["gate"], domain=builder.domain, retriever=retriever),
        nodes.direct(writer, instructions=builder.instructions),
        nodes.retrieve(retriever, fallback=fallback, grader=roles["relevance"] if short else None),
        nodes.grade(roles["relevance"]),
        nodes.draft(writer, instructions=builder.instructions),
        nodes.support(roles["support"]),
        nodes.utility(roles["utility"]),
        nodes.select(read_on=short and can_read(retriever)),
        nodes.rewrite(roles["rewriter"], has_fallback=fallback is not None),
        nodes.next_part(),
        nodes.review(roles["support"]),
        nodes.finish(),
        nodes.abstain(),
    )
    builder.routes("gate", "select", "rewrite", "next_part", "review")
    opening = Opening("gate" in drafts, beside_the_gate="follow_up" not in builder.followed)
    ways = ["gate", "retrieve"] if opening.gates_jointly else ["gate"]
    builder.branch("begin", opening.after_beginning, ["follow_up", *ways])
    if opening.gates_jointly or not opening.beside_the_gate:
        builder.branch("follow_up", opening.after_rewording, [*ways, END])
    if drafts:
        builder.branch("retrieve", after_searching, ["joint_draft", "grade"])
        builder.branch("joint_draft", after_drafting_jointly, ["gate", "grade"])
    else:
        builder.edge("retrieve", "grade")

    judges = ["support", "utility"] if checks_side_by_side(builder) else ["support"]
    if checks:
        builder.branch("draft", partial(after_drafting, judges), ["joint_check", *judges])
    builder.edge("joint_check" if checks else "draft", *judges)
    builder.edge("direct", "utility")
    builder.edge("utility", "select")


def checks_side_by_side(builder: Builder) -> bool:
    """A node of the user's after one check would put it a step behind the other."""
    return builder.followed.keys().isdisjoint(["support", "utility"])


def _add_joint_calls(builder: Builder) -> tuple[set[str], bool]:
    """Add the joint nodes that the roles allow. A role whose node is replaced takes no part."""
    roles = builder.roles
    models = {
        role: joint.identity
        for role, node in _NODE_OF.items()
        if (joint := getattr(roles[role], "joint", None)) and node not in builder.replaced
    }
    drafts = {role for role, model in models.items() if model == models.get("writer")}
    if drafts := drafts if "relevance" in drafts else set():
        about = {"instructions": builder.instructions, "domain": builder.domain}
        builder.add(nodes.joint_draft(roles["writer"], **about, retriever=builder.retriever))
        builder.setup["joint_draft"] = roles["writer"].joint.draft.identity
    if checks := "support" in models:
        builder.add(nodes.joint_check(roles["support"]))
        builder.setup["joint_check"] = roles["support"].joint.check.identity
    return drafts, checks
