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
_DATE_KEYS = ("date", "effective", "effective_date", "published", "updated", "last_updated")
_A_DATE = re.compile(
    r"(?<!\d)(?:19|20)\d\d(?!\d)|\d[/.]\d\d?[/.]\d\d\b|\b(?i:today|tomorrow|yesterday)\b"
    r"|\b(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\w*\.? \d|\d(?:\w\w of|\w\w)? "
    r"(?:Jan|Feb|Mar|Apr|May|Ju[nl]|Aug|Sep|Oct|Nov|Dec)"
)
# A claim that any passage could refute, whether it is cited or not.
_SWEEPING = re.compile(
    r"\b(?:all|every|how many|latest|newest|oldest|earliest|current|most recent|next|last)\b",
    re.IGNORECASE,
)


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


def as_judged(name: str, request: Request) -> Request:
    """Leave out what can't bear on a verdict. So most verdicts stay cached from day to day."""
    said = f"{request.query} {request.draft}"
    others = request.others if name == "support" else []
    if not _SWEEPING.search(said):  # in any language, a helpful passage may be the newer one
        helpful = [each for each in others if each.grade in ("relevant", "partial")]
        others = [*filter(_is_dated, helpful)] if any(map(_is_dated, request.passages)) else []
    seen = [*request.passages, *others] if name == "support" else []
    dated = name in ("support", "utility") and (_A_DATE.search(said) or any(map(_is_dated, seen)))
    return request.model_copy(update={"others": others, "today": request.today if dated else None})


def for_judge(name: str, request: Request) -> str:
    request = as_judged(name, request)
    history, question, today = _history(request), _question(request), _today(request)
    passages = [_passage(passage) for passage in request.passages]
    before = _field("before", request.so_far)
    known = _lines([request.lead.passages[0].heading, request.lead.text]) if request.lead else ""
    parts = {
        "gate": [_field("domain", request.domain), history, question],
        "gate_segment": [*passages, history, question, _field("response", request.so_far)],
        "relevance": [*passages, _field("known", known), history, question],
        "support": [
            *passages,
            *_others(request),
            today,
            question,
            before,
            _field("sentence", request.draft),
        ],
        "utility": [today, history, question, _field("response", request.draft)],
    }
    return _lines(parts[name])


def for_writer(request: Request) -> str:
    parts = [
        *(_passage(passage, number) for number, passage in enumerate(request.passages, 1)),
        _field("domain", request.domain),
        _today(request),
        _history(request),
        _question(request),
        _field("response", request.draft or request.so_far),
        _field("feedback", request.feedback),
    ]
    return _lines(parts)


def for_check(request: Request, sentences: list[Span]) -> str:
    """A follow-up's rewording stands in for the history, which may be longer than the passages."""
    request = as_judged("support", request)
    reworded = request.standalone not in (None, request.question)
    parts = [
        *(_passage(passage) for passage in request.passages),
        *_others(request),
        _today(request),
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
    history, others = request.history[-_HISTORY:], request.others if share == 1 else []
    recent = history[len(history) - int(share * len(history)) :]
    return request.model_copy(update={"passages": kept, "history": recent, "others": others})


def tag(name: str, markup: str, number: int | None = None) -> str:
    numbered = "" if number is None else f' number="{number}"'
    return f"<{name}{numbered}>\n{markup}\n</{name}>"


def unescape(reply: str) -> str:
    """Undo the escaping in text that a writer copied."""
    return reply.replace("&lt;", "<")


def _field(name: str, text: str | None, number: int | None = None) -> str:
    return tag(name, _OPENING.sub("&lt;", text), number) if text else ""


def _passage(passage: Passage, number: int | None = None) -> str:
    return _field("passage", _lines([_about(passage), passage.text]), number)


def _others(request: Request) -> list[str]:
    return [_field("uncited_passage", _lines([_about(p), p.text])) for p in request.others]


def _about(passage: Passage) -> str:
    """Its label, and what a model can't see in its text."""
    notes = [f"{key} {passage.metadata[key]}" for key in _DATE_KEYS if passage.metadata.get(key)]
    if passage.of_rows:
        notes.append("only {} of the table's {} rows".format(*passage.of_rows))
    elif passage.continues:
        notes.append("only part of its section")
    if passage.copies:
        names = ", ".join(each.name for each in [passage, *passage.copies])
        notes.append(f"this same text is in each of: {names}")
    return " ".join([passage.label, *(f"({note})" for note in notes)]).strip()


def _is_dated(passage: Passage) -> bool:
    return bool(_A_DATE.search(f"{_about(passage)} {passage.text}"))


def _today(request: Request) -> str:
    return f"<today>{request.today}</today>" if request.today else ""


def _question(request: Request) -> str:
    choices = [_field("choice", choice) for choice in request.choices]
    return _lines([_field("question", request.question), *choices])


def _history(request: Request) -> str:
    recent = request.history[-_HISTORY:]
    return _field("history", _lines([f"{message.role}: {message.content}" for message in recent]))


def _lines(lines: Sequence[str]) -> str:
    return "\n".join(filter(None, lines))
