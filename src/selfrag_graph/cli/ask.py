"""`selfrag ask`."""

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
from selfrag_graph.models.concurrency import share_cores

_LIGHT_JOBS = 2


def run(args: Namespace) -> int:
    if args.batch is None and not args.question.strip():
        raise InputError("the question is empty: ask something")
    if str(args.batch).lower().endswith((".csv", ".tsv")):
        raise InputError('--batch reads JSON Lines, such as {"question": "..."} on each line')
    lines = None if args.batch is None else read_lines(Path(args.batch))
    if lines is not None:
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

    if lines and assembly.light:
        # Questions that share the cores each take longer, so with a time limit one runs at a time.
        timed = assembly.policy and assembly.policy.max_seconds
        with share_cores(min(args.jobs or (1 if timed else _LIGHT_JOBS), len(lines))) as jobs:
            return run_batch(lines, answer, "Answering", args.jobs or jobs)
    if lines is not None:
        return run_batch(lines, answer, "Answering", args.jobs or about(graph).get("jobs", 1))
    show_result(answer_live(assembly, graph, args.question), args)
    return 0
