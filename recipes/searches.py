"""Every training question with what a search finds for it. Searches are saved."""

from zlib import crc32

from rich.progress import track

from benchmarks.grading import holds, read_rows
from recipes.documents import SETS, write_rows
from selfrag_graph import Corpus, Passage
from selfrag_graph.backends.local.follow_ups import standing_alone
from selfrag_graph.text.markup import readable
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, terms

PUBLIC = ("manual", "helpdesk", "tables", "natural")
DEPTH = 15


def searches(data, sets, work):
    """The rows to train on, each with its `set` and the passages `found`."""
    rows = []
    for name, about in SETS.items():
        if about["use"] == "train":
            rows += searched(name, sets / name / "questions.jsonl", sets / name / "docs", work)
    for name in PUBLIC:
        rows += searched(name, data / name / "tune.jsonl", data / name / "corpus.jsonl", work)
    return [row for row in rows if use_of(row) == "train"]


def rows_in(file, name, use):
    """The questions of a file that have one use, `train` or `fit`."""
    rows = [row | {"set": name, "line": at} for at, row in enumerate(read_rows(file))]
    return [row for row in rows if use_of(row) == use]


def use_of(row):
    """A labelled set has one use. The public `tune` files are divided, most of them by document."""
    if "passages" in row:
        return ("train", "train", "fit")[crc32(row["passages"][0]["id"].encode()) % 3]
    if row["set"] in SETS:
        return SETS[row["set"]]["use"]
    if row["set"] == "short":
        return "train" if row["line"] % 10 < 7 else "fit"
    return ("train", "fit")[crc32((row["gold"] or [row["question"]])[0].encode()) % 2]


def answering(row, passage):
    """The texts that answer in a passage: [] if none does, and None if the labels can't tell."""
    if "places" in row:
        return [place["text"] for place in places_in(row, passage)] if row["answers"] else []
    if "passages" in row:
        return [line for line in passage.text.split("\n") if holds(line, row["answers"])]
    if passage.id not in row["gold"] or not row["answers"]:
        return []
    lines = [span.text for span in split_sentences(readable(passage.text))]
    told = " ".join(row["answers"])
    return [line for line in lines if terms(line) and coverage(line, told) >= 0.6] or None


def places_in(row, passage):
    start, end = passage.start + passage.repeated, passage.start + len(passage.text)
    return [
        place
        for place in row["places"]
        if place["id"] == passage.id and place["start"] < end and place["end"] > start
    ]


def is_among(line, texts):
    said = " ".join(line.text.split())
    return any(said in text or text in said for text in (" ".join(t.split()) for t in texts))


def searched(name, questions, documents, work):
    saved = work / f"{name}.jsonl"
    if not saved.exists():
        rows = read_rows(questions)
        corpus = Corpus(work / f"{name}-store")
        if "passages" not in rows[0]:
            corpus.add(documents)
        for row in track(rows, name):
            earlier = [m["content"] for m in row.get("history", []) if m["role"] == "user"]
            row["question"] = standing_alone([*earlier, row["question"]])
            found = row.get("passages") or corpus.search(row["question"], k=DEPTH)
            row |= {"set": name, "found": [Passage.model_validate(p).model_dump() for p in found]}
        write_rows(saved, rows)
    return [
        row | {"found": [Passage.model_validate(passage) for passage in row["found"]]}
        for row in read_rows(saved)
    ]
