"""`selfrag questions`."""

from argparse import Namespace

from selfrag_graph.base.filters import compile_filter
from selfrag_graph.base.log import Log
from selfrag_graph.base.passage import Passage
from selfrag_graph.cli import say
from selfrag_graph.cli.assembly import resolver_for
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.cli.labelled import check_writable
from selfrag_graph.cli.options import filter_from
from selfrag_graph.cli.progress import progress_bar
from selfrag_graph.corpus.corpus import chunks_in
from selfrag_graph.errors import ModelError
from selfrag_graph.evaluation.grading import holds
from selfrag_graph.evaluation.questions import Row
from selfrag_graph.evaluation.writing import QuestionWriter

_SEARCHED = 8
_JOBS_ON_A_SERVER = 8
# The default writer only quotes, so a small language model stands in for it.
_SMALL_WRITER = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
_CAPABLE = "give a capable model, such as --model openai:NAME or --model ollama:NAME"


def run(args: Namespace) -> int:
    check_writable(args.out)
    if args.multilingual and args.model == "local":
        args.model = "multilingual"
    filter, judge = filter_from(args), args.judge or args.model
    model = _SMALL_WRITER if args.model in ("local", "multilingual") else args.model
    roles = resolver_for({model, judge}, args)
    writer, answerer = roles.role("writer", model), roles.role("writer")
    judges = roles.role("relevance", judge), roles.role("utility", judge)
    if model == _SMALL_WRITER or model == "reflection":
        say(
            "warning: a small model is writing. Expect it to be slow, most questions to be "
            "dropped, and the rest to be easier than people's and close to the documents' words. "
            f"Read them before you rely on them, or {_CAPABLE}"
        )

    log = Log(args.out, "a written question", _if_written, mode=0o666)
    corpus, allowed = corpus_from(args), compile_filter(filter or {})
    passages = [Passage.model_validate(c) for c in chunks_in(corpus) if allowed(c.metadata)]

    def search(question: str) -> list[Passage]:
        hits = corpus.search(question, k=_SEARCHED, filter=filter)
        return [Passage.model_validate(hit) for hit in hits]

    questions = QuestionWriter(writer, answerer, *judges, search, model)
    jobs = args.jobs or (_JOBS_ON_A_SERVER if writer.remote else 1)
    with progress_bar("Writing") as progress, log.writing(wait=False):
        if rows := _unfinished(log.rows(), args.n, model, passages):
            say(f"taking up the {len(rows)} questions in {args.out}")
        for row in questions.write(passages, args.n, args.unanswered, jobs, [*rows]):
            if not rows:  # only now, so that a model that fails costs no earlier run's questions
                args.out.write_bytes(b"")
            log.append(row)
            rows.append(row)
            progress(len(rows), args.n)

    written, unanswered = len(rows), sum(not row.get("answers") for row in rows)
    dropped = ", ".join(f"{count} {check}" for check, count in questions.dropped.most_common())
    if not written:
        raise ModelError(f"no question of {model} passed the checks ({dropped}): {_CAPABLE}")
    print(f"{args.out}: {written} model-written questions, {unanswered} of them with no answer.")
    print(f"Dropped: {dropped or 'none'}.")
    if written < args.n:
        say(f"warning: only {written} of {args.n} passed the checks: add documents, or {_CAPABLE}")
    return 0


def _if_written(row: Row, where: str) -> Row | None:
    return row if row.get("written_by") else None


def _unfinished(rows: list[Row], count: int, model: str, passages: list[Passage]) -> list[Row]:
    """The rows, if they are of a run on these documents that stopped short. Others are replaced."""

    def fits(row: Row) -> bool:
        texts = (passage.text for passage in passages if passage.id in row.get("gold", []))
        found = "quote" not in row or any(holds(text, [row["quote"]]) for text in texts)
        return found and row["written_by"] == model

    return rows if len(rows) < count and all(map(fits, rows)) else []
