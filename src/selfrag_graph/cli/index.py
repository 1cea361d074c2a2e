"""`selfrag index`, and the corpus that other commands search."""

from argparse import Namespace
from typing import Any

from selfrag_graph.base.files import existing, parse_object
from selfrag_graph.cli.progress import progress_bar
from selfrag_graph.corpus import Corpus
from selfrag_graph.corpus.store import shown
from selfrag_graph.display.control_codes import one_line


def run(args: Namespace) -> int:
    metadata = None if args.metadata is None else parse_object(args.metadata, "--metadata")
    paths = [existing(path) for path in args.paths]
    as_text = [each.strip() for given in args.as_text for each in given.split(",")]
    embedder = "multilingual" if args.multilingual else args.embedder
    corpus = Corpus(
        args.store, embedder=embedder, base_url=args.base_url, chunk_size=args.chunk_size
    )
    with progress_bar("Indexing") as progress:
        report = corpus.add(
            paths,
            metadata=metadata,
            progress=progress,
            as_text=as_text,
            url=args.url,
            force=args.force,
        )
    print(
        f"{one_line(shown(args.store))}: {report.indexed} indexed, {report.unchanged} unchanged, "
        f"{report.removed} removed, {len(report.skipped)} skipped"
    )
    return 0


def corpus_from(args: Namespace) -> Corpus:
    """Index `--docs` in memory, or else open `--store`, which has its own embedder."""
    return in_memory(args.docs, args) if args.docs else stored_corpus(args.store)


def in_memory(documents: list[Any], args: Namespace) -> Corpus:
    corpus = Corpus(embedder="multilingual" if getattr(args, "multilingual", False) else None)
    with progress_bar("Indexing") as progress:
        corpus.add(documents, progress=progress)
    return corpus


def stored_corpus(store: str) -> Corpus:
    """Open a store, and fail at once if it isn't there."""
    corpus = Corpus(store)
    corpus._store.require()
    return corpus
