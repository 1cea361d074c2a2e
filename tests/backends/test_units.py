"""How the local writer grows its best line into an answer. No model is needed."""

import pytest

from selfrag_graph.backends.local import units
from selfrag_graph.backends.local.sections import sections_of

STEPS = "To reset it:\n\n1. Unplug it.\n2. Wait a minute.\n3. Plug it in."
WITH_CODE = "To set up:\n\n1. Install:\n   ```\n   make\n   ```\n2. Run it."
TABLE = "| City | Fee |\n|---|---|\n| Lyon | $5 |\n| Leeds | $7 |"


def grown(*arguments, **options):
    return unit_of(*arguments, **options).text


def unit_of(text, best, *likely, question="", continues=False):
    [section] = sections_of("", text)
    [main] = [line for line in section.lines if best in line.text]
    gains = {line: 1 if any(w in line.text for w in likely) else -1 for line in section.lines}
    return units.around(main, section, question, gains, continues=continues)


@pytest.mark.parametrize(
    ("text", "best", "likely", "answer"),
    [
        ("Tea is $2. Milk is $1. Jam is $3.", "Milk", [], "Milk is $1."),
        ("Tea is $2. Milk is $1. Jam is $3.", "Milk", ["Jam"], "Milk is $1. Jam is $3."),
        ("We sell tea. It is $2. Jam is $3.", "$2", [], "We sell tea. It is $2."),
        (f"It hums. {STEPS}\n\nCall us.", "Wait", [], STEPS),
        (f"It hums. {STEPS}\n\nCall us.", "reset", [], STEPS),
        ("Prices\n\n- Tea is $2.\n- Jam is $3.", "Jam", [], "Jam is $3."),
        ("Two kinds.\n\n- green\n- black\n\nEnjoy.", "Two", [], "Two kinds.\n\n- green\n- black"),
        ("Never:\n\n- Smoke.\n- Drive a van.", "van", [], "Never:\n\n- Drive a van."),
        (WITH_CODE, "set up", [], WITH_CODE),
        (
            "Ask:\n\n- Is it safe?\n- Is it legal?",
            "Ask",
            [],
            "Ask:\n\n- Is it safe?\n- Is it legal?",
        ),
        (TABLE, "Leeds", [], "| City | Fee |\n|---|---|\n| Leeds | $7 |"),
        (f"Fees vary:\n\n{TABLE}", "vary", ["Lyon"], "Fees vary:"),
    ],
)
def test_a_line_comes_with_what_it_cannot_do_without(text, best, likely, answer):
    assert grown(text, best, *likely) == answer


def test_the_prose_before_a_list_is_cut_before_its_items_are():
    items = "".join(
        f"\n- {colour} tea{', which we blend' * 7}." for colour in ("Red", "Green", "Mint")
    )
    preamble = f"Our shop is old{' and small' * 25}."
    answer = grown(f"{preamble} We sell these:\n{items}", "We sell", "shop", "tea")
    assert answer == f"We sell these:\n{items}"


@pytest.mark.parametrize(
    "text",
    [
        "Do this first:\n\n```\n" + "dial = turn(dial)\n" * 80 + "```",
        "Do this first" + ", and turn the next dial" * 60 + ".",
    ],
    ids=["code", "sentence"],
)
def test_a_long_unit_is_cut_to_the_limit_and_says_so(text):
    answer, incomplete = unit_of(text, "first", question="What do I do first?")
    assert incomplete
    assert answer.startswith("Do this first")
    assert 100 < len(answer.split()) <= units.MAX_WORDS
    assert answer.count("```") in (0, 2)


def steps(first, last, mark="{}."):
    line = "Turn dial number {} slowly to the left, until the small green lamp above it lights up."
    return "\n".join(f"{mark.format(n)} {line.format(n)}" for n in range(first, last + 1))


