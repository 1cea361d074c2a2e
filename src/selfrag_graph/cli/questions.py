"""`selfrag questions`."""

import json
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from selfrag_graph.backends.resolve import Resolver
from selfrag_graph.backends.specs import base_urls, takes_model_kwargs
from selfrag_graph.base.files import read_objects
from selfrag_graph.base.filters import compile_filter
from selfrag_graph.base.passage import Passage
from selfrag_graph.cli import say
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.cli.labelled import check_writable
from selfrag_graph.cli.options import filter_from, model_kwargs_from
from selfrag_graph.cli.progress import progress_bar
from selfrag_graph.corpus.corpus import chunks_in
from selfrag_graph.errors import InputError, ModelError
from selfrag_graph.evaluation.writing import QuestionWriter

_SEARCHED = 8
_JOBS_ON_A_SERVER = 8
# The default writer only quotes, so a small language model stands in for it.
_SMALL_WRITER = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
_CAPABLE = "give a capable model, such as --model openai:NAME or --model ollama:NAME"


def run(args: Namespace) -> int:
    check_writable(args.out)
    _check_replaceable(args.out)
    if args.multilingual and args.model == "local":
        args.model = "multilingual"
    filter, judge = filter_from(args), args.judge or args.model
    model = _SMALL_WRITER if args.model in ("local", "multilingual") else args.model
    urls, loading = base_urls({model, judge}, args.base_url), model_kwargs_from(args)
    if loading and not any(map(takes_model_kwargs, urls)):
        raise InputError("--model-kwargs is for local:NAME and reflection models")
    roles = Resolver(args.model, urls, loading, timeout=args.timeout)
    writer, answerer = roles.role("writer", model), roles.role("writer")
    judges = roles.role("relevance", judge), roles.role("utility", judge)
    if model == _SMALL_WRITER or model == "reflection":
        say(
            "warning: a small model is writing. Expect it to be slow, most questions to be "
            "dropped, and the rest to be easier than people's and close to the documents' words. "
            f"Read them before you rely on them, or {_CAPABLE}"
        )

    corpus, allowed = corpus_from(args), compile_filter(filter or {})
    passages = [Passage.model_validate(c) for c in chunks_in(corpus) if allowed(c.metadata)]

    def search(question: str) -> list[Passage]:
        hits = corpus.search(question, k=_SEARCHED, filter=filter)
        return [Passage.model_validate(hit) for hit in hits]

    questions = QuestionWriter(writer, answerer, *judges, search, model)
    jobs = args.jobs or (_JOBS_ON_A_SERVER if writer.remote else 1)
    written = unanswered = 0
    with progress_bar("Writing") as progress:
        progress(0, args.n)
        for row in questions.write(passages, args.n, args.unanswered, jobs):
            # A row at a time, so that a model that fails costs none that were paid for.
            with args.out.open("a" if written else "w", encoding="utf-8") as file:
                file.write(json.dumps(row, ensure_ascii=False) + "\n")
            written, unanswered = written + 1, unanswered + (not row["answers"])
            progress(written, args.n)

    dropped = ", ".join(f"{count} {check}" for check, count in questions.dropped.most_common())
    if not written:
        raise ModelError(f"no question of {model} passed the checks ({dropped}): {_CAPABLE}")
    print(f"{args.out}: {written} model-written questions, {unanswered} of them with no answer.")
    print(f"Dropped: {dropped or 'none'}.")
    if written < args.n:
        say(f"warning: only {written} of {args.n} passed the checks: add documents, or {_CAPABLE}")
    return 0


def _check_replaceable(path: Path) -> None:
    """An earlier run's questions may be written over, and nothing else."""
    with suppress(InputError):
        if not path.is_file() or all(row.get("written_by") for _, row in read_objects(path)):
            return
    raise InputError(f"{path} holds something other than written questions: give another file")
