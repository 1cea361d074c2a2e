"""An agent's tool results as evidence."""

from collections.abc import Mapping
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from pydantic import TypeAdapter, ValidationError

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.result import Answer

# A longer argument, such as a search query, is the model's own text and could vouch for itself.
_MAX_WORDS_OF_AN_ARGUMENT = 3
_DOCUMENTS = TypeAdapter(list[Document])


def passages_in(message: ToolMessage, arguments: Mapping[str, Any] | None = None) -> list[Any]:
    """The documents that a tool returned as its artifact, or else its text.

    Short `arguments`, such as `city="Paris"`, go in the heading to say what "18 °C" is about.
    """
    if message.status == "error":  # its text may repeat whatever the model sent
        return [_passage(message, "The tool failed.")]
    if answer := answer_in(message):
        return _behind(answer, message)
    if documents := _documents_in(message.artifact):
        return documents
    short = {k: v for k, v in (arguments or {}).items() if _is_short(v)}
    about = ", ".join(f"{name}: {value}" for name, value in short.items())
    return [_passage(message, str(message.text).strip() or "The tool returned nothing.", about)]


def answer_in(message: ToolMessage) -> Answer | None:
    """The result, if the message comes from `as_tool`."""
    if not (isinstance(message.artifact, dict) and "sentences" in message.artifact):
        return None
    try:
        return Answer.model_validate(message.artifact)
    except ValidationError:
        return None


def _documents_in(artifact: Any) -> list[Document]:
    """A checkpoint gives a message's documents back as dicts."""
    try:
        return _DOCUMENTS.validate_python(artifact)
    except (ValidationError, TypeError):
        return []


def _behind(answer: Answer, message: ToolMessage) -> list[Passage]:
    """The passages that a result cites. Its own text may hold sentences that nothing backs."""
    if answer.status == "unchecked":
        return answer.passages
    cited = [
        passage
        for passage in answer.passages
        if any(c.id == passage.id and c.quote in passage.text for c in answer.citations)
    ]
    return cited or [_passage(message, "The documents gave no answer.")]


def _passage(message: ToolMessage, text: str, about: str = "") -> Passage:
    return Passage(id=message.tool_call_id, title=message.name, section=about or None, text=text)


def _is_short(value: Any) -> bool:
    return isinstance(value, str | int | float) and (
        len(str(value).split()) <= _MAX_WORDS_OF_AN_ARGUMENT
    )
