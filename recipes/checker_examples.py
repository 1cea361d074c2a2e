"""The checker's examples: the pairs in `claims/`, more that rules make, and public claims."""

import random
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.grading import read_rows
from recipes.documents import QUESTIONS, SETS
from selfrag_graph import Passage, Request
from selfrag_graph.backends.local.rules.figures import figures
from selfrag_graph.corpus.chunking import chunk, title_in
from selfrag_graph.roles import Segment
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, keywords

CLAIMS = Path(__file__).parent / "claims"
USES = {
    "test": ["basecamp", "httpx", "jellyfin", "lets-encrypt"],
    "tune": ["civicactions", "login-gov", "poetry"],
}
USES["train"] = [name for name in SETS if name not in USES["test"] + USES["tune"]]

FULL, PARTIAL, NONE, EMPTY = ("full",), ("partial",), ("none",), ("empty",)
NOT_FULL = ("partial", "none")
NEGATED = {"can": "No, you can't.", "do": "No, you don't."}


class Example(NamedTuple):
    kind: str
    request: Request
    labels: tuple[str, ...]
    """Any of them is right."""
    quotes: tuple[str, ...] = ()


def example(kind, claim, passages, labels, question="", before="", quotes=()):
    earlier = [Segment(text=before)] if before else []
    request = Request(question=question, draft=claim, passages=passages, earlier=earlier)
    return Example(kind, request, labels, tuple(quotes))


@cache
def pairs_in(sets, name):
    """Join a set's pairs to their passages, and to the questions that people ask about those."""
    files, asked, rows = SETS[name]["files"], read_rows(QUESTIONS / f"{name}.jsonl"), []
    texts = [(sets / name / "docs" / file).read_bytes().decode() for file in files]
    sections = [{c.start: c.section for c in chunk(text, title_in(text))} for text in texts]
    for row in read_rows(CLAIMS / f"{name}.jsonl"):
        at, start, end = row["passage"]
        text, title = texts[at], title_in(texts[at]) or Path(files[at]).stem
        questions = [
            each["question"]
            for each in asked
            if any(p[0] == at and start <= p[1] < end for p in each.get("answered") or each["near"])
        ]
        pairs = [p | {"quotes": [text[a:b] for a, b in p["quote"]]} for p in row["pairs"]]
        passage = Passage(text=text[start:end], title=title, section=sections[at].get(start))
        copies = [pair for pair in pairs if pair["kind"] == "copy"]
        pairs = [pair for pair in pairs if pair["kind"] != "copy"]
        rows.append({"passage": passage, "pairs": pairs, "copies": copies, "questions": questions})
    return rows


def twins(pair, passages, question="", befores=("", "")):
    question, quotes = pair.get("question", question), pair.get("quotes", ())
    befores, wrong = pair.get("before", befores), PARTIAL if pair["kind"] == "addition" else NONE
    yield example(pair["kind"], pair["true"], passages, FULL, question, befores[0], quotes)
    yield example(pair["kind"], pair["false"], passages, wrong, question, befores[1])


def held_out(sets, use):
    """Each pair with just its passage, as it was written."""
    for row in (row for name in USES[use] for row in pairs_in(sets, name)):
        for pair in row["pairs"]:
            yield from twins(pair, [row["passage"]])


def with_pairs(sets, use):
    """For each set, its passages that have pairs."""
    return [[row for row in pairs_in(sets, name) if row["pairs"]] for name in USES[use]]


def from_documents(sets):
    """Each call draws other surroundings for a pair: evidence, a question, a sentence before."""
    for rows in with_pairs(sets, "train"):
        for at, row in enumerate(rows):
            near = [each for each in rows[max(at - 3, 0) : at + 4] if each is not row]
            for pair in row["pairs"]:
                asked = [
                    *row["questions"],
                    *filter(None, (p.get("question") for p in row["pairs"])),
                ]
                question = random.choice(asked) if asked and random.random() < 0.45 else ""
                others = [p for p in row["pairs"] if p is not pair and "question" not in p]
                before = ""
                if others and "question" not in pair and random.random() < 0.4:
                    before = random.choice(others)[random.choice(["true", "true", "false"])]
                yield from twins(pair, _evidence(pair, row, near), question, (before, before))
                if "question" not in pair:
                    yield from _by_rule(pair, row, others, random.choice(near), question)


