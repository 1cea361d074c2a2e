"""`selfrag remove`."""

from argparse import Namespace

from selfrag_graph.cli.index import stored_corpus


def run(args: Namespace) -> int:
    print(f"{stored_corpus(args.store).remove(*args.names)} removed")
    return 0
