"""Training examples: a question, a few lines of a section, and which lines answer."""

import random
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from benchmarks.grading import holds, read_rows
from recipes.searches import answering, is_among, places_in
from selfrag_graph.backends.local.sections import Section, is_table_header, sections_of
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage

# Many short examples teach more than a few long ones that cost as much. Sizes are in words.
SIZES = (40, 40, 70, 70, 110, 180)
SQUAD_PARAGRAPHS, SELQA_QUESTIONS = 700, 900


class Example(NamedTuple):
    question: str
    section: Section
    answer: set
    """The lines that answer. Empty if the section doesn't."""


def from_searches(rows):
    """For each question, the passages that answer and the best-ranked of those that don't."""
    for row in rows:
        question, right, wrong = row["question"], [], []
        for passage in row["found"]:
            if (texts := answering(row, passage)) is None:
                continue
            near = [place["text"] for place in places_in(row, passage)] if "places" in row else []
            for section in sections_of(passage.label, passage.text):
                answer = lines_among(section, texts)
                tempting = lines_among(section, near)
                (right if answer else wrong).append((section, answer or tempting))
        if row["answers"] and not right:
            continue
        wrong.sort(key=lambda each: not each[1])
        group = [cropped(question, section, answer, answer) for section, answer in right[:2]]
        for section, tempting in [*wrong[:1], *random.sample(wrong[1:5], min(len(wrong[1:5]), 1))]:
            group.append(cropped(question, section, set(), tempting))
        # What the utility judge sees: a draft alone, which answers or only seems to.
        for section, lines in right[:1] or wrong[:1]:
            if lines and random.random() < 0.6:
                group.append(Example(question, only(section, lines), lines if right else set()))
        for section, answer in right[:1]:
            in_table = {line.kind for line in answer} == {"row"}
            if random.random() < (0.7 if in_table else 0.15):
                group += without_answer(question, section, answer)
        yield group


def from_faqs(rows):
    """A heading that is a question, asked word for word, against a neighbouring entry."""
    passages = {passage.key: passage for row in rows for passage in row["found"]}.values()
    sections = [s for passage in passages for s in sections_of(passage.label, passage.text)]
    entries = sorted((s for s in sections if s.heading.endswith("?")), key=lambda s: s.heading)
    for entry, other in zip(entries[::2], entries[1::2], strict=False):
        question = entry.heading.rpartition(" > ")[2]
        if entry.heading != other.heading:
            answer = set(entry.lines[:2])
            yield [cropped(question, entry, answer, answer), cropped(question, other, set(), set())]


def from_selqa(data, count=SELQA_QUESTIONS, sizes=SIZES):
    rows = read_rows(data / "train/sentences.jsonl")
    rows.sort(key=lambda row: (not row["paraphrase"], random.random()))
    for row in rows[:count]:
        told = [row["sentences"][at] for at in row["answers"]]
        for section in sections_of(row["title"], " ".join(row["sentences"]))[:1]:
            if answer := lines_among(section, told):
                example = cropped(row["question"], section, answer, answer, sizes)
                yield [example, *without_answer(row["question"], section, answer, sizes)]


def from_squad(data, count=SQUAD_PARAGRAPHS, sizes=SIZES):
    """A question with its paragraph, and with the article's other paragraph that is closest."""
    rows = sorted(read_rows(data / "train/passages.jsonl"), key=lambda row: row["title"])
    articles = {title: [*own] for title, own in groupby(rows, lambda row: row["title"])}
    for row in random.sample(rows, count):
        asked = random.choice(row["questions"])
        question, answers = asked["question"], asked["answers"]
        told = [s.text for s in split_sentences(row["text"]) if holds(s.text, answers)]
        told = sorted(told, key=lambda sentence: -coverage(question, sentence))[:1]
        others = [r["text"] for r in articles[row["title"]] if not holds(r["text"], answers)]
        others = sorted(others, key=lambda text: -coverage(question, text))[:1]
        group = []
        for text in [row["text"], *others] if told else []:
            for section in sections_of(row["title"], text)[:1]:
                answer = lines_among(section, told)
                group.append(cropped(question, section, answer, answer, sizes))
        yield group


def lines_among(section, texts):
    return {line for line in section.lines if not is_table_header(line) and is_among(line, texts)}


def only(section, lines):
    """The section with these lines alone, and the header of any table that they are in."""
    rows = any(line.kind == "row" for line in lines)
    kept = [line for line in section.lines if line in lines or (rows and is_table_header(line))]
    return replace(section, lines=tuple(kept))


def without_answer(question, section, answer, sizes=SIZES):
    rest = only(section, {line for line in section.lines if line not in answer})
    if any(not is_table_header(line) for line in rest.lines):
        yield cropped(question, rest, set(), set(), sizes)


def cropped(question, section, answer, focus, sizes=SIZES):
    """Keep the lines around `focus`, or around the one closest to the question."""
    lines, size = section.lines, random.choice(sizes)
    focus = focus or {max(lines, key=lambda line: coverage(question, line.text))}
    places = [at for at, line in enumerate(lines) if line in focus]
    first, last = places[0], min(places[-1], places[0] + 8)
    while sum(len(line.text.split()) for line in lines[first : last + 1]) < size:
        ways = [(first - 1, last)] * (first > 0) + [(first, last + 1)] * (last + 1 < len(lines))
        if not ways:
            break
        first, last = random.choice(ways)
    return Example(question, only(section, set(lines[first : last + 1])), answer)
