"""The critic's rows for answers, follow-ups and tools' results. A row has tokens and labels."""

import random
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

from langchain_core.messages import AIMessage, ToolMessage
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks.grading import holds, read_rows
from recipes import examples
from recipes.checker_examples import CLAIMS, FULL, NONE, NOT_FULL, example, pairs_in
from recipes.documents import QUESTIONS, SETS
from recipes.examples import lines_among
from recipes.searches import answering
from selfrag_graph import Passage
from selfrag_graph.backends.local import follow_ups, reading
from selfrag_graph.backends.local.sections import is_table_header, sections_of
from selfrag_graph.corpus.chunking import chunk, title_in
from selfrag_graph.graphs.tool_results import with_tool_results
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, terms

# In words. With 0 the lines stand alone, as a draft does before the utility judge.
SIZES = (0, 0, 25, 25, 45, 70)
MAX_TOKENS = 200
BROAD = ("What should I know?", "What does it say?", "What is the policy?", "How does this work?")


class Documents:
    """A set's chunks, as a store cuts them."""

    def __init__(self, sets, name):
        files = SETS[name]["files"]
        self.texts = [(sets / name / "docs" / file).read_bytes().decode() for file in files]
        self.chunks = [
            (at, c.start, c.start + len(c.text), passage_of(c, files[at], title_in(text)))
            for at, text in enumerate(self.texts)
            for c in chunk(text, title_in(text))
        ]
        self.index = TfidfVectorizer(analyzer=terms)
        self.vectors = self.index.fit_transform(f"{p.label} {p.text}" for *_, p in self.chunks)

    def at(self, places):
        """The sections that hold these places, each with its lines that are in them."""
        for file, start, end in places:
            for at, first, last, passage in self.chunks:
                if at == file and first < end and last > start:
                    told = [readable(self.texts[file][start:end])]
                    sections = sections_of(passage.label, passage.text)
                    yield from ((s, lines) for s in sections if (lines := lines_among(s, told)))

    def found(self, question):
        """The sections that a search by keywords ranks highest."""
        scores = (self.vectors @ self.index.transform([question]).T).toarray()[:, 0]
        passages = [self.chunks[at][3] for at in scores.argsort()[::-1][:3]]
        return [section for p in passages for section in sections_of(p.label, p.text)]


documents = cache(Documents)


def passage_of(piece, file, title):
    text = piece.header + piece.text
    return Passage(id=file, source=Path(file).name, title=title, section=piece.section, text=text)


def from_questions(sets, name, rows):
    """The lines that answer, the lines that only seem to, and what else a search finds."""
    held = documents(sets, name)
    for row in rows:
        question, right = row["question"], list(held.at(row.get("answered", [])))
        wrong = list(held.at(row.get("near", [])))
        if right and not (wrong and random.random() < 0.75):
            wrong = [(section, set()) for section in held.found(question) if random.random() < 0.12]
        wrong = [(s, lines) for s, lines in wrong if all(s != own for own, _ in right)]
        for section, lines in right[:1]:
            yield cropped(question, section, lines, lines)
            if random.random() < (0.3 if {line.kind for line in lines} == {"row"} else 0.07):
                rest = examples.only(section, set(section.lines) - lines)
                yield cropped(question, rest, set(), set())
        for section, lines in wrong[:1]:
            yield cropped(question, section, set(), lines)


def from_tables(rows):
    """A table with the row that answers, and without it."""
    for row in rows:
        for section in sections_of("", row["passages"][0]["text"])[:1]:
            told = [line.text for line in section.lines if holds(line.text, row["answers"])]
            if len(answer := lines_among(section, row["answers"] if "places" in row else told)) < 3:
                yield cropped(row["question"], section, answer, answer)
                if answer and random.random() < 0.4:
                    rest = examples.only(section, set(section.lines) - answer)
                    yield cropped(row["question"], rest, set(), set())


def from_paragraphs(rows, corpus):
    """People's questions, each with the paragraph that answers it or only seems to."""
    for row in rows:
        for paragraph in (corpus[id] for id in row["gold"][:1] if id in corpus):
            said = [span.text for span in split_sentences(paragraph["text"])]
            told = [sentence for sentence in said if holds(sentence, row["answers"])]
            told = sorted(told, key=lambda sentence: -coverage(row["question"], sentence))[:1]
            for section in sections_of(paragraph["title"], paragraph["text"])[:1]:
                if bool(answer := lines_among(section, told)) == bool(row["answers"]):
                    yield cropped(row["question"], section, answer, answer)


