"""The judges and the writer. Each lays out the response up to its own token, and reads on from it.

    prompt [Retrieval]<paragraph>…</paragraph> [Relevant] draft [Fully supported] [Utility:5]

They all lay it out alike, so each finds what the one before it read in the engine's cache.
"""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple, TypeVar

from selfrag_graph.backends.estimates import normalised
from selfrag_graph.backends.reflection.codec import Codec, Ids
from selfrag_graph.backends.reflection.engine import Completion, Engine, Reading
from selfrag_graph.backends.reflection.tokens import GROUPS, Token, prompt, text_of
from selfrag_graph.errors import TooLongError
from selfrag_graph.roles import Cost, Draft, Request, Segment, Verdict

__all__ = ["ReflectionRoles"]

_Reply = TypeVar("_Reply", Draft, Verdict)

_LAYOUT = "reflection-1"
_MAX_DRAFT = 256
_MIN_PASSAGE = 16
_TOKENS_AROUND = 8
_LITTLE_MASS = 0.01


class _Laid(NamedTuple):
    ids: Ids
    """Empty when the request can't be made to fit."""
    note: str | None = None


class ReflectionRoles:
    def __init__(self, name: str, codec: Codec, engine: Engine) -> None:
        self._name, self._codec, self._engine = name, codec, engine
        self._limit = min(_MAX_DRAFT, engine.context // 4)

    def gate(self, requests: list[Request]) -> list[Verdict]:
        laid = [self._response(r) if r.earlier else _Laid(self._prompt(r)) for r in requests]
        group = dict(GROUPS["gate"])
        if not any(request.earlier for request in requests):
            del group["continue"]  # at the start of a response there is no evidence to go on with
        return self._judge(group, laid)

    def relevance(self, requests: list[Request]) -> list[Verdict]:
        return self._judge(GROUPS["relevance"], [self._evidence(request) for request in requests])

    def support(self, requests: list[Request]) -> list[Verdict]:
        return self._judge(GROUPS["support"], [self._drafted(request) for request in requests])

    def utility(self, requests: list[Request]) -> list[Verdict]:
        """Utility follows the support token, so the model's own choice of that is put in."""
        laid = [self._drafted(request) for request in requests]
        cited = [i for i, request in enumerate(requests) if request.passages and laid[i].ids]
        spent = [0] * len(requests)
        for i, said in zip(
            cited, self._judge(GROUPS["support"], [laid[i] for i in cited]), strict=True
        ):
            token = GROUPS["support"][max(GROUPS["support"], key=said.p)]
            laid[i] = laid[i]._replace(ids=laid[i].ids + self._codec.tokens(token))
            spent[i] = said.cost.input_tokens
        verdicts = self._judge(GROUPS["utility"], laid)
        return [_costing(v, Cost(input_tokens=n)) for v, n in zip(verdicts, spent, strict=True)]

    def write(self, requests: list[Request]) -> list[Draft]:
        # It goes on from segment to segment until it rates itself or wants another passage.
        onward = [Token.CONTINUE, Token.NO_RETRIEVAL] * (not any(r.one_sentence for r in requests))
        inner = [*GROUPS["support"].values(), *onward]
        stop = (self._codec.end, *self._codec.tokens(*(t for t in Token if t not in inner)))
        openings = [self._opening(request) for request in requests]
        prompts = [laid.ids for laid, _, _ in openings if laid.ids]
        written = iter(self._engine.complete(prompts, stop, self._limit) if prompts else [])
        return [
            _costing(self._draft(next(written), note, used), cost)
            if ids
            else Draft(text="", model=self._name, note=note, cost=cost)
            for (ids, note), used, cost in openings
        ]

    def _opening(self, request: Request) -> tuple[_Laid, list[int] | None, Cost]:
        """Up to the start of the draft, with the passage used and the cost of choosing it.

        The format holds one passage: the most relevant. Only the baseline has them all.
        """
        if request.feedback:
            return _Laid((), "the format has no place for feedback"), None, Cost()
        rejected = any(passage.grade == "irrelevant" for passage in request.passages)
        if not (request.may_decline and (len(request.passages) > 1 or rejected)):
            return self._response(request, ()), None, Cost()
        singles = [request.model_copy(update={"passages": [p]}) for p in request.passages]
        verdicts = self.relevance(singles)
        best = max(range(len(singles)), key=lambda i: verdicts[i].p("relevant"))
        cost = Cost(input_tokens=sum(verdict.cost.input_tokens for verdict in verdicts))
        # Made to write [Relevant] where it wouldn't, the model goes on to pass whatever it drafts.
        if rejected and verdicts[best].p("relevant") < 0.5:
            return _Laid((), "the model too finds the passages irrelevant"), None, cost
        return self._response(singles[best], ()), [best], cost

    def _draft(self, completion: Completion, note: str | None, used: list[int] | None) -> Draft:
        wanting = completion.stop in self._codec.tokens(Token.RETRIEVAL, Token.OPEN)
        more = "stopped where the model asked for another passage" if wanting else None
        text = self._codec.text(completion.ids)
        return Draft(
            text=text,
            used=used,
            logprob=fmean(completion.logprobs) if completion.logprobs else None,
            finished=completion.stop is not None,
            final=completion.stop not in self._codec.tokens(*GROUPS["gate"].values(), Token.OPEN),
            model=self._name,
            prompt=_LAYOUT,
            note="; ".join(filter(None, [note, more, None if text else "it wrote no text"]))
            or None,
            cost=Cost(
                calls=1, input_tokens=completion.processed, output_tokens=len(completion.ids)
            ),
        )

    def _prompt(self, request: Request) -> Ids:
        choices = "; ".join(request.choices) and f"Answer with one of: {'; '.join(request.choices)}"
        asked = "\n\n".join(filter(None, [request.query, choices, request.instructions]))
        ids = self._codec.prompt(prompt(asked))
        if len(ids) + self._limit + _TOKENS_AROUND + _MIN_PASSAGE > self._engine.context:
            raise TooLongError(
                f"the question doesn't fit the context of {self._name} "
                f"({self._engine.context} tokens): shorten it"
            )
        return ids

    def _evidence(self, request: Request, draft: int = 0, before: Ids = ()) -> _Laid:
        """Up to the end of the passage, which is cut to leave room for a draft."""
        ids, codec = self._prompt(request) + before, self._codec
        room = self._engine.context - len(ids) - _TOKENS_AROUND - max(self._limit, draft)
        if room < _MIN_PASSAGE:
            return _Laid((), "the draft is too long for the context")
        if not request.passages:
            return _Laid(ids)
        text = codec.passage(text_of(request.passages))
        ids += codec.tokens(Token.RETRIEVAL, Token.OPEN) + text[:room] + codec.tokens(Token.CLOSE)
        cut = f"passage cut to {room} of its {len(text)} tokens to fit the context"
        return _Laid(ids, cut if len(text) > room else None)

    def _drafted(self, request: Request) -> _Laid:
        """Up to the end of the draft. The graph has admitted the passage."""
        return self._response(request, self._codec.segment(request.draft or ""))

    def _response(self, request: Request, draft: Ids | None = None) -> _Laid:
        """The earlier sentences, then the token that opens the next one and its draft, if given.

        The latest sentences follow the passage if they rest on it. The others come before it,
        without their own passages, so that a long answer needs no more context than a short one.
        """
        codec, keys = self._codec, {passage.key for passage in request.passages}
        others, own = [*request.earlier], list[Segment]()
        while others and keys & {passage.key for passage in others[-1].passages}:
            own.insert(0, others.pop())
        before = " ".join(segment.text for segment in others)
        after: Ids = ()
        lead = Token.RELEVANT if request.passages else Token.NO_RETRIEVAL
        for segment in own:
            verdict = GROUPS["support"][segment.support or "full"]
            after += codec.tokens(lead) + codec.segment(segment.text) + codec.tokens(verdict)
            lead = Token.CONTINUE
        if draft is not None:
            after += codec.tokens(lead) + draft
        ids, note = self._evidence(request, len(after), codec.segment(before) if before else ())
        return _Laid(ids and ids + after, note)

    def _judge(self, group: Mapping[str, Token], laid: list[_Laid]) -> list[Verdict]:
        readings = iter(self._engine.read([ids for ids, _ in laid if ids]))
        return [
            self._verdict(group, next(readings), note)
            if ids
            else Verdict(source="unreadable", model=self._name, note=note, cost=Cost())
            for ids, note in laid
        ]

    def _verdict(self, group: Mapping[str, Token], reading: Reading, cut: str | None) -> Verdict:
        reported = {id: math.exp(logprob) for id, logprob in reading.logprobs.items()}
        found = {label: reported.get(self._codec.ids[token], 0.0) for label, token in group.items()}
        mass = sum(found.values())
        doubt = "the model expected none of these tokens here" if not mass >= _LITTLE_MASS else None
        return Verdict(
            probabilities=normalised(found, reported.values()) if mass > 0 else {},
            source="tokens" if mass > 0 else "unreadable",
            mass=min(mass, 1.0) if mass > 0 else None,
            model=self._name,
            prompt=_LAYOUT,
            note="; ".join(filter(None, [cut, doubt])) or None,
            cost=Cost(calls=1, input_tokens=reading.processed),
        )


def _costing(reply: _Reply, more: Cost) -> _Reply:
    return reply.model_copy(update={"cost": reply.cost + more})
