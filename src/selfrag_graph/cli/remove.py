"""`selfrag remove`."""

from argparse import Namespace

from selfrag_graph.cli.index import stored_corpus
from selfrag_graph.cli.options import filter_from
from selfrag_graph.errors import InputError


def run(args: Namespace) -> int:
    if (filter := filter_from(args)) is None and not args.names:
        raise InputError("say what to remove: ids, paths or a --filter")
    print(f"{stored_corpus(args.store).remove(*args.names, filter=filter)} removed")
    return 0
