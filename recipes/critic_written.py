"""The critic's examples from `written/`, whose questions need no set of documents."""

import random
from pathlib import Path

from benchmarks.grading import read_rows
from recipes.checker_examples import FULL, NONE, example
from recipes.critic_examples import cropped
from recipes.examples import Example, lines_among, only
from selfrag_graph.backends.local.sections import sections_of
from selfrag_graph.text.sentences import split_sentences

WRITTEN = Path(__file__).parent / "written"


def rows(name):
    return read_rows(WRITTEN / f"{name}.jsonl")


def from_traps(traps, paragraphs):
    """A question that a sentence of SQuAD's answers, and one that only copies its words."""
    for row in traps:
        title, text = (paragraphs[row["paragraph"]][key] for key in ("title", "text"))
        sentence = split_sentences(text)[row["sentence"]].text
        for section in sections_of(title, text)[:1]:
            if lines := lines_among(section, [sentence]):
                shown = cropped(row["answerable"], section, lines, lines, sizes=(0, 0, 0, 40))
                yield from (shown, Example(row["trap"], shown.section, set()))


def from_hops(hops):
    """Two hops are read as one text. Either alone doesn't answer."""
    for row in hops:
        (first, second), said = row["titles"], split_sentences(row["text"])
        answer = [row["lead"], *(span.text for span in said)][row["sentence"]]
        for section in sections_of(f"{first}; {second}", f"{row['lead']}\n\n{row['text']}")[:1]:
            if lines := lines_among(section, [answer]):
                yield Example(row["question"], section, lines)
            if random.random() < 0.5:
                yield Example(row["trap"], section, set())
            elif row["sentence"]:
                yield Example(row["question"], sections_of(first, row["lead"])[0], set())


def from_rows(pages):
    """Some cells of a table's row, and the same with one cell from another row."""
    for row in pages:
        lines = row["text"].split("\n")
        names, *body = (
            [c.strip() for c in line.split("|")[1:-1]] for line in lines[:1] + lines[2:]
        )
        if len(names) > 2 and all(names) and len(body) > 1:
            (own, other), at = random.sample(body, 2), random.randrange(1, len(names))
            for cell, labels in [(own[at], FULL), (other[at], NONE)] * (own[at] != other[at]):
                claim = f"{names[0]}: {own[0]}, {names[at]}: {cell}."
                yield example("row", claim, [row["text"]], labels)


def from_pages(pages):
    """Pieces of invented manuals, help pages and tables. A symptom alone is no answer."""
    for row in pages:
        for section in sections_of(row["title"], row["text"])[:1]:
            for question, numbers in row["asks"]:
                answer = lines_among(section, [row["text"].split("\n")[at] for at in numbers])
                if bool(answer) == bool(numbers):
                    yield Example(question, section, answer)
                if answer and random.random() < 0.15:
                    yield Example(question, only(section, set(section.lines) - answer), set())
