"""The judges and the writer. Each builds this sequence up to its own part, and predicts that part.

    prompt [Retrieval]<paragraph>…</paragraph> [Relevant] draft [Fully supported] [Utility:5]

The support judge, for example, stops after the draft and compares the three support tokens. Each
role's input extends the previous role's, so most of it is already in the engine's cache.
"""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

from selfrag_graph.backends.estimates import normalised
from selfrag_graph.backends.reflection.codec import Codec, Ids
from selfrag_graph.backends.reflection.engine import Completion, Engine, Reading
from selfrag_graph.backends.reflection.tokens import GROUPS, Token, prompt, text_of
from selfrag_graph.errors import TooLongError
from selfrag_graph.roles import Cost, Draft, Request, Segment, Verdict

_PROMPT_VERSION = "reflection-1"
_MAX_DRAFT = 256
_MIN_PASSAGE = 16
_TOKENS_AROUND = 8  # room for the reflection tokens around a passage and its draft
_LOW_MASS = 0.01


class _Input(NamedTuple):
    ids: Ids
    """Empty when the request can't be made to fit."""
    note: str | None = None
    spent: int = 0
    """The tokens that the model read while this input was being built."""
    used: list[int] | None = None
    """For a draft, the index of the passage that was chosen from several."""


class ReflectionRoles:
    def __init__(self, name: str, codec: Codec, engine: Engine, caution: float = 0.0) -> None:
        """`caution` is taken from the log-odds that a draft from a passage is rated 4 or 5."""
        self._name, self._codec, self._engine, self._caution = name, codec, engine, caution
        self._max_draft = min(_MAX_DRAFT, engine.context // 4)

    def gate(self, requests: list[Request]) -> list[Verdict]:
        inputs = [self._response(r) if r.earlier else _Input(self._prompt(r)) for r in requests]
        group = dict(GROUPS["gate"])
        if not any(request.earlier for request in requests):
            del group["continue"]  # at the start of a response there is no evidence to go on with
        return self._judge(group, inputs)

    def relevance(self, requests: list[Request]) -> list[Verdict]:
        return self._judge(GROUPS["relevance"], [self._through_passage(r) for r in requests])

    def support(self, requests: list[Request]) -> list[Verdict]:
        return self._judge(GROUPS["support"], [self._through_draft(r) for r in requests])

    def utility(self, requests: list[Request]) -> list[Verdict]:
        """Rate each draft. The rating follows a support token, so the likeliest one is added."""
        inputs, group = [self._through_draft(request) for request in requests], GROUPS["support"]
        cited = [i for i, request in enumerate(requests) if request.passages and inputs[i].ids]
        for i, support in zip(cited, self._judge(group, [inputs[i] for i in cited]), strict=True):
            ids = inputs[i].ids + self._codec.tokens(group[max(group, key=support.p)])
            inputs[i] = _Input(ids, inputs[i].note, support.cost.input_tokens)
        verdicts = self._judge(GROUPS["utility"], inputs)
        for i in cited if self._caution else ():
            said = verdicts[i].probabilities.items()
            odds = {rating: p * math.exp(-self._caution * (rating > "3")) for rating, p in said}
            shares = {rating: each / sum(odds.values()) for rating, each in odds.items()}
            verdicts[i] = verdicts[i].model_copy(update={"probabilities": shares})
        return verdicts

    def write(self, requests: list[Request]) -> list[Draft]:
        # The model writes sentences until it gives a utility token or asks for another passage.
        continuing = [Token.CONTINUE, Token.NO_RETRIEVAL]
        one_sentence = any(request.one_sentence for request in requests)
        allowed = [*GROUPS["support"].values(), *([] if one_sentence else continuing)]
        stop = (self._codec.end, *self._codec.tokens(*(t for t in Token if t not in allowed)))
        inputs = [self._writer_input(request) for request in requests]
        prompts = [input.ids for input in inputs if input.ids]
        written = iter(self._engine.complete(prompts, stop, self._max_draft) if prompts else [])
        return [self._draft(input, next(written) if input.ids else None) for input in inputs]

    def _writer_input(self, request: Request) -> _Input:
        """Build the input for a draft from the most relevant passage. Only plain RAG joins them."""
        if request.feedback:
            return _Input((), "the format has no place for feedback")
        rejected = any(passage.grade == "irrelevant" for passage in request.passages)
        if not (request.may_decline and (len(request.passages) > 1 or rejected)):
            return self._response(request, ())
        singles = [request.model_copy(update={"passages": [p]}) for p in request.passages]
        verdicts = self.relevance(singles)
        best = max(range(len(singles)), key=lambda i: verdicts[i].p("relevant"))
        spent = sum(verdict.cost.input_tokens for verdict in verdicts)
        # If [Relevant] is forced on it against its verdict, the model passes any draft after it.
        if rejected and verdicts[best].p("relevant") < 0.5:
            return _Input((), "the model too finds the passages irrelevant", spent)
        return self._response(singles[best], ())._replace(spent=spent, used=[best])

    def _draft(self, input: _Input, completion: Completion | None) -> Draft:
        if completion is None:
            cost = Cost(input_tokens=input.spent)
            return Draft(text="", model=self._name, note=input.note, cost=cost)
        asks = completion.stop in self._codec.tokens(Token.RETRIEVAL, Token.OPEN)
        more = "stopped where the model asked for another passage" if asks else None
        text, read = self._codec.text(completion.ids), input.spent + completion.processed
        return Draft(
            text=text,
            used=input.used,
            logprob=fmean(completion.logprobs) if completion.logprobs else None,
            finished=completion.stop is not None,
            final=completion.stop not in self._codec.tokens(*GROUPS["gate"].values(), Token.OPEN),
            model=self._name,
            prompt=_PROMPT_VERSION,
            note=_join_notes(input.note, more, None if text else "it wrote no text"),
            cost=Cost(calls=1, input_tokens=read, output_tokens=len(completion.ids)),
        )

    def _prompt(self, request: Request) -> Ids:
        choices = "; ".join(request.choices) and f"Answer with one of: {'; '.join(request.choices)}"
        asked = "\n\n".join(filter(None, [request.query, choices, request.instructions]))
        ids = self._codec.prompt(prompt(asked))
        if len(ids) + self._max_draft + _TOKENS_AROUND + _MIN_PASSAGE > self._engine.context:
            raise TooLongError(
                f"the question doesn't fit the context of {self._name} "
                f"({self._engine.context} tokens): shorten it"
            )
        return ids

    def _through_passage(self, request: Request, reserve: int = 0, before: Ids = ()) -> _Input:
        """Build the input up to the passage's end, cutting it to leave `reserve` tokens free."""
        ids, codec = self._prompt(request) + before, self._codec
        room = self._engine.context - len(ids) - _TOKENS_AROUND - max(self._max_draft, reserve)
        if room < _MIN_PASSAGE:
            return _Input((), "the draft is too long for the context")
        if not request.passages:
            return _Input(ids)
        text = codec.passage(text_of(request.passages))
        ids += codec.tokens(Token.RETRIEVAL, Token.OPEN) + text[:room] + codec.tokens(Token.CLOSE)
        cut = f"passage cut to {room} of its {len(text)} tokens to fit the context"
        return _Input(ids, cut if len(text) > room else None)

    def _through_draft(self, request: Request) -> _Input:
        """Build the input up to the draft's end. A passage that got here is [Relevant]."""
        return self._response(request, self._codec.segment(request.draft or ""))

    def _response(self, request: Request, draft: Ids | None = None) -> _Input:
        """Build the input from the answer's earlier sentences, and then `draft` if it is given.

        If sentence 2 cites this passage and sentence 1 doesn't, the order is 1, passage, 2, draft.
        Sentence 1's own passage is left out, so a long answer needs little more context.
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
        start = self._through_passage(request, len(after), codec.segment(before) if before else ())
        return _Input(start.ids and start.ids + after, start.note)

    def _judge(self, group: Mapping[str, Token], inputs: list[_Input]) -> list[Verdict]:
        readings = iter(self._engine.read([input.ids for input in inputs if input.ids]))
        return [
            self._verdict(group, input, next(readings))
            if input.ids
            else Verdict(source="unreadable", model=self._name, note=input.note, cost=Cost())
            for input in inputs
        ]

    def _verdict(self, group: Mapping[str, Token], input: _Input, reading: Reading) -> Verdict:
        reported = {id: math.exp(logprob) for id, logprob in reading.logprobs.items()}
        found = {label: reported.get(self._codec.ids[token], 0.0) for label, token in group.items()}
        mass = sum(found.values())
        doubt = "the model expected none of these tokens here" if not mass >= _LOW_MASS else None
        return Verdict(
            probabilities=normalised(found, reported.values()) if mass > 0 else {},
            source="tokens" if mass > 0 else "unreadable",
            mass=min(mass, 1.0) if mass > 0 else None,
            model=self._name,
            prompt=_PROMPT_VERSION,
            note=_join_notes(input.note, doubt),
            cost=Cost(calls=1, input_tokens=input.spent + reading.processed),
        )


def _join_notes(*notes: str | None) -> str | None:
    return "; ".join(filter(None, notes)) or None
