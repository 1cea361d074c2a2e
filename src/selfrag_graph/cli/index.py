"""`selfrag index`, and the corpus that other commands search."""

from argparse import Namespace

from selfrag_graph.base.files import existing, parse_object
from selfrag_graph.cli.progress import progress_bar
from selfrag_graph.corpus import Corpus
from selfrag_graph.corpus.store import is_store, shown
from selfrag_graph.errors import InputError

__all__ = ["corpus_from", "run", "stored_corpus"]


def run(args: Namespace) -> int:
    metadata = None if args.metadata is None else parse_object(args.metadata, "--metadata")
    paths = [existing(path) for path in args.paths]
    embedder = "multilingual" if args.multilingual else args.embedder
    corpus = Corpus(args.store, embedder=embedder, base_url=args.base_url)
    with progress_bar("Indexing") as progress:
        report = corpus.add(paths, metadata=metadata, progress=progress)
    print(
        f"{shown(args.store)}: {report.indexed} indexed, {report.unchanged} unchanged, "
        f"{report.removed} removed, {len(report.skipped)} skipped"
    )
    return 0


def corpus_from(args: Namespace) -> Corpus:
    """A store has its own embedder, so `--multilingual` chooses one only for `--docs`."""
    if not args.docs:
        return stored_corpus(args.store)
    corpus = Corpus(embedder="multilingual" if getattr(args, "multilingual", False) else None)
    with progress_bar("Indexing") as progress:
        corpus.add(args.docs, progress=progress)
    return corpus


def stored_corpus(store: str) -> Corpus:
    if not is_store(store):
        raise InputError(
            f"there is no store at {shown(store)}: make one with selfrag index PATH --store DIR"
        )
    return Corpus(store)
