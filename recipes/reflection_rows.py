"""The shipped reflection model's training rows, as `selfrag train generator` reads them."""

import random
import re

from benchmarks.grading import read_rows
from selfrag_graph import Passage, Request
from selfrag_graph.backends.local.units import flat, length
from selfrag_graph.backends.reflection.tokens import Token, paragraph, unparse
from selfrag_graph.text.tables import header_of
from selfrag_graph.text.words import coverage
from selfrag_graph.training.examples import Example
from selfrag_graph.training.gold_labels import examples_from_answer, falsify

ANSWER_WORDS, WRONG_DRAFT_WORDS = 70, 30
SHARE_WITH_FALSE_DRAFTS = 0.25
SMALL_TALK = 450
PHRASE_QUESTIONS, SERVICE_QUESTIONS, SMALL_TALK_REPLIES, CREATIVE_REPLIES = 120, 150, 110, 30

# The gate's data has no replies to small talk. These are ours, by what the message is about.
REPLIES = {
    r"thank|appreciat|grateful|good job": "You're welcome!",
    r"bye|later|see you|farewell": "Goodbye!",
    r"how (are|have|is|'s)|what's up|doing": "I'm fine, thank you. What would you like to know?",
    r"^(hi|hello|hey|good (morning|evening))\b": "Hello! What would you like to know?",
    r"joke|funny|laugh|pun\b": "I'm not much good at jokes, but I can answer questions.",
    r"\byour?\b": "I'm an AI assistant that answers questions from your documents.",
}


def row(role, label, question, passage=None, draft=None):
    request = Request(question=question, passages=[passage] if passage else [], draft=draft)
    return Example.of(role, request, label).row()


def from_critic_examples(group):
    """One question's rows, from a section that answers it and the closest one that doesn't."""
    right = [example for example in group if example.answer][:1]
    wrong = [example for example in group if not example.answer][:1]
    for question, section, answer in [*right, *wrong]:
        passage = Passage(title=section.heading, text=text_of(section.lines))
        yield row("gate", "retrieve", question)
        yield row("relevance", "relevant" if answer else "irrelevant", question, passage)
        yield from cut_short(question, section, answer)
        if answer:
            yield answered(question, passage, section, answer)
        # A line that only seems to answer is supported, and of no use.
        others = [
            line
            for line in section.lines
            if line not in answer and length([line]) <= WRONG_DRAFT_WORDS
        ]
        if others and (not answer or random.random() < 0.3):
            draft = flat(max(others, key=lambda line: coverage(question, line.text)))
            yield row("support", "full", question, passage, draft)
            yield row("utility", "1", question, passage, draft)
            if random.random() < SHARE_WITH_FALSE_DRAFTS:
                for untrue in falsify(draft, passage.text, random):
                    yield row("support", "none", question, passage, untrue)
        if right and not answer and random.random() < SHARE_WITH_FALSE_DRAFTS:
            elsewhere = flat(min(right[0].answer, key=lambda line: line.start))
            if elsewhere not in passage.text:
                yield row("support", "none", question, passage, elsewhere)


def cut_short(question, section, answer):
    """The section up to each line. They share their tokens with the whole, so they cost little."""
    for count in range(1, len(section.lines)):
        lines = section.lines[:count]
        passage = Passage(title=section.heading, text=text_of(lines))
        label = "relevant" if answer.intersection(lines) else "irrelevant"
        yield row("relevance", label, question, passage)


def answered(question, passage, section, answer):
    """The whole response. Prose has a verdict after each sentence, and a list or code has one."""
    lines = [line for line in section.lines if line in answer]
    while len(lines) > 1 and length(lines) > ANSWER_WORDS:
        lines.pop()
    if lines[0].kind == "row":
        lines = [*filter(None, [header_of(lines[0], [*section.lines])]), *lines[:2]]
    prose = all(line.kind == "prose" for line in lines)
    segments = [flat(line) for line in lines] if prose else [text_of(lines)]
    pieces = [piece for segment in segments for piece in (Token.CONTINUE, segment, Token.FULL)]
    output = [*paragraph([passage]), Token.RELEVANT, *pieces[1:], Token.UTILITY_5]
    return {"instruction": question, "output": unparse(output)}


def text_of(lines):
    """Sentences side by side, and each list item, table row or code block on its own line."""
    text = ""
    for before, line in zip([None, *lines], lines, strict=False):
        in_prose = before and before.kind == line.kind == "prose"
        text += (" " if in_prose else "\n") + ("- " if line.kind == "item" else "")
        text += line.text if line.kind == "row" else flat(line)
    return text.strip()


def phrases(data):
    """Verdicts on short answers, which other writers give. A right one is rated 4, so that this
    model learns to judge a phrase and not to write one."""
    for source in random.sample(read_rows(data / "train/passages.jsonl"), PHRASE_QUESTIONS):
        asked, *others = random.sample(source["questions"], len(source["questions"]))
        passage = Passage(title=source["title"], text=source["text"])
        decoys = [other["answers"][0] for other in others]
        found = examples_from_answer(asked["question"], asked["answers"][0], passage, None, decoys)
        for example in found:
            yield example.row() | ({"label": "4"} if example.label == "5" else {})


def small_talk(data):
    messages = read_rows(data / "gate/train.jsonl")
    random.shuffle(messages)
    service = [m for m in messages if m["retrieve"] and m["question"].islower()]
    talk = [m for m in messages if not m["retrieve"]]
    for message in talk[:SMALL_TALK_REPLIES]:
        said = message["question"]
        fitting = [reply for about, reply in REPLIES.items() if re.search(about, said)]
        message["replies"] = fitting[:1] if said.islower() else []
    for at, message in enumerate([*service[:SERVICE_QUESTIONS], *talk[:SMALL_TALK]]):
        # People type either way, so neither capitals nor punctuation may give the label away.
        said = message["question"] if at % 2 else punctuated(message["question"])
        yield row("gate", "retrieve" if message["retrieve"] else "no", said)
        yield from (row("utility", "5", said, draft=each) for each in message.get("replies", []))


def punctuated(text):
    text = text.rstrip("?!.")
    asks = re.match(r"(?:wh|how|do|are|is|can|could|would)", text)
    return text[:1].upper() + text[1:] + ("?" if asks else random.choice(".! ").strip())


def creative(data):
    requests = [
        each
        for each in read_rows(data / "train/instructions.jsonl")
        if each["category"] == "creative_writing"
        and re.match(r"(?:Please )?(?:Write|Compose|Create|Tell me a)", each["instruction"])
        and len(each["instruction"]) < 200
    ]
    requests.sort(key=lambda each: (len(each["response"]) >= 400, random.random()))
    for each in requests[: 2 * CREATIVE_REPLIES]:
        yield row("gate", "no", each["instruction"])
        if len(each["response"]) < 400:
            yield row("utility", "5", each["instruction"], draft=each["response"])
