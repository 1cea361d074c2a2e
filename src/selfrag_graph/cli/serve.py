"""`selfrag serve`."""

import os
import socket
import sys
from argparse import Namespace
from pathlib import Path

from selfrag_graph.cli.assembly import Assembly
from selfrag_graph.cli.index import corpus_from
from selfrag_graph.corpus.store import shown
from selfrag_graph.display.control_codes import one_line
from selfrag_graph.errors import InputError, require_extra
from selfrag_graph.evaluation.marks import LabelsFile
from selfrag_graph.evaluation.questions import read_questions

_LOOPBACK = "127.0.0.1"


def run(args: Namespace) -> int:
    require_extra("serve", "starlette", "uvicorn")
    import uvicorn

    from selfrag_graph.web.app import build_app
    from selfrag_graph.web.site import Site

    key, hosts, origins = os.environ.get("SELFRAG_API_KEY", ""), args.allow_host, args.allow_origin
    if {*":/*"} & {*"".join(hosts)} or any(origin.count("/") != 2 for origin in origins):
        raise InputError("give a host without a port, and an origin as http://HOST:PORT")
    if (hosts or origins) and not key:
        raise InputError("--allow-host and --allow-origin need a key: set SELFRAG_API_KEY")
    with _listen(args.port) as listener:
        assembly = Assembly(args)
        questions = read_questions(args.questions) if args.questions else []
        labels = LabelsFile(args.labels, sorted({*map(_place, args.docs or [args.store])}))
        site = Site(assembly.graph(corpus_from(args).as_retriever()), assembly.context, labels)
        app = build_app(site, questions, args.max_error, key, hosts=hosts, origins=origins)
        print(f"Serving at http://{_LOOPBACK}:{listener.getsockname()[1]}", file=sys.stderr)
        print(one_line(f"Answers and marks go to {args.labels}. Ctrl-C stops."), file=sys.stderr)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        uvicorn.Server(config).run([listener])
    return 0


def _place(name: str) -> str:
    """Name a folder, file or store in one way, and without a URL's password."""
    return shown(name) if "://" in name else str(Path(name).expanduser().resolve())


def _listen(port: int) -> socket.socket:
    """Take the port before the slow work of indexing, so that a busy one is reported at once."""
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"can't use port {port} ({error.strerror}): give another --port") from None
