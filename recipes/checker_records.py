"""Examples that rules make from records: tools' results, small tables, sums, and empty results."""

import json
import random
from datetime import date, timedelta

import yaml

from benchmarks.grading import read_rows
from recipes.checker_examples import CLAIMS, EMPTY, FULL, NONE, NOT_FULL, PARTIAL, example
from selfrag_graph import Passage

TOOLS = yaml.safe_load((CLAIMS / "records.yaml").read_text())
NOTHING = [
    *("[]", "{}", "null", '{"results": []}', '{"count": 0, "items": []}', "No results."),
    *('{"error": "not found"}', '{"error": {"code": 503, "message": "unavailable"}}'),
    *("The tool returned nothing.", "The tool failed.", "The documents gave no answer."),
]
ADMISSIONS = [
    *("I couldn't find {n}.", "I wasn't able to find any record of {n}.", "I don't see {n} here."),
    *("Sorry, my search for {n} came back empty.", "I was unable to look up {n} just now."),
    *("Unfortunately I have no information on {n}.", "I didn't get any results for {n}."),
    *("Could you double-check that {n} is right?", "Did you mean {n}, or another one?"),
    *("Can you tell me more about {n}?", "Would you like me to try {n} again?"),
    *("I'm sorry, but I can't tell you the {f} of {n}.", "I don't know the {f} for {n}."),
]
GOODS = ["ticket", "chair", "lesson", "badge", "permit", "locker", "towel", "map", "parcel", "key"]
UNITS = [("week", 7, "days"), ("year", 12, "months"), ("hour", 60, "minutes"), ("day", 24, "hours")]
SPANS = [
    ("The {} is valid for {}.", "You can use the {} for {}."),
    ("A new {} takes {}.", "You'll wait {1} for a new {0}."),
    ("We hold each {} for {}.", "Your {} is kept for {}."),
]
RULES = ["A {0} costs ${1}", "You get {1} days to collect a {0}", "The {0} desk closes at {1}"]
CURRENCIES = {"USD": "$", "GBP": "£", "EUR": "€", "INR": "₹"}
SCALES = ["Band", "Level", "Zone", "Age", "Year", "Tier", "Floor", "Size"]
CASES = ["on Sundays", "for members", "in August", "if you book online", "during exams", "abroad"]


def from_records(count):
    for _ in range(count):
        tool, key, fields, records = _records()
        name, record = random.choice(list(records.items()))
        shown, lacking = random.sample(list(fields), len(fields) - 1), {*fields}
        lacking, field = (lacking - {*shown}).pop(), shown[0]
        rows = [{key: n} | {f: r[f] for f in fields if f in shown} for n, r in records.items()]
        about = f"{key}: {name}" if len(rows) == 1 and random.random() < 0.5 else None
        if about and random.random() < 0.6:
            del rows[0][key]
        evidence = [Passage(text=_written(rows), title=random.choice([tool, None]), section=about)]
        question = random.choice(["", "", f"Tell me about {name}.", f"{field} of {name}?"])

        rivals = [r[field] for r in records.values()]
        rivals += [record[f] for f in shown if type(record[f]) is type(record[field]) is not str]
        rivals = [v for v in rivals if v != record[field]] or [_other(fields[field], record[field])]
        seed = random.random()
        true, false = (_said(fields[field], name, v, seed) for v in (record[field], rivals[-1]))
        wrong, luck = NONE, random.random()
        if luck < 0.4:
            extra = lacking if luck < 0.15 else shown[1]
            second = _said(fields[extra], name, record[extra])
            both = f"{true[:-1]}, and {second}"
            false, wrong = (both, PARTIAL) if luck < 0.15 else (f"{false[:-1]}, and {second}", NONE)
            true = true if luck < 0.15 else both
        elif luck < 0.5:
            false = _said(fields[lacking], name, record[lacking])
        yield example("record", true, evidence, FULL, question)
        yield example("record", false, evidence, wrong, question)


