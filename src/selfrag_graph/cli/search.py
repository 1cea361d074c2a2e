"""`selfrag search`."""

import json
import sys
from argparse import Namespace

from rich.console import Console
from rich.text import Text

from selfrag_graph.base.passage import CHUNK, Passage
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.cli.options import filter_from
from selfrag_graph.display.control_codes import one_line, printable
from selfrag_graph.display.decisions import brief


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
        console = Console(soft_wrap=True)
        for hit, passage in zip(hits, map(Passage.model_validate, found), strict=True):
            console.print(
                Text(one_line(f"{hit['score']:.2f}  {hit['id']}  {passage.heading}"), "cyan")
            )
            console.print(Text(f"      {printable(brief(hit['text'], 300))}"), end="\n\n")
    else:
        print("No passages match.", file=sys.stderr)
    return 0