def from_gold(rows, corpus):
    """People's questions with long answers, and the other document that is most like each."""
    index = TfidfVectorizer(analyzer=terms)
    vectors = index.fit_transform(f"{each['title']} {each['text']}" for each in corpus)
    for row in rows:
        question = row["question"]
        ranks = (vectors @ index.transform([question]).T).toarray()[:, 0].argsort()[::-1]
        ranked = [Passage(**corpus[at]) for at in ranks]
        if gold := next((passage for passage in ranked if passage.id in row["gold"]), None):
            for section in sections_of(gold.label, gold.text)[:1]:
                if answer := lines_among(section, answering(row, gold) or []):
                    yield cropped(question, section, answer, answer, sizes=(70,))
        other = next(passage for passage in ranked if passage.id not in row["gold"])
        yield cropped(question, sections_of(other.label, other.text)[0], set(), set())


def cropped(question, section, answer, focus, sizes=SIZES):
    return examples.cropped(question, section, answer, focus, sizes) if section.lines else None


def answer_rows(all_examples):
    for question, section, answer in filter(None, all_examples):
        lines = [line for line in section.lines if not is_table_header(line)]
        ids, places = reading.encoded(question, section, lines)
        points = [[p.start, p.stop, line in answer] for line, p in zip(lines, places, strict=True)]
        points = [each for each in points if each[1] > each[0]]
        if points and len(ids) <= MAX_TOKENS:
            yield {"ids": ids, "answers": bool(answer), "pointer": "answers", "lines": points}


def follow_up_rows(rows):
    """Follow-ups, and questions that need nothing from the one before them."""
    for before, row in zip(rows[-2:] + rows, rows, strict=False):
        if "follow_up" in row:
            yield turn_row(" ".join(row["earlier"]), row["follow_up"], row["question"])
        elif random.random() < 0.12:
            yield turn_row(before["question"], row["question"], row["question"])


def turn_row(earlier, asked, full):
    ids, places = follow_ups.encoded(earlier.split(), asked.split())
    kept = belonging(earlier.split(), asked.split(), full.split())
    points = [[p.start, p.stop, each] for p, each in zip(places, kept, strict=True)]
    return {"ids": ids, "pointer": "belongs", "lines": points}


def belonging(earlier, asked, full):
    """For each word of both turns, whether the full question has it. The closer turn goes first."""
    *turns, left = (
        [terms(w) or w.lower().strip("?.,!") for w in t] for t in (earlier, asked, full)
    )
    kept = [set(), set()]
    for at in sorted((1, 0), key=lambda at: -SequenceMatcher(None, turns[at], left).ratio()):
        for own, other, size in SequenceMatcher(None, turns[at], left).get_matching_blocks():
            kept[at].update(range(own, own + size))
            left[other : other + size] = [None] * size
    for at in (1, 0):  # a word that matters may have moved
        for own, word in enumerate(turns[at]):
            if own not in kept[at] and isinstance(word, frozenset) and word in left:
                kept[at].add(own)
                left.remove(word)
    return [own in kept[at] for at in (0, 1) for own in range(len(turns[at]))]


def from_tools(scenes):
    """An agent's sentences, with the calls and results before them."""
    for scene in scenes:
        messages = []
        for at, call in enumerate(scene["calls"]):
            asked = {"id": str(at), "name": call["tool"], "args": call.get("arguments") or {}}
            about = {"name": call["tool"], "status": "error" if call.get("failed") else "success"}
            result = ToolMessage(str(call["result"]), tool_call_id=str(at), **about)
            messages += [AIMessage("", tool_calls=[asked]), result]
        for side, labels in [("backed", FULL), ("unbacked", NOT_FULL)]:
            for claim in scene.get(side) or []:
                passages = with_tool_results(messages, claim)
                yield example("tool", claim, passages, labels, scene["question"])


def from_copies(sets, names):
    """A sentence word for word, in reply to a question that it fits and one that it misleads."""
    for row in (row for name in names for row in pairs_in(sets, name)):
        for copy in row["copies"]:
            claim, passages = copy["quotes"][0], [row["passage"]]
            if len(claim.split()) < 45 and "|" not in claim:
                fits = random.choice(BROAD) if random.random() < 0.4 else copy["fits"]
                yield example("copy", claim, passages, FULL, fits, quotes=copy["quotes"])
                yield example("copy", claim, passages, NONE, copy["misleads"])


def questions_of(name):
    return read_rows(QUESTIONS / f"{name}.jsonl")


def scenes():
    return read_rows(CLAIMS / "tools.jsonl")
