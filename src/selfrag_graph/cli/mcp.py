"""`selfrag mcp`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout

from selfrag_graph.cli.assembly import Assembly
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.errors import require_extra


def run(args: Namespace) -> int:
    require_extra("mcp", "mcp")
    from selfrag_graph.integrations.mcp import serving

    with redirect_stdout(sys.stderr):  # a graph of the user's may print as it loads
        assembly, corpus = Assembly(args), corpus_from(args)
        graph = assembly.graph(corpus.as_retriever())
        server = serving(graph, corpus, assembly.roles["support"], assembly.context)
    if args.http:
        print(f"Serving at http://{args.host}:{args.port}/mcp", file=sys.stderr)
        server.run("streamable-http", host=args.host, port=args.port)
    else:
        server.run()
    return 0
