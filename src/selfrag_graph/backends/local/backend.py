"""The `critics`, `local` and `multilingual` backends."""

from collections.abc import Callable
from typing import Any, ClassVar

from langchain_core.runnables import Runnable, RunnableLambda

from selfrag_graph.backends.local import (
    choosing,
    english,
    extractive,
    gate,
    multilingual,
    relevance,
    support,
    talker,
    utility,
)
from selfrag_graph.backends.local.models import fitted
from selfrag_graph.backends.local.rewriter import keyword_rewriter
from selfrag_graph.backends.local.rules import roles as rules
from selfrag_graph.backends.local.rules.parts import parts_of
from selfrag_graph.backends.local.trained import Trained
from selfrag_graph.backends.reflection.tokens import GROUPS
from selfrag_graph.base.passage import digest
from selfrag_graph.base.sync_async import Steps, Stepwise, call
from selfrag_graph.errors import InputError
from selfrag_graph.roles import (
    Cost,
    Draft,
    Judge,
    JudgeName,
    Request,
    Role,
    Verdict,
    Writer,
    WriterName,
)
from selfrag_graph.text.markup import with_addresses
from selfrag_graph.text.words import terms

_REVISION = "0.3.0"
"""Not the package's version. Raise it when the same weights come to give other verdicts."""


class Critics:
    """The four judges."""

    _family = "local"
    _judges: ClassVar[dict[JudgeName, Callable[[Request], Verdict]]] = {
        "gate": gate.judge,
        "relevance": relevance.judge,
        "support": support.judge,
        "utility": utility.judge,
    }

    def __init__(self, folder: str | None = None) -> None:
        self._trained = Trained(folder) if folder else None

    def judge(self, name: JudgeName) -> Judge:
        def judge(request: Request) -> Verdict:
            # Support has its own test, since a copied sentence passes in any language.
            if self._family == "local" and name != "support" and not english.can_read(request):
                return english.refusal(name)
            verdict = self._judges[name](request)
            verdict = self._trained.revise(name, request, verdict) if self._trained else verdict
            return _with_its_token(name, verdict)

        judging = RunnableLambda(judge if name == "gate" else _for_a_small_model(judge), name=name)
        role = Role(_one_at_a_time(lambda _: judging, name), identity=self._identity(name))
        role.blind = name == "gate"
        if (self._family, name) == ("local", "relevance"):
            role.shortlist = relevance.shortlist
        if name != "support":
            return role
        role.quotes = True
        return rules.with_sums(role)

    def writer(self, name: WriterName) -> Writer:
        raise InputError(f"critics only judge: give the {name} another model, such as local")

    def _identity(self, name: str) -> str:
        """Name a role's weights, so that cached verdicts and certificates go when they change."""
        return f"{self._family} {_REVISION}, weights {self._weights(name)}"

    def _weights(self, name: str) -> str:
        weights = fitted("gate"), fitted("answering"), self._trained and self._trained.judges
        return digest(repr(weights))[:8]


class LocalBackend(Critics):
    """The critics, a writer that quotes the documents, and direct replies."""

    _quote = staticmethod(extractive.write)

    def writer(self, name: WriterName) -> Writer:
        if name == "rewriter":
            return keyword_rewriter(split=parts_of)
        talking: Writer = Stepwise(talker.reply, "talk")
        quoter: Writer = RunnableLambda(_for_a_small_model(self._quote), name="quote")
        chooser: Writer = RunnableLambda(_for_a_small_model(choosing.write), name="choose")
        silent: Writer = RunnableLambda(lambda _: Draft(text="", cost=Cost()), name="decline")

        def writer_for(request: Request) -> Writer:
            if not request.passages:
                return silent if request.one_sentence else talking
            if gate.wants_fiction(request.query):
                return silent
            return chooser if request.choices else quoter

        whole = _one_at_a_time(writer_for, name)
        role = Role(whole, identity=self._identity(name), drafts="best_first", split=parts_of)
        role.pools, role.chunks = relevance.wants_summary, True
        return rules.with_conflicts(role)


class MultilingualBackend(LocalBackend):
    """One cross-encoder that reads many languages grades, quotes and rates."""

    _family = "multilingual"
    _quote = staticmethod(multilingual.write)
    _judges = Critics._judges | {
        "gate": multilingual.gate,
        "relevance": multilingual.relevance,
        "utility": multilingual.utility,
    }

    def _weights(self, name: str) -> str:
        return super()._weights(name) if name == "support" else multilingual.WEIGHTS


def _with_its_token(name: JudgeName, verdict: Verdict) -> Verdict:
    """Name the paper's reflection token for the likeliest label, where no rule has left a note."""
    token = GROUPS[name].get(max(verdict.probabilities, key=verdict.p))
    if verdict.note or verdict.no_claim or not token:
        return verdict
    return verdict.model_copy(update={"note": token.value})


def _for_a_small_model(logic: Callable[[Request], Any]) -> Callable[[Request], Any]:
    """Reword a follow-up, and spell out links if one is asked for: the models see only words."""

    def prepared(request: Request) -> Any:
        question, passages = gate.without_the_order(request.query), request.passages
        if terms(question) & terms("link url address website"):
            passages = [p.model_copy(update={"text": with_addresses(p.text)}) for p in passages]
        return logic(request.model_copy(update={"question": question, "passages": passages}))

    return prepared


def _one_at_a_time(
    choose: Callable[[Request], Runnable[Request, Any]], name: str
) -> Stepwise[list[Request], list[Any]]:
    """Answer a batch in order: each request uses all the cores, and a cancel stops between two."""

    def whole(requests: list[Request]) -> Steps[list[Any]]:
        replies = []
        for request in requests:
            replies.append((yield from call(choose(request), request)))
        return replies

    return Stepwise(whole, name)
