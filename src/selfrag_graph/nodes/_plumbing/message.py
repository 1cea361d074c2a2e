"""A question that comes as `messages`, and the reply to it."""

from itertools import groupby
from typing import Any

from langchain_core.messages import AIMessage, RemoveMessage
from langchain_core.messages.block_translators import register_translator

from selfrag_graph.core.citation import Citation
from selfrag_graph.core.context import runtime
from selfrag_graph.core.result import Answer, Sentence
from selfrag_graph.core.state import Json, State, read_messages

_PROVIDER = "selfrag"
_EXTRAS = {"id", "source", "start", "end", "section", "page"}
_ROLES = {"human": "user", "ai": "assistant"}


def turns_in(messages: Any) -> list[dict[str, str]]:
    """What the user and the assistant said, without system messages and tool calls."""
    said = [m for m in read_messages(messages) if m.type == "human" or (m.type == "ai" and m.text)]
    return [{"role": _ROLES[message.type], "content": str(message.text)} for message in said]


def read_chat(state: State, filter: Json | None) -> tuple[Json, State]:
    """The input that messages stand for if they end with the user's, and the state's update."""
    chat, turns = read_messages(state["messages"]), turns_in(state["messages"])
    if not turns or turns[-1]["role"] != "user":
        return {}, {"messages": []} if _has_own_thread() else {}
    asked = [message for message in chat if message.type == "human"][-1]
    if asked.id == state.get("last_message", "") and state["question"] != asked.text:
        return {}, {"messages": []}  # left by a turn that failed

    runs = [list(run) for kind, run in groupby(chat, lambda m: m.type) if kind == "system"]
    system = [str(message.text) for run in runs[-1:] for message in run]
    given: Json = {"question": str(asked.text), "instructions": "\n\n".join(system)}
    update: State = {"replies": True, "last_message": asked.id}
    remembered = state.get("last_message", "") in [message.id for message in chat]
    if turns[:-1] and not remembered:
        given["history"] = turns[:-1]
    if not _has_own_thread():  # the caller keeps the chat, and gets only the reply
        update["messages"] = []
    elif remembered and state["memory"]["filter"] != filter:
        earlier = [m for m in chat if m is not asked and m.type != "system"]
        update["messages"] = [RemoveMessage(str(m.id)) for m in earlier] or chat
    return given, update


def _has_own_thread() -> bool:
    about = (running := runtime()) and running.execution_info
    return bool(about and about.thread_id and "|" not in about.checkpoint_ns)


def message_of(answer: Answer) -> AIMessage:
    """The answer as Markdown, whose `content_blocks` have LangChain's standard citations."""
    about = answer.model_dump(
        include={"status", "reason", "confidence", "incomplete", "unanswered", "sentences"}
    )
    metadata = {"selfrag": about, "model_provider": _PROVIDER}
    return AIMessage(answer.markdown(), response_metadata=metadata)


def _blocks(message: AIMessage) -> list[Any]:
    """Derive the blocks from the metadata, so that `content` can stay a plain string."""
    text, at = str(message.text), 0
    numbers, annotations = dict[Citation, int](), list[Json]()
    for each in message.response_metadata.get("selfrag", {}).get("sentences", []):
        sentence = Sentence.model_validate(each)
        marks = "".join(
            " " + c.linked(f"[{numbers.setdefault(c, len(numbers) + 1)}]")
            for c in sentence.citations
        )
        if not marks or (mark := text.find(marks, at)) < 0:
            continue
        # Escaping may have changed the sentence. It then begins where the last one's marks ended.
        start = max(text.find(sentence.text, at, mark), at)
        for citation in sentence.citations:
            annotations.append(
                {
                    "type": "citation",
                    "title": citation.label,
                    "cited_text": citation.quote,
                    "start_index": start,
                    "end_index": mark,
                    "extras": citation.model_dump(include=_EXTRAS),
                    **({"url": citation.link} if citation.url else {}),
                }
            )
        at = mark + len(marks)
    return [{"type": "text", "text": text, "annotations": annotations}]


register_translator(_PROVIDER, _blocks, _blocks)
