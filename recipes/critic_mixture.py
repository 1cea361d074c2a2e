"""The critic's last round: mostly answers, with follow-ups, new claims, and some of the old."""

import random
from itertools import chain

from benchmarks.grading import read_rows
from recipes import checker_examples as claims
from recipes import checker_records as records
from recipes import critic_examples as new
from recipes import examples
from recipes.checker import rows_of, some_pairs
from recipes.checker_asides import from_asides
from recipes.documents import SETS
from recipes.searches import rows_in

# How many are drawn. The sets have four times as many questions, which would be worth the time.
QUESTIONS, FOLLOW_UPS, SCENES, PAIRS, COPIES = 3050, 8000, 280, 305, 150
SQUAD, SELQA = 180, 125
PUBLIC_CLAIMS = {"ragtruth-qa": 84, "wice": 24, "ragtruth-summary": 12}


def mixed_round(args):
    names = [name for name, about in SETS.items() if about["use"] == "critic"]
    follow_ups = [new.follow_up_rows(rows) for _, rows in neighbours(names, FOLLOW_UPS, 25)]
    answers = [new.from_questions(args.sets, *each) for each in neighbours(names, QUESTIONS, 5)]
    return [
        *new.answer_rows(chain(*answers, public_answers(args))),
        *chain(*follow_ups),
        *rows_of(new.from_tools(random.sample(new.scenes(), SCENES)), words=60),
        *rows_of(some_pairs([*claims.from_documents(args.sets)], PAIRS), words=35),
        *rows_of(some_pairs([*new.from_copies(args.sets, names)], COPIES), words=30),
        *as_before(args),
    ]


def neighbours(names, count, size):
    """Draw questions in runs, since a near miss follows the question that it is the twin of."""
    sets = {name: new.questions_of(name) for name in names}
    runs = [
        (n, rows[at : at + size]) for n, rows in sets.items() for at in range(0, len(rows), size)
    ]
    return random.sample(runs, count // size)


def public_answers(args):
    corpus = {row["id"]: row for row in read_rows(args.data / "short/corpus.jsonl")}
    yield from new.from_paragraphs(
        rows_in(args.data / "short/tune.jsonl", "short", "train"), corpus
    )
    for file in (args.data / "tables/tune.jsonl", args.sets / "annual-reports/questions.jsonl"):
        yield from new.from_tables(rows_in(file, "tables", "train"))
    yield from chain(*examples.from_squad(args.data, SQUAD, new.SIZES))
    yield from chain(*examples.from_selqa(args.data, SELQA, new.SIZES))


def as_before(args):
    """Some of each kind of claim from the earlier rounds, so that they aren't forgotten."""
    public = [*claims.from_public(args.data, "train")]
    for source, count in PUBLIC_CLAIMS.items():
        for true in (True, False):
            pool = [e for e in public if e.kind == source and (e.labels == claims.FULL) == true]
            yield from rows_of(random.sample(pool, count), words=110)
    yield from rows_of(some_pairs([*claims.from_invented()], 96))
    yield from rows_of([*records.from_empty_results(24), *records.from_sums(12)])
    for made in (records.from_amounts, records.from_ranges, records.from_conversions):
        yield from rows_of(made(12))
    remarks = random.sample([*claims.from_remarks(args.sets, "train")], 120)
    replies = some_pairs([*claims.from_short_replies(args.sets)], 24)
    yield from rows_of([*remarks, *from_asides(args.sets, 24), *replies], words=20)
