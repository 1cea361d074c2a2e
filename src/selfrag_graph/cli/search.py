"""`selfrag search`."""

import json
import sys
from argparse import Namespace

from selfrag_graph.base.passage import CHUNK, Passage
from selfrag_graph.cli.display import show_hits
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.cli.options import filter_from


def run(args: Namespace) -> int:
    filter = filter_from(args)
    found = corpus_from(args).search(args.query, k=args.k, filter=filter)
    hits = [
        {
            "id": hit.id,
            "source": hit.metadata.get("source"),
            "text": hit.page_content,
            "score": round(hit.metadata[CHUNK]["score"], 4),
        }
        for hit in found
    ]
    if args.json:
        print(json.dumps(hits))
    elif hits:
        show_hits(hits, [Passage.model_validate(hit).heading for hit in found])
    else:
        print("No passages match.", file=sys.stderr)
    return 0
