"""The interfaces between nodes and backends."""

import logging
import re
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Generic, Literal, Protocol, Self, TypeVar, runtime_checkable

from langchain_core.runnables import Runnable, RunnableConfig

from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, Stepwise, call_each
from selfrag_graph.errors import ModelError, QuotaError, RateLimitError
from selfrag_graph.roles.labels import JudgeName, WriterName
from selfrag_graph.roles.messages import Draft, JointCheck, JointDraft, Reply, Request, Verdict

logger = logging.getLogger(__name__)

_SECRET = re.compile(r"(?<=\?)\w+=\S+|\bsk-\S+|(?<=Bearer )\S+")

Out = TypeVar("Out", bound=Reply)

Judge = Runnable[Request, Verdict]
Writer = Runnable[Request, Draft]

ASKING: ContextVar[Callable[..., Any] | None] = ContextVar("asking", default=None)
"""Inside a user's node: how to ask a role so that the node is charged for it."""


@runtime_checkable
class Backend(Protocol):
    """Supplies a judge or a writer for each role's name."""

    def judge(self, name: JudgeName) -> Judge: ...

    def writer(self, name: WriterName) -> Writer: ...


def timeless(request: Request) -> Request:
    return request.model_copy(update={"today": None, "others": []})


@dataclass(eq=False)
class Role(Runnable[Request, Out], Generic[Out]):
    """A judge or writer that sees a whole batch, so one model call can serve several requests."""

    whole: Runnable[list[Request], list[Out]]
    _: KW_ONLY
    name: str | None = None
    identity: str | None = None
    """Its models and prompts. Caches and certificates hold for one identity."""
    cacheable: bool = True
    """False when a call's config can choose another model than `identity` names."""
    remote: bool = False
    """Whether it waits on a server, so that several questions at a time are faster."""
    drafts: Literal["per_passage", "pooled", "best_first"] = "per_passage"
    """What the policy's `drafts="auto"` means for this writer."""
    pools: Callable[[str], bool] | None = None
    """A rule that tells the questions, such as summaries, for which "auto" means `pooled`."""
    blind: bool = False
    """For a gate that can't tell what documents may cover: a search precedes its direct replies."""
    chunks: bool = False
    """For a writer that learned on chunks, and picks worse from a whole section."""
    shortlist: Callable[[str, int, list[Passage]], list[Passage]] | None = None
    """For a grader: given the question and `top_k`, it cheaply picks the hits worth grading."""
    groups: bool = False
    """Whether this judge serves a batch of `grouped` requests with one call."""
    quotes: bool = False
    """Whether this judge picks its quotes from many passages, so that `check` gives it all."""
    split: Callable[[str], list[str]] | None = None
    """A rule that finds a question's parts, for a writer or rewriter that has one."""
    reads: Callable[[Request], Request] = timeless
    """What it reads of a request. A cached verdict is filed under that, and made from it."""
    joint: "Joint | None" = None
    """Calls that can serve it together with the other roles that have the same ones."""

    def __post_init__(self) -> None:
        self.name = self.name or self.whole.name

    def replaced(self, logic: Callable[[list[Request]], Steps[list[Out]]]) -> Self:
        """Copy the role, with logic that answers a batch in its place and may call the original."""
        return replace(self, whole=Stepwise(logic, self.get_name(), traced=False))

    def invoke(self, input: Request, config: RunnableConfig | None = None, **kwargs: Any) -> Out:
        return self._counted().invoke([input], config)[0]

    async def ainvoke(
        self, input: Request, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Out:
        return (await self._counted().ainvoke([input], config))[0]

    def batch(self, inputs: list[Request], config: Any = None, **options: Any) -> list[Out]:
        if options.get("return_exceptions") or isinstance(config, Sequence):
            return super().batch(inputs, config, **options)
        return self._counted().invoke(inputs, config)

    async def abatch(self, inputs: list[Request], config: Any = None, **options: Any) -> list[Out]:
        if options.get("return_exceptions") or isinstance(config, Sequence):
            return await super().abatch(inputs, config, **options)
        return await self._counted().ainvoke(inputs, config)

    def _counted(self) -> Runnable[list[Request], list[Out]]:
        ask = ASKING.get() or call_each
        return Stepwise(partial(ask, self), self.get_name(), traced=False)


@dataclass(eq=False)
class Joint:
    """The two calls with which one model can serve all five decisions."""

    draft: Role[JointDraft]
    check: Role[JointCheck]

    @property
    def identity(self) -> str | None:
        return self.draft.identity


def per_request(
    logic: Callable[[Request], Steps[Out]], name: str, nothing: Out
) -> Stepwise[list[Request], list[Out]]:
    """Run `logic` on each request of a batch, side by side.

    A request whose call fails gets the reply `nothing`, with the cause in its `fault`. If they all
    fail, the first error is raised.
    """

    def attempt(request: Request) -> Steps[Out | Exception]:
        try:
            return (yield from logic(request))
        except (ModelError, OSError) as error:
            return error

    one: Stepwise[Request, Out | Exception] = Stepwise(attempt, name, traced=False)

    def as_reply(outcome: Out | Exception) -> Out:
        if not isinstance(outcome, Exception):
            return outcome
        # This goes into the trace, and another library's message may hold a key.
        fault = f"the {name} raised {type(outcome).__name__}"
        if isinstance(outcome, ModelError):
            fault = _SECRET.sub("…", str(outcome))
        logger.warning("going on without one %s call: %s", name, fault)
        return nothing.model_copy(update={"fault": fault})

    def whole(requests: list[Request]) -> Steps[list[Out]]:
        outcomes = yield from call_each(one, requests)
        errors = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
        if limited := [e for e in errors if isinstance(e, RateLimitError | QuotaError)]:
            raise limited[0]  # so that a long job can wait, or stop
        if errors and len(errors) == len(outcomes):
            raise errors[0]
        return list(map(as_reply, outcomes))

    return Stepwise(whole, name, traced=False)
