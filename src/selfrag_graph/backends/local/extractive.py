"""A writer that answers in the documents' own words, with the unit that a person would point at.

That is a sentence for a fact, or else a paragraph, a list, a code block or a table's row.
"""

import math
import re
from itertools import chain, zip_longest

from selfrag_graph.backends.local import critic, english, units
from selfrag_graph.backends.local.models import sigmoid
from selfrag_graph.backends.local.reading import LEAST_ODDS, read
from selfrag_graph.backends.local.relevance import chance, first_hop, joined, topic_of
from selfrag_graph.backends.local.rules.discourse import REFERS_BACK, repeats
from selfrag_graph.backends.local.skimming import Reading, skim_all
from selfrag_graph.backends.local.units import Unit
from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import Draft, Request
from selfrag_graph.text.language import is_english
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.words import coverage, names, terms

# Chosen on tuning questions. The best line is worth 1, and one that is `_CLOSE` behind it in
# log-odds 1/e. One at `_LIKELY` is worth at least 1/2. A neighbour joins if it is worth its words.
_CLOSE, _LIKELY, _COST_OF_A_WORD = 1.5, 1.0, 0.012
# How far behind its passage's best a line may be, and still go into a long answer.
_LONG_SLACK = 2.5
_MAX_WORDS_OF_A_FACT = 50
_WORDS_THAT_STAND_ALONE = 8
_ASKS_IF_ALIKE = re.compile(
    r"\W*(?:is|are|was|were|do|does|did|has|have|can)\b.*\b(?:both|same|either)\b", re.IGNORECASE
)


def write(request: Request) -> Draft:
    """Quote the passage that answers best.

    Passages that were graded, or come alone, are declined only when they are far off: the utility
    judge has more to go on.
    """
    if not is_english(request.query) or not any(is_english(p.text) for p in request.passages):
        return english.no_draft()
    if topic := topic_of(request):
        return _summary(topic, request)
    if request.lead and _asks_if_alike(request.question, request.lead.passages[0]):
        note = "quotes can't say whether two things are alike"
        return Draft(text="", model=critic.MODEL, note=note)
    if request.lead and (linked := _quote_with_lead(request, first_hop(request.lead))):
        return linked
    readings = [read(request.question, passage) for passage in request.passages]
    best = max(range(len(readings)), key=lambda at: readings[at].answers)
    least = 0.0 if len(readings) > 1 and request.passages[best].grade is None else LEAST_ODDS
    if not readings[best].lines or (request.may_decline and readings[best].answers < least):
        return Draft(text="", model=critic.MODEL, note="no passage comes close to answering")
    text, incomplete = _quote(request, readings[best], continues=request.passages[best].continues)
    return Draft(text=text, used=[best], incomplete=incomplete or None, model=critic.MODEL)


def _asks_if_alike(question: str, other: Passage) -> bool:
    return bool(_ASKS_IF_ALIKE.match(question) and names(question) & terms(other.heading))


def _quote(request: Request, reading: Reading, *, continues: bool) -> Unit:
    if request.one_sentence:
        return _next_sentence(reading, request)
    main = max(reading.lines, key=reading.lines.__getitem__)
    gains = {line: _gain(line, odds, reading.lines[main]) for line, odds in reading.lines.items()}
    if main.kind == "item" and coverage(request.question, reading.section.heading) == 1:
        gains |= {line: 1 for line in gains if line.kind == "item"}  # it asks for the whole list
    return units.around(main, reading.section, request.question, gains, continues=continues)


def _gain(line: Span, odds: float, best: float) -> float:
    if line.kind == "row":
        return odds - max(0.0, best - _CLOSE)  # a second row must also be likelier than not
    worth = max(math.exp((odds - best) / _CLOSE), sigmoid(odds - _LIKELY))
    return worth - _COST_OF_A_WORD * units.length([line])


def _next_sentence(reading: Reading, request: Request) -> Unit:
    """The best line that a long answer doesn't have yet, or the whole list that it is in."""
    merit, lines = reading.lines, reading.section.lines
    least = max(merit.values()) - _LONG_SLACK
    new = [s for s in merit if merit[s] > least and not repeats(s.text, request.so_far)]
    if not new:
        return Unit("")
    main = max(new, key=merit.__getitem__)
    before = lines[at - 1].text if (at := lines.index(main)) else ""
    if REFERS_BACK.match(main.text) and repeats(before, request.so_far):
        # Anywhere but straight after that sentence, "it" would seem to mean something else.
        follows = before and request.so_far.endswith(" ".join(before.split()))
        return Unit(units.flat(main) if follows else "")
    return units.around(main, reading.section, request.question, {})


def _summary(topic: str, request: Request) -> Draft:
    """Take the main line of each section on the topic, then the next of each, while they fit."""
    odds = [chance(topic, passage, summary=True) for passage in request.passages]
    by_section = [
        [(at, unit) for unit in _points(topic, reading)]
        for at, passage in enumerate(request.passages)
        if odds[at] >= max(odds) / 2
        for reading in skim_all(topic, passage)
    ]
    chosen: list[tuple[int, str]] = []
    for at, unit in filter(None, chain.from_iterable(zip_longest(*by_section))):
        said = " ".join(each for _, each in chosen)
        if len(f"{said} {unit}".split()) <= units.MAX_WORDS and not _overlap(unit, said):
            chosen.append((at, unit))
    chosen.sort(key=lambda each: (request.passages[each[0]].id, request.passages[each[0]].start))
    cites = {span.text: [at] for at, unit in chosen for span in split_sentences(unit)}
    text, used = "\n\n".join(unit for _, unit in chosen), sorted({at for at, _ in chosen})
    return Draft(text=text, cites=cites, used=used, model=critic.MODEL)


def _points(topic: str, reading: Reading) -> list[str]:
    """A section's units, best first. An FAQ's "Yes, twice." says nothing without its question."""
    least = _WORDS_THAT_STAND_ALONE if reading.section.heading.endswith("?") else 0
    lines = [s for s in reading.lines if s.kind in ("prose", "item") and units.length([s]) > least]
    lines.sort(key=lambda line: -reading.lines[line])
    found = (units.around(line, reading.section, topic, {}) for line in lines)
    return [unit.text for unit in found if not unit.incomplete]


def _overlap(unit: str, said: str) -> bool:
    return any(span.text in said for span in split_sentences(unit))


def _quote_with_lead(request: Request, lead: str) -> Draft | None:
    """Quote both hops of a multi-hop answer. If that is too long, only the one that answers."""
    merit = read(request.question, joined(request)).lines
    spans = [span for span in merit if span.kind == "prose"]
    first = [span for span in spans if span.start < len(readable(lead))]
    onward = spans[len(first) :]
    if not (first and onward):
        return None
    answer = max(onward, key=merit.__getitem__)
    # Straight after the lead, "she" would seem to be whoever that is about.
    named = [*dict.fromkeys([onward[0] if REFERS_BACK.match(answer.text) else answer, answer])]
    link = max(first, key=merit.__getitem__)
    if merit[link] >= merit[answer]:  # the first hop has the answer, and the second confirms it
        options = [[link, *named], [link]]
    else:
        options = [[first[-1], *named], named, [answer]]
    chosen = next((o for o in options if units.length(o) <= _MAX_WORDS_OF_A_FACT), options[-1])
    cites = {units.flat(span): [int(span in first)] for span in chosen}
    return Draft(text=units.paragraph(chosen), cites=cites, model=critic.MODEL)
