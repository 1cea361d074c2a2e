"""What `eval` and `calibrate` share: the questions, their documents, and the results so far."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from selfrag_graph.backends import backend_from
from selfrag_graph.base.passage import digest
from selfrag_graph.cli import say
from selfrag_graph.cli.assembly import Assembly, imported
from selfrag_graph.cli.index import corpus_from, in_memory
from selfrag_graph.cli.progress import progress_bar
from selfrag_graph.core.fingerprint import fingerprint_of
from selfrag_graph.corpus import Corpus
from selfrag_graph.errors import InputError
from selfrag_graph.evaluation.marks import holds_marks
from selfrag_graph.evaluation.questions import Question, paragraphs_in, read_questions
from selfrag_graph.retrievers.search import RetrieverLike

_BACKENDS = ("local", "multilingual", "critics", "reflection", "openai", "anthropic")


@contextmanager
def labelled(args: Namespace, assembly: Assembly) -> Iterator[tuple[RetrieverLike, dict[str, Any]]]:
    """Yield the retriever, and the arguments that `evaluate` and `calibrate` both take."""
    has_marks = args.command == "calibrate" and holds_marks(args.file)  # so nothing is asked
    asked = [] if has_marks else read_questions(args.file)
    grader = args.grader and _grader(args.grader, args.grader_url)
    corpus = _corpus(args, asked)
    results = args.results or _resume_file(args, corpus)
    if not args.results and results.exists() and results.stat().st_size:
        say(f"taking up the answers in {results}")
    options = {"policy": assembly.policy, "filter": assembly.context["filter"], "grader": grader}
    options |= {"max_words": args.max_words, "results": results, "jobs": args.jobs}
    with progress_bar("Answering") as progress:
        retriever: RetrieverLike = corpus.as_retriever() if corpus else lambda query, filter: []
        yield retriever, options | {"progress": progress}
    if not args.results:
        results.unlink(missing_ok=True)


def check_writable(path: Path | None, *inputs: Path | None) -> None:
    """Refuse an output file that can't be written, before a long run is paid for."""
    if path and path.resolve() in [each.resolve() for each in inputs if each]:
        raise InputError(f"{path} has this run's questions or results: write to another file")
    if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
        raise InputError(f"can't write {path}: give a file in a folder that exists")


def _corpus(args: Namespace, asked: list[Question]) -> Corpus | None:
    if args.docs or args.store:
        return corpus_from(args)
    if paragraphs := asked and paragraphs_in(args.file):
        return in_memory(paragraphs, args)
    if all(question.ctxs or question.passages for question in asked) or ":" in args.graph:
        return None
    raise InputError(f"{args.file} has no passages of its own: give --docs PATH or --store DIR")


def _grader(spec: str, url: str | None) -> Any:
    if ":" in spec and spec.partition(":")[0] not in _BACKENDS:
        return imported(spec, "grader")
    return backend_from(spec, base_url=url)


def _resume_file(args: Namespace, corpus: Corpus | None) -> Path:
    """Name a file for the answers so far. It holds for one command, code and documents."""
    texts = corpus and fingerprint_of(corpus.as_retriever())
    own = [args.graph, getattr(args, "baseline", None) or ""]
    modules = [sys.modules[target.partition(":")[0]] for target in own if ":" in target]
    code = [Path(file).read_bytes() for each in modules if (file := vars(each).get("__file__"))]
    models = [*own, args.model, args.judge, args.role]
    command = [Path.cwd(), args.command, args.file, *models, code, texts and texts.digest]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "selfrag" / f"{digest(repr(command))}.jsonl"
