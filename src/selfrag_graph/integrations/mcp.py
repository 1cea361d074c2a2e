"""A graph and its corpus as an MCP server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from langchain_core.runnables import Runnable
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import Field

from selfrag_graph.backends.resolve import RoleLike
from selfrag_graph.base.filters import Filter, restricts
from selfrag_graph.core.result import Answer
from selfrag_graph.corpus import Corpus
from selfrag_graph.errors import InputError, ModelError, StoreError
from selfrag_graph.graphs.checking import check as check_text
from selfrag_graph.graphs.compiled import policy_of
from selfrag_graph.integrations.tool import DESCRIPTION, for_a_model

_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)


def serving(
    graph: Runnable[Any, Any], corpus: Corpus, judge: RoleLike, context: dict[str, Any]
) -> MCPServer[Any]:
    """The filter is the host's, from `context`. No tool has an argument that could widen it."""
    server: MCPServer[Any] = MCPServer("selfrag", log_level="WARNING")
    filter: Filter | None = context["filter"]
    policy = policy_of(graph, context.get("policy"))
    if policy.require_filter and not restricts(filter):
        raise InputError("the policy requires a filter that excludes something: give --filter")
    options: dict[str, Any] = {"context": context}

    @server.tool(description=DESCRIPTION, annotations=_READS)
    async def ask(question: str) -> CallToolResult:
        with _explained():
            answer = Answer.model_validate(await graph.ainvoke({"question": question}, **options))
        return CallToolResult(
            content=[TextContent(text=for_a_model(answer))],
            structured_content=answer.model_dump(mode="json", exclude={"trace", "passages"}),
        )

    @server.tool(annotations=_READS)
    def search(query: str, k: Annotated[int, Field(ge=1, le=50)] = 5) -> list[dict[str, Any]]:
        """The passages of the documents that best match a query. Nothing is checked."""
        with _explained():
            hits = corpus.search(query, k=k, filter=filter)
        return [
            {"id": hit.id, "source": hit.metadata.get("source"), "text": hit.page_content}
            for hit in hits
        ]

    @server.tool(annotations=_READS)
    def check(answer: str, passages: list[str] | None = None) -> list[dict[str, Any]]:
        """Whether the passages back each sentence of a text: full, partial or none.

        Without passages, the text is checked against the documents that best match it.
        """
        with _explained():
            evidence: Any = corpus.search(answer, filter=filter) if passages is None else passages
            sentences = check_text(answer, evidence, judge=judge, policy=policy)
        return [sentence.model_dump() for sentence in sentences]

    return server


@contextmanager
def _explained() -> Iterator[None]:
    """The SDK tells the model the cause only of a `ToolError`."""
    try:
        yield
    except (InputError, ModelError, StoreError) as error:
        raise ToolError(str(error)) from error