def _evidence(pair, row, near):
    """Its passage alone, among its neighbours, or cut down to the lines that matter."""
    passage, luck = row["passage"], random.random()
    if luck < 0.15 and not any("|" in quote for quote in pair["quotes"]):
        return [passage.model_copy(update={"text": "\n\n".join(pair["quotes"])})]
    others = [each["passage"] for each in random.sample(near, 2)] if luck > 0.8 else []
    return random.sample([passage, *others], 1 + len(others))


def _by_rule(pair, row, others, elsewhere, question):
    passage, claim, quoted = row["passage"], pair["true"], " ".join(pair["quotes"])
    rest = passage.text
    for quote in pair["quotes"]:
        rest = rest.replace(quote, "")

    def made(kind, claim, labels, passages=(passage,), **fields):
        return example(kind, claim, list(passages), labels, question, **fields)

    swaps = [
        (old.text, new.text)
        for old in figures(claim)
        for new in figures(rest)
        if old.unit and old.unit == new.unit and old.text in quoted and new.text not in quoted
        if old.value != new.value
    ]
    swaps += [
        (old, new)
        for old in re.findall(r"`[^`\n]+`", claim)
        for new in re.findall(r"`[^`\n]{3,30}`", rest)
        if old in quoted and new.strip("`") not in quoted + claim
    ]
    if swaps and random.random() < 0.5:
        yield made("swapped", claim.replace(*random.choice(swaps)), NONE)
    luck, foreign = random.random(), random.choice(elsewhere["pairs"])
    if luck < 0.15 and coverage(claim, f"{passage.heading} {rest}") < 0.45:
        # The question, or the sentence before, may say it all. Neither is evidence.
        left = [passage.model_copy(update={"text": rest})]
        yield made("unbacked", claim, NOT_FULL, left, before=random.choice(["", "", claim]))
    elif 0.15 <= luck < 0.22 and coverage(claim, elsewhere["passage"].text) < 0.4:
        yield made("unbacked", claim, NONE, [elsewhere["passage"]])
    elif 0.22 <= luck < 0.32 and others and "question" not in foreign:
        second = random.choice(others)
        both = [*pair["quotes"], *second["quotes"]]
        yield made("joined", _joined(claim, second["true"]), FULL, quotes=both)
        if coverage(foreign["true"], passage.text) < 0.4:
            yield made("joined", _joined(claim, foreign["true"]), PARTIAL)
    elif 0.32 <= luck < 0.42 and "question" not in foreign:
        two, both = [passage, elsewhere["passage"]], [*pair["quotes"], *foreign["quotes"]]
        yield made("joined", _joined(claim, foreign["true"]), FULL, two, quotes=both)


def _joined(*claims):
    first, second = random.sample(claims, 2)
    return f"{first.rstrip('.')}, and {second[:1].lower()}{second[1:]}"


def from_invented():
    rows = read_rows(CLAIMS / "invented.jsonl")
    for row in rows:
        for pair in row["pairs"]:
            others = [each["text"] for each in random.sample(rows, random.choice([0, 0, 0, 1]))]
            yield from twins(pair, random.sample([row["text"], *others], 1 + len(others)))


def from_exchanges(sets):
    """A sentence as it stands, and with its two figures changed round."""
    texts = [row["text"] for row in read_rows(CLAIMS / "invented.jsonl")]
    rows = [row for rows in with_pairs(sets, "train") for row in rows]
    texts += [quote for row in rows for pair in row["pairs"] for quote in pair["quotes"]]
    for said in dict.fromkeys(span.text for text in texts for span in split_sentences(text)):
        parts = re.split(r"(?<![\w.:/-])(\d+(?:[.,:]\d+)*)(?![\w/-])", said)
        # In "3 or 4" the order may not matter.
        if len(parts) == 5 and len(parts[2].split()) > 2 and len(said) < 140 and "|" not in said:
            before, first, between, second, after = parts
            if first != second:
                yield example("exchange", said, [said], FULL)
                yield example("exchange", before + second + between + first + after, [said], NONE)