def from_empty_results(count):
    """Admitting that nothing came back claims nothing. Any fact is then made up."""
    remarks = [row for at, row in enumerate(read_rows(CLAIMS / "remarks.jsonl")) if at % 8]
    for _ in range(count):
        tool, key, fields, records = _records()
        (name, record), field = random.choice(list(records.items())), random.choice(list(fields))
        nothing = [Passage(text=random.choice(NOTHING), title=tool, section=f"{key}: {name}")]
        found = [Passage(text=_written([{key: name} | record]), title=tool)]
        question, remark = random.choice(["", f"Look up {name}."]), random.choice(remarks)
        admission = random.choice(ADMISSIONS).format(n=name, f=field.split("_")[0])
        fact = _said(fields[field], name, record[field])
        fact = random.choice([fact, fact, f"{admission[:-1]}, but {fact}"])
        yield example("empty result", admission, nothing, EMPTY, question)
        yield example("empty result", fact, nothing, NONE, question)
        labels = NOT_FULL if remark["claims"] else EMPTY
        yield example("remark", remark["text"], random.choice([nothing, found]), labels, question)


def from_sums(count):
    """A rule has checked the arithmetic and added its working. The rest is for the checker."""
    for _ in range(count):
        (a, b, c), n = random.sample(GOODS, 3), random.randint(2, 9)
        x, y = random.sample(range(3, 90), 2)
        price = random.choice(["A {} costs ${}.", "Each {} is ${}.", "We charge ${1} per {0}."])
        text = f"{price.format(a, x)} {price.format(b, y)}"
        if random.random() < 0.5:
            text = f"{text} You {random.choice(['booked', 'need', 'asked for'])} {n} {a}s."
            total, working, things = n * x, f"{n} {a}s × ${x}", [f"{n} {a}s", f"{n} {b}s"]
        else:
            total, working = x + y, f"${x} + ${y}"
            things = [f"{a} and {b}", f"{a} and {c}"]
        wording = random.choice(
            ["Your {} come to ${}.", "In total, the {} are ${}.", "You pay ${1} for the {0}."]
        )
        text += f"\n\nThe sum is ${total} ({working} = ${total})."
        for thing, labels in zip(things, (FULL, NOT_FULL), strict=True):
            yield example("sum", wording.format(thing, total), [text], labels)


def from_conversions(count):
    """The same time in other units, and another time."""
    for _ in range(count):
        (unit, ratio, small), thing = random.choice(UNITS), random.choice(GOODS)
        (stated, claimed), counts = random.choice(SPANS), random.sample([1, 2, 3, 4], 2)
        text = stated.format(thing, f"{counts[0] * ratio} {small}")
        for n, labels in zip(counts, (FULL, NONE), strict=True):
            time = f"{['one', 'two', 'three', 'four'][n - 1]} {unit}{'s' * (n > 1)}"
            yield example("conversion", claimed.format(thing, time), [text], labels)


def from_exceptions(count):
    """A rule and its exception, in other words, and with their figures changed round."""
    for _ in range(count):
        rule, thing, case = random.choice(RULES), random.choice(GOODS), random.choice(CASES)
        x, y = random.sample(range(2, 13), 2)
        stated, claimed = random.choices([", or", ", but", " as a rule, and", " normally, or"], k=2)
        sign = "$" * ("$" in rule)
        text, true, false = (
            f"{rule.format(thing, a)}{joint} {sign}{b} {case}."
            for a, joint, b in [(x, stated, y), (x, claimed, y), (y, claimed, x)]
        )
        yield example("exception", true, [text], FULL)
        yield example("exception", false, [text], NONE)


