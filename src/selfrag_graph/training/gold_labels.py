"""Derive labelled examples from a question's gold answer, with no teacher model."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from random import Random

from selfrag_graph.base.passage import Passage
from selfrag_graph.roles import JudgeName, Request
from selfrag_graph.text.sentences import Span, split_sentences
from selfrag_graph.text.words import coverage, keywords, terms
from selfrag_graph.training.examples import Example

_NUMBER = re.compile(r"\$?\b\d(?:[\d,.]*\d)?\b%?")
_NAME = re.compile(r"(?<=[\w,;] )[A-Z][\w'-]+(?: [A-Z][\w'-]+)*")

# Most examples are a few sentences of a passage: a model learns more from many short ones than
# from a few long ones that cost as much.
_SHARE_WHOLE = 0.15
# How many sentences an excerpt has around the answer's: one of these, at random.
_BEFORE, _AFTER = (0, 0, 0, 1, 1, 2), (0, 0, 1)


def examples_from_answer(
    question: str, answer: str, gold: Passage, negative: Passage | None, decoys: Sequence[str]
) -> Iterator[Example]:
    """Yield examples for relevance, support and utility.

    Args:
        question: What was asked. It seeds every random choice.
        answer: A phrase of `gold`.
        gold: The passage that holds the answer.
        negative: The best-ranked passage that doesn't hold it.
        decoys: The answers to other questions about `gold`.
    """
    random, place = Random(question), locate(answer, gold.text)
    spans = split_sentences(gold.text)
    holding = [i for i, s in enumerate(spans) if place and s.start < place[1] and s.end > place[0]]
    if not (place and holding):
        return

    def example(role: JudgeName, passage: Passage, label: str, draft: str | None = None) -> Example:
        return Example.of(role, Request(question=question, passages=[passage], draft=draft), label)

    def verdicts(passage: Passage, draft: str, support: str, rating: str) -> list[Example]:
        return [
            example("support", passage, support, draft),
            example("utility", passage, rating, draft),
        ]

    # A passage cut before its answer is the hardest kind of irrelevant one.
    window = _random_window(spans, holding[0], holding[-1], random)
    for last in window:
        passage = _excerpt(gold, window[0], last)
        if last.end >= place[1] or last.end <= place[0]:
            yield example("relevance", passage, "relevant" if last.end > place[0] else "irrelevant")

    yield from verdicts(passage, answer, "full", "5")
    wrong = _wrong_answers(question, answer, passage.text, decoys, random)
    for rank, draft in enumerate(wrong[:2]):
        yield from verdicts(passage, draft, "none", "1")[: 2 - rank]
    if wrong and random.random() < 0.1:
        yield from verdicts(passage, f"{answer} and {wrong[-1]}", "partial", "3")

    # Chat models reply in whole sentences. One can be supported and still miss the question.
    if random.random() < 0.15:
        sentence = random.choice([spans[holding[0]], *window]).text
        yield from verdicts(passage, sentence, "full", "4" if locate(answer, sentence) else "2")
        for untrue in falsify(sentence, gold.text, random):
            yield example("support", passage, "none", untrue)

    if negative and (spans := split_sentences(negative.text)):
        closest = max(range(len(spans)), key=lambda i: coverage(question, spans[i].text))
        window = _random_window(spans, closest, closest, random)
        for last in window:
            passage = _excerpt(negative, window[0], last)
            yield example("relevance", passage, "irrelevant")
        distractors = _wrong_answers(question, answer, spans[closest].text, [], random)
        if random.random() < 0.6:
            yield example("support", passage, "none", random.choice([*distractors[:1] * 3, answer]))


def locate(phrase: str, text: str) -> tuple[int, int] | None:
    """Find the phrase's first span as whole words, in any case: "99" isn't found in "1998"."""
    match = re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", text, re.IGNORECASE)
    return match.span() if match and phrase else None


def falsify(sentence: str, passage: str, random: Random) -> list[str]:
    """Falsify one number or name: "It costs $5" may give ["It costs $8"]. With neither, give []."""
    changes = []
    for match in _NUMBER.finditer(sentence):
        digit = re.search(r"[1-9](?=[^1-9]*$)", match[0])
        if digit:
            other = random.choice([d for d in "123456789" if d != digit[0]])
            changes.append((match, match[0][: digit.start()] + other + match[0][digit.end() :]))
    for match in _NAME.finditer(sentence):
        names = [name for name in _NAME.findall(passage) if not terms(name) & terms(sentence)]
        changes += [(match, random.choice(names))] if names else []
    chosen = random.sample(changes, min(1, len(changes)))
    return [sentence[: match.start()] + new + sentence[match.end() :] for match, new in chosen]


def _random_window(spans: list[Span], first: int, last: int, random: Random) -> list[Span]:
    if random.random() < _SHARE_WHOLE:
        return spans
    return spans[max(0, first - random.choice(_BEFORE)) : last + 1 + random.choice(_AFTER)]


def _excerpt(passage: Passage, first: Span, last: Span) -> Passage:
    return passage.model_copy(update={"text": passage.text[first.lead : last.end]})


def _wrong_answers(
    question: str, answer: str, text: str, decoys: Sequence[str], random: Random
) -> list[str]:
    """List wrong answers from the text, the most plausible first: for "1998", other numbers."""
    numbers, names, phrases = _NUMBER.findall(text), _NAME.findall(text), _lowercase_phrases(text)
    alike = numbers if _NUMBER.search(answer) else names if answer != answer.lower() else phrases
    groups = [
        [decoy for decoy in decoys if locate(decoy, text)],
        [phrase for phrase in alike if not terms(phrase) <= terms(question)],
        [*numbers, *names, *phrases],
    ]
    groups = [[p for p in group if terms(p) and not terms(p) & terms(answer)] for group in groups]
    shuffled = [random.sample(group, len(group)) for group in groups]
    firsts = [phrase for group in shuffled[:2] for phrase in group[:1]]
    return list(dict.fromkeys([*firsts, *(phrase for group in shuffled for phrase in group)]))


def _lowercase_phrases(text: str) -> list[str]:
    """Find runs of lower-case keywords: "Ada is at the old mill" gives ["old mill"]."""
    wanted = {word for word in keywords(text) if word.islower()}
    runs = groupby(re.findall(r"[\w'’-]+|\S", text), wanted.__contains__)
    return [" ".join(run) for is_wanted, run in runs if is_wanted]
