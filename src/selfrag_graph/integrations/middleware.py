"""Check what an agent tells its user against what its tools returned."""

import logging
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, cast

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, ModelCallResult
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command
from pydantic import TypeAdapter
from pydantic_core import to_json

from selfrag_graph.backends.resolve import RoleLike
from selfrag_graph.base.sync_async import Steps, Stepwise, call
from selfrag_graph.core.citation import Citation
from selfrag_graph.core.claims import Claim
from selfrag_graph.core.fields import as_text, by_field, checked_fields, sifted
from selfrag_graph.core.policy import Policy
from selfrag_graph.core.result import Answer, Status
from selfrag_graph.errors import InputError, validating
from selfrag_graph.graphs.checking import Checker
from selfrag_graph.integrations.numbering import sources_in
from selfrag_graph.text.language import ONLY_ENGLISH
from selfrag_graph.text.markers import take_markers
from selfrag_graph.text.sentences import without
from selfrag_graph.text.words import coverage

logger = logging.getLogger(__name__)

_FEEDBACK = """\
The tool results don't back these sentences of your answer:
{failed}
Write the whole answer again, for the user, without mentioning this note. Correct those sentences \
from the tool results, or leave them out. If the results don't hold the answer, say so."""
_ENDLESS = "the response was withheld, and this agent can't end without one: give it a tool"
_ABSTENTION = "I could not find a reliable answer to that."  # the tools needn't be documents

Model = Runnable[ModelRequest[Any], ModelResponse[Any]]


