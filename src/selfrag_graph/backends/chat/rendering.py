"""Requests as chat messages. Whatever came from a user or a document goes in tags."""

import re
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from selfrag_graph.backends.chat.prompts import Prompt
from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Request
from selfrag_graph.text.sentences import Span

_HISTORY = 8
# A "<" that could open or close a tag, or begin one of a chat template's own tokens.
_OPENING = re.compile(r"<(?=[|｜]|\s*/|[^\W\d]|\s+(?:passage|question|item|sentence|response)\b)")


def compose(prompt: Prompt, data: str) -> list[BaseMessage]:
    return [SystemMessage(prompt.system), HumanMessage(f"{data}\n\n{prompt.ask}".strip())]


def joined(prompt: Prompt, addition: Prompt) -> Prompt:
    return Prompt(
        f"{prompt.version}+{addition.version}",
        f"{prompt.system}\n{addition.system}".strip(),
        f"{prompt.ask} {addition.ask}".strip(),
    )


def instructed(prompt: Prompt, request: Request) -> Prompt:
    """Add the user's instructions last, so that a provider can cache the prompt's opening."""
    if not request.instructions:
        return prompt
    return replace(prompt, system=f"{prompt.system}\n\n{request.instructions}")


def conversation(prompt: Prompt, request: Request) -> list[BaseMessage]:
    """The history and the question as the turns of a chat, for a direct reply."""
    earlier = [
        (AIMessage if message.role in ("assistant", "ai") else HumanMessage)(message.content)
        for message in request.history[-_HISTORY:]
    ]
    system, question = compose(prompt, request.question)
    return [system, *earlier, question]


def for_judge(name: str, request: Request) -> str:
    history, question = _history(request), _question(request)
    passages = [_passage(passage) for passage in request.passages]
    before = _field("before", request.so_far)
    known = _lines([request.lead.passages[0].heading, request.lead.text]) if request.lead else ""
    parts = {
        "gate": [_field("domain", request.domain), history, question],
        "gate_segment": [*passages, history, question, _field("response", request.so_far)],
        "relevance": [*passages, _field("known", known), history, question],
        "support": [*passages, question, before, _field("sentence", request.draft)],
        "utility": [history, question, _field("response", request.draft)],
    }
    return _lines(parts[name])


def for_writer(request: Request) -> str:
    parts = [
        *(_passage(passage, number) for number, passage in enumerate(request.passages, 1)),
        _field("domain", request.domain),
        _history(request),
        _question(request),
        _field("response", request.draft or request.so_far),
        _field("feedback", request.feedback),
    ]
    return _lines(parts)


def for_check(request: Request, sentences: list[Span]) -> str:
    """A follow-up's rewording stands in for the history, which may be longer than the passages."""
    reworded = request.standalone not in (None, request.question)
    parts = [
        *(_passage(passage) for passage in request.passages),
        "" if request.standalone else _history(request),
        _question(request),
        _field("meaning", request.standalone) if reworded else "",
        *(_field("sentence", span.text, number) for number, span in enumerate(sentences, 1)),
    ]
    return _lines(parts)


def shortened(request: Request, share: float) -> Request:
    """The request with that share of its passages' text, best first, and of its history.

    The question and the draft are never cut.
    """
    room = int(share * sum(len(passage.text) for passage in request.passages))
    kept = []
    for passage in request.passages:
        if room > 0:
            kept.append(passage.model_copy(update={"text": passage.text[:room]}))
        room -= len(passage.text)
    history = request.history[-_HISTORY:]
    recent = history[len(history) - int(share * len(history)) :]
    return request.model_copy(update={"passages": kept, "history": recent})


def tag(name: str, markup: str, number: int | None = None) -> str:
    numbered = "" if number is None else f' number="{number}"'
    return f"<{name}{numbered}>\n{markup}\n</{name}>"


def unescape(reply: str) -> str:
    """Undo the escaping in text that a writer copied."""
    return reply.replace("&lt;", "<")


def _field(name: str, text: str | None, number: int | None = None) -> str:
    return tag(name, _OPENING.sub("&lt;", text), number) if text else ""


def _passage(passage: Passage, number: int | None = None) -> str:
    return _field("passage", _lines([passage.label, passage.text]), number)


def _question(request: Request) -> str:
    choices = [_field("choice", choice) for choice in request.choices]
    return _lines([_field("question", request.question), *choices])


def _history(request: Request) -> str:
    recent = request.history[-_HISTORY:]
    return _field("history", _lines([f"{message.role}: {message.content}" for message in recent]))


def _lines(lines: Sequence[str]) -> str:
    return "\n".join(filter(None, lines))
