"""Stage 3: have a critic insert passages and reflection tokens into an instruction's response.

A sentence that the passage held fully supports gets `[Continue to Use Evidence]`, and one that
needs no evidence gets `[No Retrieval]`. Any other gets the relevant passage that supports it best,
or else the top one as `[Irrelevant]`. The utility token comes last.
"""

from typing import Any

from pydantic import AliasChoices, BaseModel, Field

from selfrag_graph.backends.reflection.tokens import Piece, Token, paragraph, unparse
from selfrag_graph.base.passage import Passage
from selfrag_graph.core import scoring
from selfrag_graph.core.policy import Policy
from selfrag_graph.corpus import Corpus
from selfrag_graph.roles import Backend, JudgeName, Request, Verdict
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.training.examples import verdicts_on
from selfrag_graph.training.lines import token_for

_PASSAGES_JUDGED = 3


class Instruction(BaseModel):
    """A line of instruction data, with the field names of Alpaca or of Dolly."""

    instruction: str = Field(pattern=r"\S")
    input: str | None = Field(default=None, validation_alias=AliasChoices("input", "context"))
    output: str = Field(pattern=r"\S", validation_alias=AliasChoices("output", "response"))


class _UnreadableVerdict(Exception):
    pass


class Annotator:
    def __init__(self, corpus: Corpus, critic: Backend) -> None:
        self._corpus, self._critic = corpus, critic

    def annotate(self, row: Instruction) -> list[dict[str, Any]]:
        """Return a list with the row's training line. It is empty if a verdict was unreadable."""
        try:
            output = unparse(self._annotate_response(row))
        except _UnreadableVerdict:
            return []
        line = {"instruction": row.instruction, "input": row.input or "", "output": output}
        return [{"version": 1, **line}]

    def _annotate_response(self, row: Instruction) -> list[Piece]:
        asked = Request(question="\n\n".join(filter(None, [row.instruction, row.input])))
        response = row.output.strip()
        pieces: list[Piece] = []
        used: list[Passage] = []
        if not self._needs_evidence(asked.question):
            pieces += [Token.NO_RETRIEVAL, response]
        else:
            start = 0
            for span in split_sentences(response):
                # A line break goes with the sentence after it, so that a list stays a list.
                sentence = response[start : span.end].lstrip(" ")
                more, passage = self._annotate_sentence(asked, sentence, used[-1:], first=not start)
                pieces, used, start = [*pieces, *more], [*used, *passage], span.end
        whole = asked.model_copy(update={"draft": response, "passages": Passage.distinct(used)})
        [rating] = self._ask("utility", [whole])
        return [*pieces, _top_token("utility", rating)]

    def _annotate_sentence(
        self, asked: Request, sentence: str, current: list[Passage], *, first: bool
    ) -> tuple[list[Piece], list[Passage]]:
        """Return the sentence with its tokens, and the passage (if any) that it is judged on."""

        def about(passages: list[Passage], draft: str | None = None) -> list[Request]:
            return [asked.model_copy(update={"passages": [p], "draft": draft}) for p in passages]

        for verdict in self._ask("support", about(current, sentence)):
            if _top_token("support", verdict) is Token.FULL:
                return [Token.CONTINUE, sentence, Token.FULL], current
        hits = self._corpus.search(f"{asked.question} {sentence}", k=_PASSAGES_JUDGED)
        if not hits or not (first or self._needs_evidence(sentence)):
            return [Token.NO_RETRIEVAL, sentence], []

        found = [Passage.model_validate(hit) for hit in hits]
        grades = zip(found, self._ask("relevance", about(found)), strict=True)
        relevant = [p for p, grade in grades if _top_token("relevance", grade) is Token.RELEVANT]
        if not relevant:
            return [*paragraph(found[:1]), Token.IRRELEVANT, sentence], []
        checks = zip(relevant, self._ask("support", about(relevant, sentence)), strict=True)
        best, check = max(checks, key=lambda pair: scoring.support(pair[1]))
        return [*paragraph([best]), Token.RELEVANT, sentence, _top_token("support", check)], [best]

    def _needs_evidence(self, text: str) -> bool:
        [verdict] = self._ask("gate", [Request(question=text)])
        return scoring.need_of_evidence(verdict) > Policy().retrieval_threshold

    def _ask(self, role: JudgeName, requests: list[Request]) -> list[Verdict]:
        verdicts = verdicts_on(requests, role, self._critic)
        if not all(verdict.probabilities for verdict in verdicts):
            raise _UnreadableVerdict
        return verdicts


def _top_token(role: JudgeName, verdict: Verdict) -> Token:
    return token_for(role, max(verdict.probabilities, key=verdict.p))
