"""`selfrag remove`."""

from argparse import Namespace

from selfrag_graph.cli.index import stored_corpus
from selfrag_graph.cli.options import filter_from
from selfrag_graph.errors import InputError


def run(args: Namespace) -> int:
    if (filter := filter_from(args)) is None and not args.names:
        raise InputError("say what to remove: ids, paths or a --filter")
    corpus = stored_corpus(args.store)
    count = corpus.remove(args.names, filter=filter) if args.names else corpus.remove(filter=filter)
    print(f"{count} removed")
    return 0
