"""`selfrag ask`."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from selfrag_graph.base.files import read_lines
from selfrag_graph.cli.assembly import Assembly
from selfrag_graph.cli.batch import run_batch, share_one_heap
from selfrag_graph.cli.display import show_result
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.cli.live import answer_live
from selfrag_graph.errors import InputError
from selfrag_graph.graphs.compiled import about

_LIGHT_JOBS = 2
_SPREADSHEETS = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")


def run(args: Namespace) -> int:
    if args.batch is None and not args.question.strip():
        raise InputError("the question is empty: ask something")
    sheet = lines = None
    if str(args.batch).lower().endswith(_SPREADSHEETS):
        from selfrag_graph.cli.questionnaire import Questionnaire  # slow to import

        sheet = Questionnaire(args)
    elif args.column or args.into or args.sheet or args.choice:
        raise InputError(
            "--column, --into, --sheet and --choice are for --batch with a spreadsheet"
        )
    elif args.batch is not None:
        lines = read_lines(Path(args.batch))
    if args.batch is not None:
        share_one_heap()
    assembly = Assembly(args)
    graph = assembly.graph(corpus_from(args).as_retriever())

    def answer(input: dict[str, Any]) -> dict[str, Any]:
        if misplaced := input.keys() & {"filter", "policy"}:
            raise InputError(f"a line can't set {min(misplaced)}: use --{min(misplaced)}")
        if "question" not in input:
            raise InputError('the line has no "question"')
        input.pop("messages", None)
        return assembly.answer(graph, input).model_dump(mode="json")

    def answer_all(jobs: int) -> int:
        if sheet:
            return sheet.fill(assembly, graph, jobs)
        return run_batch(lines or [], answer, "Answering", jobs)

    if args.batch is not None:
        # Questions that share the cores each take longer, so with a time limit one runs at a time.
        timed = assembly.policy and assembly.policy.max_seconds
        light = min(_LIGHT_JOBS, os.cpu_count() or 1) if assembly.light and not timed else None
        return answer_all(args.jobs or light or about(graph).get("jobs", 1))
    show_result(answer_live(assembly, graph, args.question), args)
    return 0
