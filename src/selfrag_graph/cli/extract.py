"""`selfrag extract`."""

import csv
import json
from argparse import Namespace
from itertools import groupby
from typing import Any

from selfrag_graph.backends import backend_from
from selfrag_graph.base.jobs import run_jobs
from selfrag_graph.base.passage import Passage
from selfrag_graph.cli import describe
from selfrag_graph.cli.assembly import imported
from selfrag_graph.cli.progress import progress_bar
from selfrag_graph.cli.spreadsheets import inert
from selfrag_graph.errors import InputError, ModelError
from selfrag_graph.graphs.extraction import Extractor, passages_in


def run(args: Namespace) -> int:
    schema, out = imported(args.schema, "schema"), args.out
    extractor = Extractor(schema, backend_from(args.model, base_url=args.base_url))
    if out.suffix.lower() != ".csv" or out.resolve().is_relative_to(args.path.resolve()):
        raise InputError(f"--out takes a .csv file that is outside {args.path}")
    if out.exists():  # its rows were paid for, and someone may have corrected them
        raise InputError(f"{out} exists: delete it, or name another file")
    documents = [[*own] for _, own in groupby(passages_in(args.path), lambda p: (p.source, p.id))]
    if not documents:
        raise InputError(f"{args.path} has no document that can be read")
    errors = []

    def row(document: list[Passage]) -> list[Any]:
        found = extractor.invoke(document).model_dump(mode="json")
        cells = [cell for name in schema.model_fields for cell in _cells(found, name)]
        return [document[0].id, None, *cells]

    def error_row(document: list[Passage], error: Exception) -> list[Any]:
        errors.append(describe(error)[0])
        return [document[0].id, errors[-1]]

    columns = [name + end for name in schema.model_fields for end in ("", ".quote", ".reason")]
    with out.open("x", 1, "utf-8-sig", newline="") as file, progress_bar("Extracting") as progress:
        csv.writer(file).writerow(["document", "error", *columns])
        for cells in run_jobs(row, documents, args.jobs, progress, error_row):
            csv.writer(file).writerow(map(inert, cells))
    if errors:
        raise ModelError(f"{len(errors)} of {len(documents)} documents failed, first: {errors[0]}")
    return 0


def _cells(found: dict[str, Any], name: str) -> list[Any]:
    own = [field for path, field in found["fields"].items() if path.partition(".")[0] == name]
    quotes = dict.fromkeys(citation["quote"] for field in own for citation in field["citations"])
    reasons = dict.fromkeys(field["reason"] for field in own if field["reason"])
    if isinstance(value := found["value"].get(name), list | dict):
        value = json.dumps(value, ensure_ascii=False) if value else None
    return [value, "\n".join(quotes), ", ".join(reasons)]
