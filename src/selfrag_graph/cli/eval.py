"""`selfrag eval`."""

import json
from argparse import Namespace

from rich.console import Console
from rich.table import Table

from selfrag_graph.cli import say
from selfrag_graph.cli.assembly import Assembly, imported
from selfrag_graph.cli.labelled import check_writable, labelled
from selfrag_graph.display.control_codes import one_line
from selfrag_graph.errors import InputError
from selfrag_graph.evaluation import Report, evaluate
from selfrag_graph.evaluation.gaps import Gap
from selfrag_graph.evaluation.questions import lack_labels, read_questions
from selfrag_graph.roles import ROLES

_MISSED_TARGET = 3
_GAPS_SHOWN = 15


def run(args: Namespace) -> int:
    check_writable(args.html, args.file, args.results)
    prices, assembly = dict(map(_price, args.price)), Assembly(args)
    theirs = args.baseline and imported(args.baseline, "baseline")
    bars = args.min_right is not None or args.max_wrong is not None
    if bars and not args.grader and lack_labels(read_questions(args.file)):
        raise InputError(f'--min-right and --max-wrong need "answers", and {args.file} has none')
    with labelled(args, assembly) as (retriever, options):
        graph = assembly.graph(retriever)
        # A user's compiled graph doesn't expose its retriever and writer, which a baseline needs.
        plain = not (theirs or args.no_baseline or assembly.sealed)
        baseline = assembly.baseline(retriever) if plain else theirs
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
    console, own = Console(highlight=False, markup=False, emoji=False), report.graphs["selfrag"]
    header, *rows = report.table()
    figures, nodes = Table(*header, box=None), Table("Each node", "", "", box=None)
    for row in rows:
        figures.add_row(*row)
    for row in own.node_rows():
        nodes.add_row(*row)
    if not console.is_terminal:
        console.width = 120
    console.print(f"{report.summary()}\n")
    console.print(figures, "")
    if own.reasons:
        console.print(f"Abstained for: {_counts(own.reasons)}\n")
    if not report.labelled:
        _show_gaps(report.gaps, console)
    elif own.traced:
        console.print(nodes, "")
        console.print(f"At fault for wrong and lost answers: {_counts(own.faults) or 'none'}")


def _show_gaps(gaps: list[Gap], console: Console) -> None:
    table = Table("Gaps", "nothing close", "turned down", "such as", "closest section", box=None)
    for gap in gaps[:_GAPS_SHOWN]:
        cells = [gap.subject, gap.nothing_close, gap.turned_down, gap.questions[0].question]
        cells.append(gap.closest[0].label if gap.closest else "")
        table.add_row(*(one_line(str(cell)) for cell in cells))
    console.print(table if gaps else "Gaps: none")
    if len(gaps) > _GAPS_SHOWN:
        console.print(f"\n{len(gaps) - _GAPS_SHOWN} more subjects are in --html and --json.")


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())
