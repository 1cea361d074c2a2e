"""`selfrag check`."""

from argparse import Namespace
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints

from selfrag_graph.backends import backend_from
from selfrag_graph.base.files import read_lines
from selfrag_graph.base.passage import Passage
from selfrag_graph.cli.batch import run_batch
from selfrag_graph.cli.options import model_kwargs_from, policy_from
from selfrag_graph.core import scoring
from selfrag_graph.errors import InputError, validating
from selfrag_graph.graphs.checking import Checker, refuse_unread


class _Row(BaseModel):
    claim: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    evidence: list[Passage]
    question: str | None = None


def run(args: Namespace) -> int:
    lines, policy = read_lines(Path(args.batch)), policy_from(args)
    backend = backend_from(args.judge, base_url=args.base_url, model_kwargs=model_kwargs_from(args))
    checker = Checker(backend, policy)

    def check(fields: dict[str, Any]) -> dict[str, Any]:
        """A claim of several sentences is as well supported as its weakest."""
        with validating("row"):
            row = _Row.model_validate(fields)
        if not (claims := checker.invoke((row.claim, row.evidence, row.question or ""))):
            raise InputError("the claim has no sentence")
        refuse_unread(claims)
        return {
            "label": min((claim.support for claim in claims), key=scoring.SUPPORTS.index),
            "score": round(min(scoring.support(claim.verdict) for claim in claims), 4),
        }

    return run_batch(lines, check, "Checking")
