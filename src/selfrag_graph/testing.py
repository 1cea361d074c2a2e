"""A backend for your own tests: instant, repeatable, and with no model behind it."""

from collections import defaultdict
from collections.abc import Callable
from threading import Lock
from typing import Any

from selfrag_graph.backends.local.rules import roles as rules
from selfrag_graph.backends.local.rules.discourse import repeats
from selfrag_graph.backends.local.rules.parts import parts_of
from selfrag_graph.errors import InputError
from selfrag_graph.roles import Judge, JudgeName, Request, Writer, WriterName, as_judge, as_writer
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, terms

__all__ = ["FakeBackend"]


class FakeBackend:
    """A backend for tests, with no model.

    It judges by shared words, and quotes the sentence closest to the question.

    Script a role by its name, with a reply, a list of replies whose last one repeats, or a function
    of the `Request`: `FakeBackend(writer="Refunds take a year.", support=["none", "full"])`.
    A scripted role is simply obeyed. The others have the local backend's rules for sums, signposts,
    conflicts, repeats and questions with several parts.
    """

    def __init__(self, **script: Any) -> None:
        if unknown := script.keys() - _USUAL.keys():
            raise InputError(f"unknown role {min(unknown)!r}: use {', '.join(_USUAL)}")
        self.requests: dict[str, list[Request]] = defaultdict(list)
        """What each role has been asked."""
        self._script, self._counting = script, Lock()

    def judge(self, name: JudgeName) -> Judge:
        role = as_judge(name, self._role(name))
        usual = name == "support" and name not in self._script
        return rules.with_sums(role, non_factual=True) if usual else role

    def writer(self, name: WriterName) -> Writer:
        role = as_writer(name, self._role(name))
        role.split = None if "rewriter" in self._script else parts_of
        usual = name == "writer" and name not in self._script
        return rules.with_conflicts(role) if usual else role

    def _role(self, name: str) -> Callable[[Request], Any]:
        def fake(request: Request) -> Any:
            said = self._script.get(name, _USUAL[name])
            with self._counting:
                self.requests[name].append(request)
                if isinstance(said, list):
                    said = said[min(len(self.requests[name]), len(said)) - 1]
            return said(request) if callable(said) else said

        return fake


def _evidence(request: Request) -> str:
    return "\n\n".join(f"{passage.heading}\n\n{passage.text}" for passage in request.passages)


def _quote(request: Request) -> str:
    said = [
        s.text for p in request.passages for s in split_sentences(p.text) if s.kind != "heading"
    ]
    closest = max(said, key=lambda sentence: coverage(request.query, sentence), default="Hello!")
    return "" if repeats(closest, request.so_far) else " ".join(closest.split())


def _on_topic(request: Request) -> bool:
    return coverage(request.query, _evidence(request)) >= 0.5


_USUAL: dict[str, Any] = {
    "gate": lambda r: bool(terms(r.question) - terms("hello hi hey thanks thank bye")),
    "relevance": _on_topic,
    "writer": _quote,
    "support": lambda r: coverage(r.draft, _evidence(r)) == 1,
    "utility": lambda r: 5 if not r.passages or _on_topic(r) else 1,
    "rewriter": lambda r: r.question,
}