def from_amounts(count):
    """The same money written another way, and then another amount or currency."""
    for _ in range(count):
        (code, sign), (_, other_sign) = random.sample(list(CURRENCIES.items()), 2)
        x, y = random.choice([random.sample(range(1000, 30000, 50), 2), _with_cents()])
        thing, places = random.choice(GOODS), ".2f" if isinstance(x, float) else ""
        field = random.choice(["amount", "price", "cost", "fee"])
        texts = [
            _written([{"item": thing, field: x, "currency": code}]),
            f"The {field} of a {thing} is {sign}{x:{places}}.",
            f"For each {thing} we charge {x:{places}} {code}.",
        ]
        [text] = random.choices(texts, [2, 2, 1])
        wording = random.choice(["A {} costs {}.", "You'll pay {1} for the {0}.", "The {} is {}."])
        wrong = random.choice([(sign, y), (other_sign, x)])
        for (mark, amount), labels in [((sign, x), FULL), (wrong, NONE)]:
            yield example(
                "amount", wording.format(thing, f"{mark}{amount:,{places}}"), [text], labels
            )


def from_ranges(count):
    """A figure within a range has that range's value, and not its neighbour's."""
    for _ in range(count):
        scale, thing, start = random.choice(SCALES), random.choice(GOODS), random.randint(1, 12)
        width, to = random.choice([2, 2, 3, 4]), random.choice(["-", " - ", "–", " to "])
        firsts, values = range(start, start + 4 * width, width), random.sample(range(2, 60), 4)
        line = random.choice(["- {}: ${} per {}", "{} pays ${} for a {}.", "* {} = ${} a {}"])
        text = "\n".join(
            line.format(f"{scale} {first}{to}{first + width - 1}", value, thing)
            for first, value in zip(firsts, values, strict=True)
        )
        at = random.randrange(4)
        within = f"{scale.lower()} {firsts[at] + random.randrange(width)}"
        wording = random.choice(["At {}, a {} is ${}.", "A {1} costs ${2} for {0}."])
        for value, labels in [(values[at], FULL), (values[abs(at - 1)], NONE)]:
            yield example("range", wording.format(within, thing, value), [text], labels)


def _with_cents():
    return [cents / 100 for cents in random.sample(range(500, 40000, 10), 2)]


def _records():
    tool = random.choice(list(TOOLS))
    (key, names), *fields = TOOLS[tool].items()
    names = random.sample(names, random.choice([1, 1, 2, 2, 3, 4]))
    return tool, key, dict(fields), {n: {f: _value(spec) for f, spec in fields} for n in names}


def _value(spec):
    if spec[0] == "date":
        return date(2022, 1, 1) + timedelta(random.randrange(1500))
    if spec[0] == "flag":
        return random.random() < 0.5
    return random.randint(*spec[0]) if isinstance(spec[0][0], int) else random.choice(spec[0])


def _other(spec, value):
    return next(each for each in iter(lambda: _value(spec), None) if each != value)


def _said(spec, name, value, seed=None):
    """The same seed gives the same wording."""
    choose = random.Random(seed or random.random()).choice
    wording = choose(spec[2] if value is False else spec[1])
    if isinstance(value, date):
        value = format(value, choose(["%Y-%m-%d", "%-d %B %Y", "%B %-d, %Y", "%B %-d"]))
    return wording.format(n=name, v=value)


def _written(rows):
    """As JSON, Python, YAML, CSV or a table."""
    rows = json.loads(json.dumps(rows, default=str))
    whole = random.choice([rows, {"results": rows}]) if rows[1:] else rows[0]
    names, cells = list(rows[0]), [[str(value) for value in row.values()] for row in rows]
    titles = [name.replace("_", " ").capitalize() for name in names]
    table = "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(names), *cells])
    commas = "\n".join(",".join(row) for row in [names, *cells])
    forms = [json.dumps(whole), json.dumps(whole, indent=2), str(whole), table, commas]
    forms.append(yaml.safe_dump(whole, sort_keys=False, allow_unicode=True))
    return random.choices(forms, [4, 2, 1, 4, 0.5, 1])[0]
