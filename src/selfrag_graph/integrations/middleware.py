"""Check what an agent tells its user against what its tools returned."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool
from pydantic import TypeAdapter

from selfrag_graph.backends.resolve import RoleLike
from selfrag_graph.base.sync_async import Steps, Stepwise, call
from selfrag_graph.core.claims import Claim
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Answer
from selfrag_graph.errors import validating
from selfrag_graph.graphs.checking import Checker
from selfrag_graph.graphs.tool_results import answer_in, passages_in
from selfrag_graph.text.markers import take_markers
from selfrag_graph.text.sentences import without

logger = logging.getLogger(__name__)

_FEEDBACK = """\
The tool results don't back these sentences of your answer:
{failed}
Write the whole answer again, for the user, without mentioning this note. Correct those sentences \
from the tool results, or leave them out. If the results don't hold the answer, say so."""
_ABSTENTION = "I could not find a reliable answer to that."  # the tools needn't be documents
_REDRAFT = "selfrag_redraft"


class GroundingMiddleware(AgentMiddleware[Any, Any, Any]):
    """Check each sentence of an agent's final answer against that turn's tool results.

    Add it to `create_agent`'s `middleware`. The answer's `response_metadata["selfrag"]` then has
    its `status`, and its `sentences` with their support and citations. An answer that was rejected
    is never stored.

    Args:
        judge: The support judge, as for `check`.
        on_unsupported: What happens to an answer with a sentence that isn't backed. `redraft`
            sends the model back and abstains if that doesn't help, `remove` cuts the sentence,
            `flag` marks it "(unverified)", and `abstain` withholds the answer.
        policy: For `min_support`, `max_redrafts` and the `abstention`'s text.
        tools: The names of the tools whose results are evidence. By default, all are. Leave out
            any that repeats what the model sent it, such as a to-do list.
    """

    def __init__(
        self,
        judge: RoleLike = "critics",
        on_unsupported: Literal["redraft", "remove", "flag", "abstain"] | None = None,
        *,
        policy: Policy | None = None,
        tools: list[str] | None = None,
    ) -> None:
        chosen = {"on_unsupported": on_unsupported} if on_unsupported else {}
        self._policy = Policy(abstention=_ABSTENTION).overridden_by(policy).replace(**chosen)
        with validating("names of tools"):
            self._tools = None if tools is None else TypeAdapter(list[str]).validate_python(tools)
        self._checker = Checker(judge, self._policy)
        self._review: Stepwise[Any, Any] = Stepwise(self._reviewed, "grounding", traced=False)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        outcome: Any = request
        while isinstance(outcome, ModelRequest):
            outcome = self._review.invoke((outcome, handler(outcome)))
        return outcome  # type: ignore[no-any-return]

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        outcome: Any = request
        while isinstance(outcome, ModelRequest):
            outcome = await self._review.ainvoke((outcome, await handler(outcome)))
        return outcome  # type: ignore[no-any-return]

    def _reviewed(
        self, exchange: tuple[ModelRequest[Any], ModelResponse[Any]]
    ) -> Steps[ModelRequest[Any] | ModelResponse[Any]]:
        """The response to keep, or a request that sends the model back."""
        request, response = exchange
        message, rest = cast(AIMessage, response.result[0]), response.result[1:]
        question, turn = _this_turn(request.state["messages"])
        redrafts = _redrafts_so_far(turn, request.messages)

        def kept(text: str | None = None, **found: Any) -> ModelResponse[Any]:
            metadata = {**message.response_metadata, "selfrag": {**found, "redrafts": redrafts}}
            # Under a new id, a changed answer reaches `stream_mode="messages"` too.
            changed = {} if text is None else {"content": text, "id": None}
            marked = message.model_copy(update={"response_metadata": metadata, **changed})
            return replace(response, result=[marked, *rest])

        structured = response.structured_response is not None
        if message.tool_calls and not structured:
            return kept() if redrafts else response
        evidence = _evidence_in(turn, self._tools)
        text = take_markers(str(message.text), _numbered(turn))[0]
        if not evidence:
            _warn_of_unknown(self._tools or [], request)
        if structured or not (evidence and text):
            return kept(status="unchecked", reason=None, sentences=[])

        claims = yield from call(self._checker, (text, evidence, question))
        failed = [claim for claim in claims if claim.support != "full"]
        for claim in failed:
            logger.info("the tool results don't back %r", claim.span.text)
        may_redraft = redrafts < self._policy.max_redrafts
        if failed and self._policy.on_unsupported == "redraft" and may_redraft:
            listed = "\n".join(f"- {claim.span.text}" for claim in failed)
            feedback = HumanMessage(_FEEDBACK.format(failed=listed), name=_REDRAFT)
            return request.override(messages=[*request.messages, message, feedback])
        answer = self._mended(text, claims, question)
        about = answer.model_dump(include={"status", "reason", "sentences"})
        return kept(_shown(answer) if failed else None, **about)

    def _mended(self, text: str, claims: list[Claim], question: str) -> Answer:
        """Apply `on_unsupported`, once the model has had its chances."""
        mode = self._policy.on_unsupported
        failed = any(claim.support != "full" for claim in claims)
        backed = any(claim.support == "full" and not claim.idle for claim in claims)
        if failed and not (mode == "flag" or (mode == "remove" and backed)):
            withheld = self._policy.abstention
            return Answer(
                question=question, status="abstained", answer=withheld, reason="unsupported"
            )
        cut = [claim for claim in claims if mode == "remove" and claim.removable]
        left = [claim for claim in claims if claim not in cut]
        return Answer(
            question=question,
            status="supported" if all(claim.support == "full" for claim in left) else "partial",
            answer=without(text, [claim.span for claim in cut]),
            sentences=[claim.as_sentence(question) for claim in left],
        )


