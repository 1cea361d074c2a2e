"""A graph as a LangChain tool."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool
from langgraph.prebuilt import ToolRuntime
from pydantic import BaseModel, Field

from selfrag_graph.core.context import Context, call_context
from selfrag_graph.core.policy import combined
from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.display.control_codes import one_line
from selfrag_graph.errors import InputError
from selfrag_graph.integrations.numbering import FIRST, take_numbers

DESCRIPTION = (
    "Answers a question from the documents, with each sentence checked and cited, or says that "
    "they hold no reliable answer. Ask one question that makes sense on its own."
)

_CAVEATS = {
    "direct": "No documents were consulted, and nothing was checked.",
    "unchecked": "Nothing was checked against the documents.",
    "partial": "The documents don't back the sentences marked (unverified).",
}
_NONE: Any = None


class _Arguments(BaseModel):
    question: str = Field(description="A whole question that needs no earlier message.")


def as_tool(
    graph: Runnable[Any, Any],
    name: str = "ask_documents",
    description: str = DESCRIPTION,
    *,
    context: Json | None = None,
) -> BaseTool:
    """Make a LangChain tool that answers from the graph.

    The model reads the cited answer, and the artifact is the whole result.

    The model gives only the question. The filter and the policy come from `context`, and from the
    context of the agent that calls the tool. If both have a filter, both hold. If both have a
    policy, the tool's changes only the fields that it names.
    """
    if unknown := (context or {}).keys() - Context.__annotations__.keys():
        raise InputError(
            f"a context has no {min(unknown)!r}: use {', '.join(Context.__annotations__)}"
        )

    def options() -> Json:
        agents: Json = {**call_context()}
        own = context or {}
        filters = [each["filter"] for each in (agents, own) if each.get("filter")]
        both = {"filter": {"$and": filters} if filters[1:] else filters[0]} if filters else {}
        policy = combined(agents.get("policy"), own.get("policy"))
        return {"context": agents | own | both | {"policy": policy}}

    # An agent passes its `runtime`, which it finds by this annotation. Other callers give none.
    def ask(
        question: str, config: RunnableConfig, runtime: ToolRuntime = _NONE
    ) -> tuple[str, Json]:
        result = graph.invoke({"question": question}, config, **options())
        return _content_and_artifact(result, runtime)

    async def aask(
        question: str, config: RunnableConfig, runtime: ToolRuntime = _NONE
    ) -> tuple[str, Json]:
        result = await graph.ainvoke({"question": question}, config, **options())
        return _content_and_artifact(result, runtime)

    return StructuredTool.from_function(
        ask,
        aask,
        name=name,
        description=description,
        args_schema=_Arguments,
        response_format="content_and_artifact",
    )


def for_a_model(answer: Answer, first: int = 1) -> str:
    """Write the answer as an agent's model reads it: with `[1]` markers, caveats and sources."""
    if answer.reason == "ambiguous":
        return f"NO ANSWER (ambiguous). Ask the user, or ask again more exactly: {answer.answer}"
    if answer.status == "abstained":
        closest = "".join(f"\n- {one_line(passage.label)}" for passage in answer.closest)
        return (
            f"NO ANSWER ({answer.reason}). {answer.answer} "
            "Tell the user so, and don't answer from your own knowledge."
            + (closest and f"\n\nThe closest sections:{closest}")
        )
    sources = [
        f"[{number}] {one_line(c.whereabouts)}" for number, c in enumerate(answer.citations, first)
    ]
    parts = [answer.marked(first=first), _CAVEATS.get(answer.status), "\n".join(sources)]
    return "\n\n".join(filter(None, parts))


def _content_and_artifact(result: Json, runtime: ToolRuntime | None) -> tuple[str, Json]:
    if "__interrupt__" in result:
        raise InputError(
            "the answer awaits review: call the tool from an agent with a checkpointer"
        )
    answer = Answer.model_validate(result)
    first = (
        take_numbers(runtime.state, runtime.tool_call_id, len(answer.citations)) if runtime else 1
    )
    return for_a_model(answer, first), result | {FIRST: first} if first > 1 else result
