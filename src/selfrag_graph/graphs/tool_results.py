"""An agent's tool results as evidence: each call, with what it returned."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, ToolMessage
from pydantic import TypeAdapter, ValidationError

from selfrag_graph.base.passage import Passage
from selfrag_graph.core.result import Answer
from selfrag_graph.text.records import by_record
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, terms

_DOCUMENTS = TypeAdapter(list[Document])
_BYTES = re.compile(r'(?<=[",])[A-Za-z0-9+/=]{500,}(?=")')  # a picture or a file, in base64
_MAX_CHARS_OF_AN_ARGUMENT = 500
_WORDS_OF_A_STATEMENT = 3


def with_tool_results(evidence: Sequence[Any], answer: str) -> list[Any]:
    """Turn the tool messages among an answer's evidence into passages.

    An `AIMessage` is no evidence itself. It says what each tool was called with. Some models give
    every call the same id, so a result belongs to the last such call before it.
    """
    calls = {c["id"]: c["args"] for m in evidence if isinstance(m, AIMessage) for c in m.tool_calls}
    passages = []
    for each in evidence:
        if isinstance(each, AIMessage):
            calls |= {call["id"]: call["args"] for call in each.tool_calls}
        elif isinstance(each, ToolMessage):
            passages += _passages_in(each, calls.get(each.tool_call_id, {}), answer)
        else:
            passages.append(each)
    return passages


def answer_in(message: ToolMessage) -> Answer | None:
    """The result, if the message comes from `as_tool`."""
    if not (isinstance(message.artifact, dict) and "sentences" in message.artifact):
        return None
    try:
        return Answer.model_validate(message.artifact)
    except ValidationError:
        return None


def _passages_in(message: ToolMessage, arguments: Mapping[str, Any], answer: str) -> list[Any]:
    """The documents that a tool returned, or else its text under its name and arguments."""
    claims = [span.text for span in split_sentences(answer)]
    sent = [*_strings_in(arguments)]
    if message.status == "error":
        # An error often repeats its input. Where that is unknown, it may be the answer itself.
        error = _without_echoes(_text_of(message), sent or claims, claims)
        text = f"The tool failed.\n\n{error}".strip()
    elif result := answer_in(message):
        if cited := _behind(result):
            return cited
        text = "The documents gave no answer."
    elif documents := _documents_in(message.artifact):
        return documents
    else:
        text = _without_echoes(_text_of(message), sent, claims)
    return [
        Passage(
            id=message.tool_call_id,
            title=message.name,
            section=_called_with(arguments),
            text=text or "The tool returned nothing.",
            metadata={"tool_arguments": arguments, "tool_failed": message.status == "error"},
        )
    ]


def _text_of(message: ToolMessage) -> str:
    """A paragraph for each record or block. `message.text` runs blocks together, and drops some."""
    paragraphs = []
    for block in [message.content] if isinstance(message.content, str) else message.content:
        if isinstance(block, dict) and block.get("type") == "text" and "text" in block:
            block = str(block["text"])
        elif isinstance(block, dict):
            block = json.dumps(block, default=str)
        paragraphs.append(_BYTES.sub("…", by_record(block)))
    return "\n\n".join(filter(None, paragraphs))


def _behind(answer: Answer) -> list[Passage]:
    """The passages that a result cites. Its own text may hold sentences that nothing backs."""
    if answer.status == "unchecked":
        return answer.passages
    return [
        passage
        for passage in answer.passages
        if any(c.id == passage.id and c.quote in passage.text for c in answer.citations)
    ]


def _documents_in(artifact: Any) -> list[Document]:
    """A checkpoint gives a message's documents back as dicts."""
    try:
        return _DOCUMENTS.validate_python(artifact)
    except (ValidationError, TypeError):
        return []


def _called_with(arguments: Mapping[str, Any]) -> str | None:
    shown = []
    for name, value in arguments.items():
        written = json.dumps(value, ensure_ascii=False, default=str)
        cut = "…" * (len(written) > _MAX_CHARS_OF_AN_ARGUMENT)
        shown.append(f"{name}={written[:_MAX_CHARS_OF_AN_ARGUMENT]}{cut}")
    return f"called with {', '.join(shown)}" if shown else None


def _without_echoes(result: str, sent: list[str], claims: list[str]) -> str:
    """Blank out what the model sent and the tool only repeated, if a claim would rest on it.

    A to-do list that returns "Refunds are instant" backs nothing. A search for "express shipping
    costs" that finds "express shipping costs $25" does, since the claim also needs the "$25".
    """
    echoes = {
        # The tool may have escaped or changed the spacing and the quotation marks.
        text: re.compile(r"(?:\\n|\W)+".join(words), re.IGNORECASE)
        for text in sent
        if len(words := re.findall(r"\w+", text)) >= _WORDS_OF_A_STATEMENT
    }
    own = result
    for echo in echoes.values():
        own = echo.sub(" ", own)
    for text, echo in echoes.items():
        news = terms(own) - terms(text)
        if any(coverage(claim, text) > 0.5 and not terms(claim) & news for claim in claims):
            result = echo.sub("…", result)
    return result


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _strings_in(each)
