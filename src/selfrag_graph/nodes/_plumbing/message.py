"""The reply to `messages`: Markdown, whose `content_blocks` have LangChain's standard citations."""

from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.messages.block_translators import register_translator

from selfrag_graph.core.citation import Citation
from selfrag_graph.core.result import Answer, Sentence
from selfrag_graph.core.state import Json

_PROVIDER = "selfrag"
_EXTRAS = {"id", "source", "start", "end", "section", "page"}


def message_of(answer: Answer) -> AIMessage:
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