@pytest.mark.parametrize("best", ["To tune", "number 1 ", "number 7 ", "number 12 "])
@pytest.mark.parametrize("between", ["\n", "\n\nMind the hot valve.\n\n"])
def test_a_procedure_is_given_whole(best, between):
    procedure = f"To tune it:\n\n{steps(1, 6)}{between}{steps(7, 12)}"
    assert len(procedure.split()) > 200
    assert unit_of(f"We make radios. {procedure}\n\nCall us.", best) == (procedure, False)


@pytest.mark.parametrize(
    ("question", "whole"),
    [
        ("Which fuse does the radio take?", False),
        ("fuse size", False),
        ("tune the radio", True),
        ("How do I tune it once the fuse is in?", True),
        ("What is the procedure for a new fuse?", True),
    ],
)
def test_a_fact_in_one_step_comes_without_the_rest_of_a_long_procedure(question, whole):
    lead_in, fact = "To tune the radio:", "7. Put a 3 A fuse in the radio."
    procedure = f"{lead_in}\n\n{steps(1, 6)}\n{fact}\n{steps(8, 12)}"
    wanted = (procedure, False) if whole else (f"{lead_in}\n\n{fact}", True)
    assert unit_of(procedure, "fuse", question=question) == wanted


def test_a_step_is_not_singled_out_among_several_that_are_likely():
    procedure = f"To tune it:\n\n{steps(1, 12)}"
    unit = unit_of(procedure, "number 5", *(f"number {n} " for n in range(3, 8)), question="dials")
    assert unit == (procedure, False)


def test_steps_that_lack_their_start_say_so_though_a_whole_list_follows():
    text = f"{steps(1, 4)}\n\nBring:\n\n- a cloth\n- a torch"
    assert unit_of(text, "number 4", "Bring", "cloth", "torch").incomplete


def test_a_line_that_is_a_title_brings_what_it_is_the_title_of():
    text = "Tea is $2.\n\nBoost mode\n\nHold the front button.\n\nJam is $3."
    assert grown(text, "Boost") == "Boost mode\n\nHold the front button."


def test_a_short_line_among_others_like_it_is_no_title():
    assert grown("Basic: $10 a month\n\nPro: $25 a month", "Basic") == "Basic: $10 a month"


def test_a_long_list_is_given_whole_after_the_line_that_introduces_it():
    text = f"These have changed:\n\n{steps(1, 12, '-')}"
    assert unit_of(text, "changed") == (text, False)


@pytest.mark.parametrize(
    ("text", "best", "likely", "continues", "incomplete"),
    [
        (f"To tune it:\n\n{steps(1, 60)}", "To tune", [], False, True),
        (steps(7, 9), "number 8", [], False, True),
        (steps(1, 3), "number 2", [], True, True),
        (f"{steps(1, 3)}\n\nCall us.", "number 2", [], True, False),
        (steps(1, 12, "-"), "number 2", ["number 3"], False, True),
        (steps(1, 12, "-"), "number 2", [], True, False),
        (f"{TABLE}\n| Hull | $9 |", "Leeds", ["Lyon", "Hull"], False, True),
        ("We hire. The criteria are:", "criteria", [], True, True),
    ],
    ids=["too long", "begun", "runs on", "ended", "bullets", "one fact", "more rows", "lead-in"],
)
def test_a_list_that_is_not_whole_says_so(text, best, likely, continues, incomplete):
    assert unit_of(text, best, *likely, continues=continues).incomplete is incomplete


def test_a_question_in_an_faq_is_the_heading_of_its_answer():
    text = "Q: Is it free?\nA: No.\n\n**Is it fast?**\n\nYes. Why not? Try it."
    found = [(s.heading, [line.text for line in s.lines]) for s in sections_of("faq.md", text)]
    assert found == [
        ("faq.md > Q: Is it free?", ["A: No."]),
        ("faq.md > Is it fast?", ["Yes.", "Why not?", "Try it."]),
    ]