def from_short_replies(sets):
    """A true reply that opens with yes or no, cut down to that, and its opposite."""
    rows = [row for rows in with_pairs(sets, "train") for row in rows]
    invented = [row | {"passage": row["text"]} for row in read_rows(CLAIMS / "invented.jsonl")]
    for row in rows + invented:
        for pair in row["pairs"]:
            if "question" in pair and pair["true"].startswith(("Yes,", "Yes.", "No,", "No.")):
                replies = ["Yes.", "No."]
                if (opening := pair["question"].split()[:2]) in (["Can", "I"], ["Do", "I"]):
                    verb = opening[0].lower()
                    replies = random.choice([replies, [f"Yes, you {verb}.", NEGATED[verb]]])
                true, false = replies if pair["true"].startswith("Yes") else replies[::-1]
                short = pair | {"kind": "short reply", "true": true, "false": false}
                yield from twins(short, [row["passage"]])


def from_remarks(sets, use):
    """Greetings and the like, and sentences that sound like them and do claim something."""
    rows = [row for rows in with_pairs(sets, use) for row in rows if row["questions"]]
    for at, remark in enumerate(read_rows(CLAIMS / "remarks.jsonl")):
        if (at % 8 == 0) == (use == "tune"):
            row = random.choice(rows)
            question = random.choice(["", random.choice(row["questions"])])
            before = random.choice(["", random.choice(row["pairs"])["true"]])
            labels = NOT_FULL if remark["claims"] else EMPTY
            yield example("remark", remark["text"], page_of(row, rows), labels, question, before)


def page_of(row, rows):
    """Its passage and the next few as one, so that short evidence isn't what marks a remark."""
    at = rows.index(row)
    texts = [each["passage"].text for each in rows[at : at + random.choice([1, 3, 4, 5])]]
    return [Passage(text="\n\n".join(texts), title=random.choice([None, row["passage"].title]))]


# How often a source's supported claims are drawn, and how often its others.
DRAWS = {
    "ragtruth-qa": (1, 3),
    "ragtruth-summary": (0.6, 3),
    "factcg": (1, 0.6),
    "summedits": (0.5, 0.35),
    "begin": (0.3, 0.25),
    "fever-symmetric": (0.5, 0.5),
    "wice": (3, 2),
}


def from_public(data, use):
    """One row in six is kept out of training."""
    rows = read_rows(data / "support/train.jsonl")
    rows += [r | {"source": "wice", "claims": [r]} for r in read_rows(data / "support/tune.jsonl")]
    for at, row in enumerate(rows):
        source = row["source"]
        for claim in row["claims"] if (at % 6 == 0) == (use == "tune") else []:
            full = claim["label"] == "full"
            # BEGIN counts a sentence that claims nothing as unsupported.
            labels = FULL if full else NOT_FULL + EMPTY * (source == "begin")
            times = 1 if use == "tune" else int(DRAWS[source][not full] + random.random())
            for _ in range(times):
                asks = source == "ragtruth-qa" and use == "train" and random.random() < 0.6
                topic = keywords(random.choice(row["claims"])["claim"].lower())[:5]
                question = f"{random.choice(['how to', 'what is', 'why'])} {' '.join(topic)}"
                yield example(source, claim["claim"], row["evidence"], labels, question * asks)


def without_their_source(public):
    """A model's true sentence, and the same once the line that it came from is gone."""
    for each in public:
        if each.kind == "ragtruth-qa" and each.labels == FULL:
            claim, texts = each.request.draft, [p.text for p in each.request.passages]
            lines = [span.text for text in texts for span in split_sentences(text)]
            source = max(lines, key=lambda line: coverage(claim, line))
            left = [text.replace(source, "") for text in texts]
            if coverage(claim, " ".join(texts)) - coverage(claim, " ".join(left)) >= 0.3:
                yield each
                yield example("unbacked", claim, left, NOT_FULL, each.request.question)
