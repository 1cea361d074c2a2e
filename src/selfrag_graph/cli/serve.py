"""`selfrag serve`."""

import os
import shlex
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
from selfrag_graph.models.providers import without_secrets

_LOOPBACK = "127.0.0.1"
# The options that make a configuration, of those that `calibrate` takes too.
_CONFIGURING = (
    *("docs", "store", "filter", "model", "judge", "role", "base_url", "multilingual"),
    *("graph", "instructions", "domain", "policy", "set"),
)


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
        corpus = corpus_from(args)
        app = build_app(
            Site(assembly.graph(corpus.as_retriever()), assembly.context, labels),
            questions,
            args.max_error,
            key,
            command=_calibrate_command(args),
            sync=lambda: args.docs and corpus.add(args.docs),
            hosts=hosts,
            origins=origins,
        )
        print(f"Serving at http://{_LOOPBACK}:{listener.getsockname()[1]}", file=sys.stderr)
        print(one_line(f"Answers and marks go to {args.labels}. Ctrl-C stops."), file=sys.stderr)
        config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        uvicorn.Server(config).run([listener])
    return 0


def _calibrate_command(args: Namespace) -> str:
    """Write the command that certifies this server's marks, from any folder, without secrets."""
    given = vars(args) | {"base_url": args.base_url and without_secrets(args.base_url)}
    if args.store and shown(args.store) != args.store:  # marks can do without the documents
        given["store"] = None
    words = ["selfrag", "calibrate", str(args.labels), f"--max-error={args.max_error}"]
    for name in _CONFIGURING:
        option, value = f"--{name.replace('_', '-')}", given[name]
        if value and (name, value) not in [("model", "local"), ("graph", "short")]:
            values = value if isinstance(value, list) else [value]
            words += [option if each is True else f"{option}={each}" for each in values]
    return f"cd {shlex.quote(str(Path.cwd()))} && {shlex.join([*words, '--out=policy.json'])}"


def _place(name: str) -> str:
    """Name a folder, file or store in one way, and without a URL's password."""
    return shown(name) if "://" in name else str(Path(name).expanduser().resolve())


def _listen(port: int) -> socket.socket:
    """Take the port before the slow work of indexing, so that a busy one is reported at once."""
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"can't use port {port} ({error.strerror}): give another --port") from None