class GroundingMiddleware(AgentMiddleware[Any, Any, Any]):
    """Check each sentence of an agent's final answer against that turn's tool results.

    Add it to `create_agent`'s `middleware`. The answer's `response_metadata["selfrag"]` then has
    its `status`, and its `sentences` with their support and citations. An answer that was rejected
    is never streamed or stored. A structured response is checked field by field.

    Words beside a tool call are kept for the model alone, under `written` in that metadata. An
    agent with no tools and an `after_model` hook can't end without a structured response, so there
    a withheld one is an `InputError`.

    Args:
        judge: The support judge, as for `check`.
        on_unsupported: What happens to an answer with a sentence that isn't backed. `redraft`
            sends the model back and abstains if that doesn't help, `remove` cuts the sentence,
            `flag` marks it "(unverified)", and `abstain` withholds the answer.
        policy: For `min_support`, `max_redrafts` and the `abstention`'s text.
        tools: The names of the tools whose results are evidence. By default, all are.
    """

    def __init__(
        self,
        judge: RoleLike = "critics",
        on_unsupported: Literal["redraft", "remove", "flag", "abstain"] | None = None,
        *,
        policy: Policy | None = None,
        tools: list[str] | None = None,
    ) -> None:
        if judge in ("redraft", "remove", "flag", "abstain"):
            raise InputError(f"the first argument is the judge: write on_unsupported={judge!r}")
        chosen = {"on_unsupported": on_unsupported} if on_unsupported else {}
        self._policy = Policy(abstention=_ABSTENTION).overridden_by(policy).replace(**chosen)
        with validating("names of tools"):
            self._tools = None if tools is None else TypeAdapter(list[str]).validate_python(tools)
        if self._tools == []:
            raise InputError("tools=[] would check nothing: name a tool, or leave it out")
        self._checker = Checker(judge, self._policy)
        self._guard: Stepwise[Any, ModelCallResult] = Stepwise(
            self._guarded, "grounding", traced=False
        )

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelCallResult:
        return self._guard.invoke((request, _unstreamed(handler)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelCallResult:
        return await self._guard.ainvoke((request, _unstreamed(handler)))

    def _guarded(self, given: tuple[ModelRequest[Any], Model]) -> Steps[ModelCallResult]:
        """Call the model, and send it back until its answer passes or its chances are spent."""
        request, model = given
        _require_known(self._tools or [], request)
        question, turn = _this_turn(request.state["messages"])
        withheld = turn and _about(turn[-1]).get("status") == "abstained"
        if withheld and request.response_format and not request.tools:
            raise InputError(_ENDLESS)  # an `after_model` hook has cleared our `jump_to`
        results = [m for m in turn if m.type == "tool" and m.name not in _response_tools(request)]
        results = [m for m in results if not self._tools or m.name in self._tools]
        evidence = [m for m in turn if m.type == "ai" or m in results]
        # A model that is sent back may call a tool again. That call's message keeps the count.
        redrafts = max((_about(message).get("redrafts", 0) for message in turn), default=0)
        messages = [*map(_as_written, request.messages)]
        while True:
            response = yield from call(model, request.override(messages=messages))
            message, value = response.result[0], response.structured_response
            if cast(AIMessage, message).tool_calls and value is None:
                if message.text:  # words beside a call are unchecked, so only the model sees them
                    return _marked(response, "", redrafts=redrafts, written=message.content)
                return _marked(response, None, redrafts=redrafts) if redrafts else response
            said = message.text if value is None else as_text(value)
            if not (results and said.strip()):
                return _marked(
                    response, None, status="unchecked", reason=None, sentences=[], redrafts=redrafts
                )

            asked = self._checker.asking_for(value, question)
            text, claims = yield from self._claims(said, evidence, asked)
            if value is not None:
                claims = [claim for field in by_field(text, claims) for claim in field]
                message = AIMessage(_json(value))
            failed = [claim.span.text for claim in claims if claim.support != "full"]
            for sentence in failed:
                logger.info("the tool results don't back %r", sentence)
            may_redraft = redrafts < self._policy.max_redrafts and not _unread(claims)
            if not (failed and self._policy.on_unsupported == "redraft" and may_redraft):
                answer = self._mended(text, claims, question)
                about = answer.model_dump(include={"status", "reason", "sentences"})
                if value is not None:
                    response, about["sentences"] = self._sifted(response, answer, text, claims)
                shown = _shown(answer) if failed and value is None else None
                response = _marked(response, shown, **about, redrafts=redrafts)
                if value is None or response.structured_response is not None:
                    return response
                # An agent without tools would ask again until it had a structured response.
                return ExtendedModelResponse(response, Command(update={"jump_to": "end"}))
            feedback = _FEEDBACK.format(failed="\n".join(f"- {each}" for each in failed))
            messages = [*messages, cast(AIMessage, message), HumanMessage(feedback)]
            redrafts += 1

    def _claims(
        self, text: str, evidence: Sequence[BaseMessage], question: str
    ) -> Steps[tuple[str, list[Claim]]]:
        """Check the text. A `[2]` is set aside only if `as_tool` gave it, and must then be apt."""
        sources = sources_in(evidence)
        numbers = range(1, max(sources, default=0) + 1)
        quotes = [sources[number].quote if number in sources else "" for number in numbers]
        unmarked, cites = take_markers(text, quotes, keep_unknown=True)
        text = unmarked or text  # a `[1]` that stands alone is the answer
        claims = yield from call(self._checker, (text, evidence, question))
        return text, [
            claim
            if all(_backs(sources.get(at + 1), claim) for at in cites.get(claim.span.text, []))
            else replace(claim, support="none", backers=[])
            for claim in claims
        ]

    def _sifted(
        self, response: ModelResponse[Any], answer: Answer, text: str, claims: list[Claim]
    ) -> tuple[ModelResponse[Any], list[dict[str, Any]]]:
        """Mend a structured response, and list its fields. No message keeps what is taken out."""
        if answer.status == "abstained":
            return _rewritten(response, answer.answer, None), []
        value, (message, *rest) = response.structured_response, response.result
        fields = checked_fields(value, text, claims)
        if self._policy.on_unsupported == "remove" and any(c.support != "full" for c in claims):
            value, fields = sifted(value, fields)
            response = _rewritten(response, _json(value), value)
        elif rest and message.text:  # unchecked words beside the call that gave the response
            response = replace(response, result=[message.model_copy(update={"content": ""}), *rest])
        return response, [field.model_dump() for field in fields.values()]

    def _mended(self, text: str, claims: list[Claim], question: str) -> Answer:
        """Apply `on_unsupported`, once the model has had its chances."""
        mode = self._policy.on_unsupported
        failed = any(claim.support != "full" for claim in claims)
        backed = any(claim.support == "full" and not claim.idle for claim in claims)
        if failed and not (mode == "flag" or (mode == "remove" and backed)):
            return Answer(
                question=question,
                status="abstained",
                answer=self._policy.abstention,
                reason="language" if _unread(claims) else "unsupported",
            )
        cut = [claim for claim in claims if mode == "remove" and claim.removable]
        left = [claim for claim in claims if claim not in cut]
        passed: Status = "supported" if backed else "direct"  # an apology alone claims nothing
        return Answer(
            question=question,
            status=passed if all(claim.support == "full" for claim in left) else "partial",
            answer=without(text, [claim.span for claim in cut]),
            sentences=[claim.as_sentence(question) for claim in left],
        )


def _unstreamed(handler: Callable[[ModelRequest[Any]], Any]) -> Model:
    """Keep the model's tokens out of `stream_mode="messages"`, which gets the checked message."""
    return RunnableLambda(handler, name="draft").with_config(tags=[TAG_NOSTREAM])


def _marked(response: ModelResponse[Any], text: str | None, **about: Any) -> ModelResponse[Any]:
    """Add our metadata to the model's message, and replace its text if one is given."""
    message, *rest = response.result
    metadata = {**message.response_metadata, "selfrag": about}
    changed = {} if text is None else {"content": text}
    marked = message.model_copy(update={"response_metadata": metadata, **changed})
    return replace(response, result=[marked, *rest])


def _rewritten(response: ModelResponse[Any], text: str, value: Any) -> ModelResponse[Any]:
    old = cast(AIMessage, response.result[0])
    message = AIMessage(text, id=old.id, name=old.name, usage_metadata=old.usage_metadata)
    return replace(response, result=[message], structured_response=value)


def _json(value: Any) -> str:
    return to_json(value, fallback=str).decode()


def _about(message: AnyMessage) -> dict[str, Any]:
    return dict(message.response_metadata.get("selfrag", {}))


def _as_written(message: AnyMessage) -> AnyMessage:
    written = _about(message).get("written")
    return message.model_copy(update={"content": written}) if written else message


def _backs(source: Citation | None, claim: Claim) -> bool:
    """Whether the judge rested the claim on this source, or the source's quote says as much."""
    if source is None:
        return False
    cited = any(p.id == source.id and source.quote in p.text for p in claim.backers)
    return cited or coverage(claim.span.text, source.quote) > 0.5


def _unread(claims: list[Claim]) -> bool:
    return any(claim.verdict.note == ONLY_ENGLISH for claim in claims)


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


def _response_tools(request: ModelRequest[Any]) -> list[str]:
    """The tools that take a structured response. Their messages only repeat what the model sent."""
    wanted = request.response_format
    return [spec.name for spec in ToolStrategy(wanted.schema).schema_specs] if wanted else []


def _require_known(names: list[str], request: ModelRequest[Any]) -> None:
    offered = [tool.name for tool in request.tools if isinstance(tool, BaseTool)]
    used = [m.name for m in request.messages if isinstance(m, ToolMessage) and m.status != "error"]
    if unknown := [name for name in names if name not in [*offered, *used]]:
        raise InputError(
            f"tools= names {unknown}, but the agent has {offered}. If another middleware hides "
            "tools, list GroundingMiddleware before it"
        )
