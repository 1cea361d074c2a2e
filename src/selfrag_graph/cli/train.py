"""`selfrag train`."""

import json
import logging
import sys
from argparse import Namespace
from collections import Counter
from pathlib import Path
from random import Random
from typing import Any

from selfrag_graph.backends import backend_from
from selfrag_graph.backends.reflection.source import Source
from selfrag_graph.backends.specs import base_urls
from selfrag_graph.base.files import read_objects, read_text
from selfrag_graph.base.passage import Passage
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.cli.options import pair, value_of
from selfrag_graph.cli.progress import progress_bar
from selfrag_graph.corpus.corpus import chunks_in
from selfrag_graph.errors import InputError, require_extra
from selfrag_graph.training.annotate import Annotator, Instruction
from selfrag_graph.training.examples import Example, read_rows
from selfrag_graph.training.label import Labeller, QuestionRow
from selfrag_graph.training.lines import TrainingLine, lines_from, read_lines
from selfrag_graph.training.resumable import write_rows

logger = logging.getLogger(__name__)

Summary = dict[str, Any]


def run(args: Namespace) -> int:
    stages = {
        "label": _label,
        "critic": _critic,
        "annotate": _annotate,
        "generator": _generator,
        "export": _export,
    }
    try:
        summary = stages[args.stage](args)
    except OSError as error:
        if not error.filename:
            raise
        raise InputError(f"can't use {error.filename}: {error.strerror}") from error
    if summary is not None:
        print(json.dumps({"out": str(args.out), **summary}))
    return 0


def _label(args: Namespace) -> Summary:
    questions = read_rows(args.questions, QuestionRow, "question") if args.questions else []
    writing = args.writer or ("local" if args.teacher.startswith("critics") else args.teacher)
    urls = base_urls([args.teacher, writing], args.base_url)
    backends = {spec: backend_from(spec, base_url=url) for spec, url in urls.items()}
    writer, corpus = backends[writing].writer("writer"), corpus_from(args)
    labeller = Labeller(corpus, backends[args.teacher], writer, questions)

    items: list[Any] = questions or [Passage.model_validate(c) for c in chunks_in(corpus)]
    if not questions:
        Random(0).shuffle(items)

    def rows_for(item: Any) -> list[dict[str, Any]]:
        examples = labeller.label(item) if questions else labeller.label_passage(item)
        return [example.row() for example in examples]

    with progress_bar("Labelling") as progress:
        write_rows(args.out, items[: args.limit], rows_for, args.jobs, progress)
    if missed := labeller.missed:
        logger.warning(
            "%d questions label only the gate, since no search found an answer of theirs in a "
            "gold document. The first: %s",
            len(missed),
            missed[0],
        )
    return {"examples": Counter(row["role"] for _, row in read_objects(args.out))}


def _critic(args: Namespace) -> Summary | None:
    examples = [example for path in args.files for example in read_rows(path, Example, "example")]
    if not args.light:
        return _finetune(args, list(lines_from(examples, drafts=False)))
    require_extra("local", "torch", "transformers", "sklearn")
    from selfrag_graph.training.light import train_light

    with progress_bar("Reading") as progress:
        return train_light(examples, args.out, progress)


def _annotate(args: Namespace) -> Summary:
    rows = read_rows(args.file, Instruction, "instruction")[: args.limit]
    critic = backend_from(args.critic, base_url=args.base_url)
    annotator = Annotator(corpus_from(args), critic)
    with progress_bar("Annotating") as progress:
        write_rows(args.out, rows, annotator.annotate, args.jobs, progress)
    return {"instructions": len(rows), "lines": len(read_objects(args.out))}


def _generator(args: Namespace) -> Summary | None:
    return _finetune(args, [line for path in args.files for line in read_lines(path, drafts=True)])


def _export(args: Namespace) -> Summary:
    require_extra("local", "torch", "transformers", "peft")
    from selfrag_graph.training.saving import export

    export(Source.named(args.model), args.out)
    return {}


def _finetune(args: Namespace, lines: list[TrainingLine]) -> Summary | None:
    require_extra("local", "torch", "transformers", "peft", "accelerate")
    from selfrag_graph.training.finetune import Settings, finetune

    fields = dict(pair(setting, "--set KEY=VALUE") for setting in args.set)
    # An adapter records its base model's path, which must work from any folder.
    base = Path(args.base).expanduser()
    settings = Settings(
        base=str(base.resolve()) if base.is_dir() else args.base,
        full=args.full,
        rank=args.rank,
        row_tokens=args.row_tokens,
        trainer={key: value_of(text) for key, text in fields.items()},
    )
    about = {
        "stage": args.stage,
        "files": [path.name for path in args.files],
        "notes": read_text(args.notes).strip() if args.notes else None,
    }
    with progress_bar("Training") as progress:
        manifest = finetune(
            lines, args.out, settings, about, progress, lambda line: print(line, file=sys.stderr)
        )
    return manifest and {key: manifest[key] for key in ("lines", "tokens", "loss", "held_out")}
