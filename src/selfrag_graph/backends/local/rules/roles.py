"""Put the rules around a judge or a writer. `FakeBackend` uses these too."""

from selfrag_graph.backends.local.rules.arithmetic import derive
from selfrag_graph.backends.local.rules.conflicts import Statement, disagree
from selfrag_graph.backends.local.rules.discourse import claims_nothing
from selfrag_graph.base.passage import Passage
from selfrag_graph.base.sync_async import Steps, call_each
from selfrag_graph.roles import Draft, Request, Role, Verdict
from selfrag_graph.text.quotes import find_quote
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage


def with_sums(judge: Role[Verdict], *, non_factual: bool = False) -> Role[Verdict]:
    """Fail wrong sums by rule, and show the judge correct ones.

    `non_factual` also passes a sentence such as "Here is how.", for a judge that can't tell one.
    """

    def logic(requests: list[Request]) -> Steps[list[Verdict]]:
        worked = [_worked_out(request, non_factual) for request in requests]
        said = iter((yield from call_each(judge, [r for r, _ in worked if isinstance(r, Request)])))
        return [
            ruled if isinstance(ruled, Verdict) else next(said).model_copy(update={"derived": sums})
            for ruled, sums in worked
        ]

    return judge.replaced(logic)


def with_conflicts(writer: Role[Draft]) -> Role[Draft]:
    """Set each draft's `contradicts`, against the other drafts and the answer so far."""

    def logic(requests: list[Request]) -> Steps[list[Draft]]:
        drafts = yield from call_each(writer, requests)
        written = [_statements(*pair) for pair in zip(drafts, requests, strict=True)]
        earlier = {
            (segment.text, _statement(segment.text, segment.passages, request.query))
            for request in requests
            for segment in request.earlier
            if segment.passages
        }
        others = sorted(earlier.union(*written))
        for at, (request, own) in enumerate(zip(requests, written, strict=True)):
            rivals = {
                sentence: [text for text, other in others if disagree(said, other, request.query)]
                for sentence, said in own
            }
            if contradicts := {sentence: texts for sentence, texts in rivals.items() if texts}:
                drafts[at] = drafts[at].model_copy(update={"contradicts": contradicts})
        return drafts

    return writer.replaced(logic)


def _worked_out(request: Request, non_factual: bool) -> tuple[Request | Verdict, list[str] | None]:
    """A rule's verdict, or else the request to judge and the working of its sums."""
    sentence, passages = request.draft or "", request.passages
    if non_factual and claims_nothing(sentence):
        passed = Verdict.by_rule("full", "it claims nothing")
        return passed.model_copy(update={"no_claim": True}), None
    evidence = "\n\n".join(f"{passage.heading}\n\n{passage.text}" for passage in passages)
    if not (passages and (sums := derive(sentence, evidence, request.question))):
        return request, None
    if wrong := [each.figure.text for each in sums if not each.working]:
        return Verdict.by_rule("none", f"the figures given don't come to {', '.join(wrong)}"), None
    working = "".join(f"\n\nThe sum is {each.figure.text} ({each.working})." for each in sums)
    shown = [*passages[:-1], passages[-1].model_copy(update={"text": passages[-1].text + working})]
    return request.model_copy(update={"passages": shown}), [str(each.working) for each in sums]


def _statements(draft: Draft, request: Request) -> list[tuple[str, Statement]]:
    return [
        (span.text, _statement(span.text, request.passages, request.query))
        for span in (split_sentences(draft.text) if request.passages else [])
    ]


def _statement(sentence: str, passages: list[Passage], question: str) -> Statement:
    """Find the passage's whole sentence behind a draft's, which may quote only a part of it."""
    source = max(passages, key=lambda passage: coverage(sentence, passage.text))
    start, end = find_quote(sentence, source.text, question, source.repeated)
    return Statement(source.text[start:end], source.heading)
