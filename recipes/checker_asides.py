"""Examples of headings, lead-ins and admissions, which name a topic and claim nothing about it."""

import random

import yaml

from recipes.checker_examples import CLAIMS, EMPTY, NOT_FULL, example, page_of, with_pairs
from recipes.checker_records import TOOLS
from selfrag_graph import Passage
from selfrag_graph.text.words import coverage

WORDINGS = yaml.safe_load((CLAIMS / "asides.yaml").read_text())
RESULTS = {"no answer": "The documents gave no answer.", "failure": "The tool failed."}
OPENINGS = ["", "These are included:", "You will need:", "It supports the following:"]


def from_asides(sets, count):
    """Each comes with a look-alike that does claim something. Topics are real sections' names."""
    rows = [row for rows in with_pairs(sets, "train") for row in rows]
    named = [(row, topic) for row in rows if (topic := _topic(row["passage"]))]
    for row, topic in random.sample(named, count):
        [kind], tool = random.choices(list(WORDINGS), [6, 2, 1.5]), random.choice(list(TOOLS))
        [page] = page_of(row, rows)
        evidence = Passage(text=RESULTS[kind], title=tool) if kind in RESULTS else page
        topic = topic if random.random() < 0.7 else random.choice(named)[1]
        service = f"the {tool.split('_')[1]} {random.choice(['system', 'lookup', 'tool', 'API'])}"
        question = random.choice(["", *row["questions"][:1]])
        before = random.choice(["", "", "Hello!", random.choice(row["pairs"])["true"]])
        for side, labels in [("idle", EMPTY), ("claiming", NOT_FULL)]:
            wording = random.choice(WORDINGS[kind][side])
            said = wording.format(t=topic.lower(), T=topic, s=service)
            yield example("aside", said, [evidence], labels, question, before)
        other = random.choice(named)[1]
        if random.random() < 0.3 and not coverage(other, f"{evidence.heading} {evidence.text}"):
            # As a list's item or a bare answer, the same words are a claim.
            said = other + random.choice(["", "", "."])
            yield example("aside", said, [evidence], NOT_FULL, question, random.choice(OPENINGS))


def _topic(passage):
    """A heading of a few plain words is a topic, where a longer one may be a statement."""
    name = passage.heading.split(" > ")[-1]
    return name if len(name.split()) <= 3 and name.replace(" ", "").isalpha() else None
