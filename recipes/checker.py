"""The critic's first five rounds of training, which teach it support alone."""

import random

from recipes import checker_examples as examples
from recipes import checker_records as records
from recipes.checker_asides import from_asides
from selfrag_graph.backends.local import checker, evidence


def rows_of(all_examples, words=evidence.MAX_WORDS, spare=0):
    """Tokenize. A true claim whose quote wasn't among the chosen lines would teach guessing."""
    for kind, request, labels, quotes in all_examples:
        (ids, places), shown = checker.encoded(request, words, spare)
        backs = [line.quote in quotes for line in shown]
        lines = [[p.start, p.stop, b] for p, b in zip(places, backs, strict=True) if quotes]
        read = {line.quote for line in shown}
        unread = {line.quote for line in evidence.lines_in(request.passages)} - read
        if unread.isdisjoint(quotes):
            yield {"kind": kind, "ids": ids, "labels": labels, "pointer": "backs", "lines": lines}


def first_round(args):
    """Mostly near misses, and with short evidence, so that more fit in the time."""
    real, invented = list(examples.from_documents(args.sets)), list(examples.from_invented())
    return [
        *rows_of(some_pairs(real, 2300), words=50),
        *rows_of([*some_pairs(real, 250), *some_pairs(invented, 550)]),
        *rows_of(random.sample(list(examples.from_public(args.data, "train")), 1500), words=110),
        *rows_of([*records.from_records(200), *records.from_empty_results(70)]),
        *rows_of(records.from_sums(40)),
        *rows_of(examples.from_remarks(args.sets, "train"), words=30),
    ]


def second_round(args):
    """Mostly what one round leaves weak: long claims, figures changed round, and remarks."""
    public = list(examples.from_public(args.data, "train"))
    long = [each for each in public if each.kind in ("ragtruth-qa", "ragtruth-summary", "wice")]
    return [
        *rows_of(random.sample(long, 1600)),
        *rows_of(some_pairs(list(examples.from_documents(args.sets)), 220), words=50),
        *rows_of(some_pairs(list(examples.from_invented()), 450)),
        *rows_of([*examples.from_exchanges(args.sets), *records.from_exceptions(90)]),
        *rows_of([*records.from_records(40), *records.from_empty_results(90)]),
        *rows_of([*records.from_sums(15), *records.from_conversions(60)]),
        *rows_of(examples.from_remarks(args.sets, "train"), words=20),
    ]


def third_round(args):
    """Some of each kind, mostly with as much evidence as is read in use."""
    public = list(examples.from_public(args.data, "train"))
    long = [each for each in public if each.kind in ("ragtruth-qa", "ragtruth-summary", "factcg")]
    remarks = list(examples.from_remarks(args.sets, "train"))
    return [
        *rows_of([*random.sample(long, 450), *random.sample(public, 150)]),
        *rows_of(some_pairs(list(examples.from_documents(args.sets)), 480)),
        *rows_of(some_pairs(list(examples.from_invented()), 250)),
        *rows_of(examples.from_short_replies(args.sets), words=40),
        *rows_of([*records.from_records(50), *records.from_empty_results(60)]),
        *rows_of([*records.from_sums(10), *records.from_conversions(20)]),
        *rows_of([*records.from_exceptions(20), *random.sample(remarks, 250)]),
        *rows_of(remarks, words=20),
    ]


def balanced_round(args):
    """As many true claims as false from each source, so that one threshold suits them all."""
    public, drawn = list(examples.from_public(args.data, "train")), []
    for source, count in [("ragtruth-qa", 200), ("ragtruth-summary", 50), ("wice", 130)]:
        for true in (True, False):
            pool = [e for e in public if e.kind == source and (e.labels == examples.FULL) == true]
            drawn += random.sample(pool, count)
    drawn += some_pairs(list(examples.without_their_source(public)), 110)
    drawn += some_pairs(list(examples.from_documents(args.sets)), 200)
    drawn += some_pairs(list(examples.from_invented()), 150)
    drawn += [*records.from_records(30), *records.from_empty_results(50)]
    drawn += [*records.from_sums(8), *records.from_conversions(15), *records.from_exceptions(15)]
    remarks = list(examples.from_remarks(args.sets, "train"))
    return [
        *rows_of([*drawn, *random.sample(remarks, 60)], spare=evidence.SPARE_WORDS),
        *rows_of(some_pairs(list(examples.from_short_replies(args.sets)), 40), words=40),
        *rows_of(random.sample(remarks, 350), words=20),
    ]


def last_round(args):
    """More of the same, with what an agent's answers add: headings, apologies, money and ranges."""
    return [
        *balanced_round(args),
        *rows_of(some_pairs(list(examples.from_documents(args.sets)), 200)),
        *rows_of([*examples.from_remarks(args.sets, "train"), *from_asides(args.sets, 300)]),
        *rows_of([*records.from_amounts(90), *records.from_ranges(110)]),
    ]


def some_pairs(drawn, count):
    """Draw neighbours together, since many are twins."""
    pairs = list(zip(drawn[::2], drawn[1::2], strict=False))
    return [each for pair in random.sample(pairs, min(count, len(pairs))) for each in pair]