def _shown(answer: Answer) -> str:
    """The text with its "(unverified)" marks. Citations stay in the metadata."""
    bare = [sentence.model_copy(update={"citations": []}) for sentence in answer.sentences]
    return answer.model_copy(update={"sentences": bare}).marked()


def _this_turn(messages: Sequence[AnyMessage]) -> tuple[str, Sequence[AnyMessage]]:
    """The user's last message, and what has followed it."""
    for at in reversed(range(len(messages))):
        if messages[at].type == "human":
            return str(messages[at].text), messages[at + 1 :]
    return "", messages


def _redrafts_so_far(turn: Sequence[AnyMessage], sent: Sequence[AnyMessage]) -> int:
    """A model that is sent back may call a tool again. That call's message keeps the count."""
    earlier = [m.response_metadata.get("selfrag", {}).get("redrafts", 0) for m in turn]
    return int(max(earlier, default=0)) + sum(message.name == _REDRAFT for message in sent)


def _numbered(turn: Sequence[AnyMessage]) -> list[str]:
    """The quote behind each `[n]` that our own tool has given the model, which may repeat it."""
    results = [answer_in(message) for message in turn if isinstance(message, ToolMessage)]
    return [citation.quote for answer in results if answer for citation in answer.citations]


def _warn_of_unknown(names: list[str], request: ModelRequest[Any]) -> None:
    """This is no error, since another middleware may hide a tool from the model for a turn."""
    offered = [tool.name for tool in request.tools if isinstance(tool, BaseTool)]
    if unknown := [name for name in names if name not in offered]:
        logger.warning("the answer is unchecked: tools= has %s, the agent %s", unknown, offered)


def _evidence_in(turn: Sequence[AnyMessage], tools: list[str] | None) -> list[Any]:
    calls = {c["id"]: c["args"] for m in turn if isinstance(m, AIMessage) for c in m.tool_calls}
    results = [m for m in turn if isinstance(m, ToolMessage) and (tools is None or m.name in tools)]
    return [p for each in results for p in passages_in(each, calls.get(each.tool_call_id))]
