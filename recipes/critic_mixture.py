"""The critic's last round: mostly answers, with follow-ups, new claims, and some of the old."""

import random
from itertools import chain

from benchmarks.grading import read_rows
from recipes import checker_examples as claims
from recipes import checker_records as records
from recipes import critic_examples as new
from recipes import critic_written as written
from recipes import examples
from recipes.checker import rows_of, some_pairs
from recipes.checker_asides import from_asides
from recipes.documents import SETS
from recipes.searches import rows_in

# How many are drawn. The sets have more, which would be worth the time.
QUESTIONS, FOLLOW_UPS, PAIRS, COPIES = 6600, 9600, 800, 245
SQUAD, SELQA = 285, 255
PUBLIC_CLAIMS = {"ragtruth-qa": 150, "wice": 37, "ragtruth-summary": 12}


def mixed_round(args):
    names = [name for name, about in SETS.items() if about["use"] == "critic"]
    follow_ups = [new.follow_up_rows(rows) for _, rows in neighbours(names, FOLLOW_UPS, 25)]
    answers = [new.from_questions(args.sets, *each) for each in neighbours(names, QUESTIONS, 5)]
    return [
        *new.answer_rows(chain(*answers, public_answers(args), written_answers(args))),
        *chain(*follow_ups),
        *(new.turn_row(**row) for row in written.rows("turns")),
        *rows_of(new.from_tools(new.scenes()), words=60),
        *rows_of(some_pairs([*claims.from_documents(args.sets)], PAIRS), words=35),
        *rows_of(some_pairs([*new.from_copies(args.sets, names)], COPIES), words=30),
        *rows_of(some_pairs([*written.from_rows(written.rows("pages"))], 20)),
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
    def tuning(name):
        return rows_in(args.data / name / "tune.jsonl", name, "train")

    def corpus(name):
        return read_rows(args.data / name / "corpus.jsonl")

    yield from new.from_paragraphs(tuning("short"), {row["id"]: row for row in corpus("short")})
    for name in ("manual", "natural"):
        yield from new.from_gold(tuning(name), corpus(name))
    reports = rows_in(args.sets / "annual-reports/questions.jsonl", "tables", "train")
    yield from new.from_tables([*tuning("tables"), *reports])
    yield from chain(*examples.from_squad(args.data, SQUAD, new.SIZES))
    yield from chain(*examples.from_selqa(args.data, SELQA, new.SIZES))


def written_answers(args):
    paragraphs = read_rows(args.data / "train/passages.jsonl")
    yield from written.from_traps(written.rows("traps"), paragraphs)
    yield from written.from_hops(written.rows("hops"))
    yield from written.from_pages(written.rows("pages"))


def as_before(args):
    """Some of each kind of claim from the earlier rounds, so that they aren't forgotten."""
    public = [*claims.from_public(args.data, "train")]
    for source, count in PUBLIC_CLAIMS.items():
        for true in (True, False):
            pool = [e for e in public if e.kind == source and (e.labels == claims.FULL) == true]
            yield from rows_of(random.sample(pool, count), words=110)
    yield from rows_of(some_pairs([*claims.without_their_source(public)], 26), words=110)
    yield from rows_of(some_pairs([*claims.from_invented()], 320))
    yield from rows_of([*records.from_empty_results(37), *records.from_sums(12)])
    for made in (records.from_amounts, records.from_ranges, records.from_conversions):
        yield from rows_of(made(24))
    remarks = random.sample([*claims.from_remarks(args.sets, "train")], 225)
    replies = some_pairs([*claims.from_short_replies(args.sets)], 50)
    yield from rows_of([*remarks, *from_asides(args.sets, 50), *replies], words=20)
