"""`selfrag eval`."""

import json
from argparse import Namespace

from rich.console import Console
from rich.table import Table

from selfrag_graph.cli import say
from selfrag_graph.cli.assembly import Assembly
from selfrag_graph.cli.labelled import check_writable, labelled
from selfrag_graph.errors import InputError
from selfrag_graph.evaluation import Report, evaluate
from selfrag_graph.roles import ROLES

_MISSED_TARGET = 3


def run(args: Namespace) -> int:
    check_writable(args.html, args)
    prices, assembly = dict(map(_price, args.price)), Assembly(args)
    with labelled(args, assembly) as (retriever, options):
        graph = assembly.graph(retriever)
        # A user's compiled graph doesn't expose its retriever and writer, which a baseline needs.
        baseline = None if args.no_baseline or assembly.sealed else assembly.baseline(retriever)
        report = evaluate(graph, args.file, baseline=baseline, prices=prices, **options)
        if args.html:
            args.html.write_text(report.html(), encoding="utf-8")
    if args.json:
        print(json.dumps(json.loads(report.model_dump_json())))  # in ASCII: no control code acts
    else:
        _show(report)

    right, wrong = report.graphs["selfrag"].right.value, report.graphs["selfrag"].wrong.value
    missed = []
    if args.min_right is not None and right is None:
        raise InputError("--min-right needs a question that has an answer, and there is none")
    if args.min_right is not None and (right or 0) < args.min_right:
        missed.append(f"{right:.1%} right is under --min-right {args.min_right}")
    if args.max_wrong is not None and (wrong or 0) > args.max_wrong:
        missed.append(f"{wrong:.1%} wrong is over --max-wrong {args.max_wrong}")
    if missed:
        say(", and ".join(missed))
    return _MISSED_TARGET if missed else 0


def _price(text: str) -> tuple[str, tuple[float, float]]:
    role, _, prices = text.rpartition("=")
    try:
        going_in, coming_out = map(float, prices.split(","))
    except ValueError:
        raise InputError(f"--price takes [ROLE=]IN,OUT, as in 0.4,1.6, not {text}") from None
    if role and role not in ROLES:
        raise InputError(f"unknown role {role!r} in --price: use {', '.join(ROLES)}")
    return role or "*", (going_in, coming_out)


def _show(report: Report) -> None:
    console, own = Console(highlight=False), report.graphs["selfrag"]
    header, *rows = report.table()
    figures, nodes = Table(*header, box=None), Table("Each node", "", "", box=None)
    for row in rows:
        figures.add_row(*row)
    for row in own.node_rows():
        nodes.add_row(*row)
    if not console.is_terminal:
        console.width = 120
    console.print(f"{report.questions} questions, {report.answerable} answerable; 95% intervals\n")
    console.print(figures, "", nodes, "")
    faults = ", ".join(f"{step} {count}" for step, count in own.faults.items())
    console.print(f"At fault for wrong and lost answers: {faults or 'none'}")
