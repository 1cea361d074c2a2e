"""`selfrag list`."""

import json
from argparse import Namespace

from selfrag_graph.cli.index import stored_corpus
from selfrag_graph.cli.options import filter_from
from selfrag_graph.display.control_codes import one_line


def run(args: Namespace) -> int:
    documents = stored_corpus(args.store).documents(filter=filter_from(args))
    if args.json:
        print(json.dumps(documents))
        return 0
    for document in documents:
        fields = document["id"], str(document["chunks"]), document["source"] or ""
        print(*map(one_line, fields), sep="\t")
    return 0
