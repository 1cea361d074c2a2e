"""Define the command line's commands and options."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from selfrag_graph.errors import InputError
from selfrag_graph.models import MAX_CONCURRENCY, TIMEOUT

_SPECS = (
    "local, local:NAME, multilingual, reflection, reflection:NAME, PROVIDER:NAME (openai, "
    "anthropic, ollama or any that LangChain knows), or for judges critics or critics:FOLDER"
)
_LOADING = """for loading local:NAME or a reflection model, such as '{"device_map": "auto"}'"""
_MULTILINGUAL = "local models for languages other than English"
_BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="selfrag",
        description="Answers from your documents: each sentence checked and cited, or none given.",
    )
    parser.add_argument("--version", action="version", version=version("selfrag-graph"))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    ask = command("ask", "answer a question")
    asked = ask.add_mutually_exclusive_group(required=True)
    asked.add_argument("question", nargs="?", metavar="QUESTION")
    asked.add_argument("--batch", metavar="FILE", help=".xlsx, .csv, or JSON Lines (- is stdin)")
    ask.add_argument("--column", metavar="NAME", help="of a sheet's questions (Question), or B12")
    ask.add_argument("--into", metavar="NAME", help="its own column for answers, or a letter")
    _add_repeated(ask, "--sheet", "NAME", "a sheet to fill in (all)")
    _add_repeated(ask, "--choice", "TEXT", "an answer to allow for them, such as Yes")
    chat = command("chat", "hold a conversation")
    for each in (ask, chat):
        _add_graph(each)
        each.add_argument("--trace", action="store_true", help="show each decision")

    _add_writing(command("questions", "write a test set from your documents"))
    measure = command("eval", "measure Self-RAG beside plain RAG")
    calibrate = command("calibrate", "certify a limit on wrong answers")
    _add_measuring(measure, calibrate)
    for each, here in ((ask, "1 or 2"), (measure, "1"), (calibrate, "1")):
        _add_count(each, "--jobs", f"questions at a time (8 on a server, else {here})")

    mcp = command("mcp", "serve ask, search and check to agents")
    _add_graph(mcp)
    mcp.add_argument("--http", action="store_true", help="streamable HTTP, in place of stdio")
    mcp.add_argument("--host", default="127.0.0.1", help="for --http (127.0.0.1)")
    _add_count(mcp, "--port", "for --http (8000)", 8000)

    _add_serving(command("serve", "ask, mark answers and see the gaps, on a local page"))

    index = command("index", "bring a store in step with files and folders")
    index.add_argument("paths", nargs="+", metavar="PATH", help="a file or a folder")
    index.add_argument("--store", required=True, metavar="DIR|URL", help="made if need be")
    embedder = index.add_mutually_exclusive_group()
    embedder.add_argument("--multilingual", action="store_true", help=_MULTILINGUAL)
    embedder.add_argument(
        "--embedder",
        metavar="SPEC",
        help="local, multilingual, local:NAME or PROVIDER:NAME; the store remembers it",
    )
    index.add_argument("--base-url", metavar="URL", help="the server of a provider's embedder")
    index.add_argument("--metadata", metavar="JSON", help="added to each document's, for --filter")
    index.add_argument(
        "--chunk-size", type=int, metavar="N", help="in characters (default: as before, or 1400)"
    )
    _add_repeated(index, "--as-text", ".EXT", "also read a folder's .log or .py files, say")
    index.add_argument("--url", help="each file's address, such as https://docs.example/{path}")
    index.add_argument(
        "--force", action="store_true", help="even if most files are gone, or were another's"
    )

    listing = command("list", "list a store's documents: id, chunks and source")
    listing.add_argument("--json", action="store_true", help="print JSON, with the metadata")
    remove = command("remove", "remove documents from a store")
    remove.add_argument("names", nargs="*", metavar="ID|PATH", help="an id, a file or a folder")
    for stored in (listing, remove):
        stored.add_argument("--filter", metavar="JSON", help="only those with this metadata")
        stored.add_argument("--store", required=True, metavar="DIR|URL")

    search = command("search", "list the passages that best match a query")
    search.add_argument("query", metavar="QUERY")
    _add_corpus(search)
    search.add_argument("-k", type=int, default=5, help="how many (default 5)")

    check = command("check", "check claims against their evidence")
    check.add_argument(
        "--batch", required=True, metavar="FILE", help='JSON Lines of {"claim", "evidence": [...]}'
    )
    check.add_argument(
        "--judge", default="local", metavar="SPEC", help=f"the support judge: {_SPECS}"
    )
    check.add_argument("--base-url", metavar="URL", help="the judge's server")
    check.add_argument("--model-kwargs", metavar="JSON", help=_LOADING)
    _add_policy(check)

    add = (extract := command("extract", "fill in a schema from each document")).add_argument
    add("path", type=_path, metavar="PATH", help="a folder or a file")
    add("--schema", required=True, metavar="MODULE:NAME", help="a pydantic model")
    add("--model", required=True, metavar="SPEC", help="a chat model, as PROVIDER:NAME")
    add("--base-url", metavar="URL", help="its server")
    add("--out", type=_path, required=True, metavar="FILE", help="the CSV file to write")
    _add_count(extract, "--jobs", "documents at a time (8)", 8)

    _add_stages(command("train", "train a critic or a reflection model"))
    return parser


def _add_graph(parser: ArgumentParser, needs_documents: bool = True) -> None:
    _add_corpus(parser, needs_documents)
    parser.epilog = f"A SPEC is {_SPECS}."
    add = parser.add_argument
    add("--model", default="local", metavar="SPEC", help="backs every role (default local)")
    add("--judge", metavar="SPEC", help="backs the four judges")
    roles = "gate, relevance, writer, support, utility, rewriter"
    _add_repeated(parser, "--role", "ROLE=SPEC", f"backs one of {roles}")
    add("--base-url", metavar="URL", help="the server of a chat or reflection model")
    add("--timeout", type=_seconds, default=TIMEOUT, metavar="SECONDS", help="for a request to it")
    _add_count(parser, "--max-concurrency", "requests to it at a time", MAX_CONCURRENCY)
    add("--model-kwargs", metavar="JSON", help=_LOADING)
    add("--graph", default="short", help="short (default), long, plain or MODULE:NAME")
    add("--instructions", metavar="TEXT", help="voice and format, for a chat writer")
    add("--domain", metavar="TEXT", help="what the documents cover, for a chat gate")
    add("--cache", type=_path, metavar="FILE", help="keeps verdicts, so that none is paid twice")
    _add_policy(parser)


def _add_writing(parser: ArgumentParser) -> None:
    _add_documents(parser)
    parser.epilog = f"A SPEC is {_SPECS}."
    add = parser.add_argument
    _add_count(parser, "-n", "how many (100)", 100)
    add("--out", type=_path, required=True, metavar="FILE", help="where to write JSON Lines")
    add("--unanswered", type=_share, default=0.25, metavar="SHARE", help="with no answer (0.25)")
    add("--model", default="local", metavar="SPEC", help="writes and checks (default local)")
    add("--judge", metavar="SPEC", help="checks, if not --model")
    add("--base-url", metavar="URL", help="the server of a chat or reflection model")
    add("--timeout", type=_seconds, default=TIMEOUT, metavar="SECONDS", help="for a request to it")
    add("--model-kwargs", metavar="JSON", help=_LOADING)
    add("--multilingual", action="store_true", help=_MULTILINGUAL)
    add("--filter", metavar="JSON", help="only these documents, by their metadata")
    _add_count(parser, "--jobs", "questions at a time (8 on a server, else 1)")


def _add_measuring(measure: ArgumentParser, calibrate: ArgumentParser) -> None:
    add = measure.add_argument
    add("--html", type=_path, metavar="FILE", help="write a report with plots and failures")
    beside = measure.add_mutually_exclusive_group().add_argument
    beside("--no-baseline", action="store_true", help="leave out plain RAG")
    beside("--baseline", metavar="MODULE:NAME", help="your function from a question to text")
    _add_repeated(measure, "--price", "[ROLE=]IN,OUT", "of a million tokens in, and a million out")
    add("--min-right", type=_share, metavar="SHARE", help="exit 3 under this, of the answerable")
    add("--max-wrong", type=_share, metavar="SHARE", help="exit 3 over this, of all questions")
    add = calibrate.add_argument
    add("--max-error", type=_share, required=True, metavar="SHARE", help="of the answers given")
    add("--out", type=_path, required=True, metavar="POLICY", help="where to write the policy")
    files = "questions: .jsonl, .json or .csv", "labelled questions, or a labels file of marks"
    for parser, file in zip((measure, calibrate), files, strict=True):
        add = parser.add_argument
        add("file", type=_path, metavar="FILE", help=file)
        add("--grader", metavar="SPEC", help="a model, or MODULE:NAME, that says what is right")
        add("--grader-url", metavar="URL", help="the grader's server")
        _add_count(parser, "--max-words", "in a right answer (120)", 120)
        add("--results", type=_path, metavar="FILE", help="keep the answers, and reuse them")
        _add_graph(parser, needs_documents=False)


def _add_stages(train: ArgumentParser) -> None:
    stages = train.add_subparsers(dest="stage", required=True, metavar="STAGE")

    def stage(name: str, summary: str, out: str) -> ArgumentParser:
        parser = stages.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        parser.add_argument("--out", type=_path, required=True, metavar=out, help="where to write")
        return parser

    label = stage("label", "label examples for the four judges", "FILE")
    label.add_argument(
        "--questions",
        type=_path,
        metavar="FILE",
        help='JSON Lines of {"question"}, with any "answers"; without it, questions are written',
    )
    label.add_argument("--teacher", default="local", metavar="SPEC", help=f"judges: {_SPECS}")
    label.add_argument("--writer", metavar="SPEC", help="writes, if not the teacher")

    critic = stage("critic", "train a judge on labelled examples", "DIR")
    critic.add_argument("--light", action="store_true", help="a small classifier, for critics:DIR")

    annotate = stage("annotate", "put instruction data in the paper's format", "FILE")
    annotate.add_argument(
        "file", type=_path, metavar="FILE", help='JSON Lines of {"instruction", "output"}'
    )
    annotate.add_argument("--critic", default="critics", metavar="SPEC", help=_SPECS)

    generator = stage("generator", "train a model that writes and judges", "DIR")

    export = stage("export", "merge an adapter into its base, for a server", "DIR")
    export.add_argument(
        "model", metavar="MODEL", help="a folder, or reflection for the shipped one"
    )

    for parser in (label, annotate):
        _add_documents(parser)
        parser.add_argument("--base-url", metavar="URL", help="the model's server")
        _add_count(parser, "--limit", "only the first N rows")
        _add_count(parser, "--jobs", "rows at a time (4)", 4)
    for parser, files in [(critic, "labelled examples"), (generator, "annotated lines or labels")]:
        parser.add_argument("files", nargs="+", type=_path, metavar="FILE", help=files)
        _add_finetuning(parser)


def _add_finetuning(parser: ArgumentParser) -> None:
    parser.add_argument("--base", default=_BASE, metavar="NAME", help=f"a causal model ({_BASE})")
    parser.add_argument("--full", action="store_true", help="train every weight, not an adapter")
    _add_count(parser, "--rank", "the adapter's (16)", 16)
    _add_count(parser, "--row-tokens", "in one forward pass (512)", 512)
    parser.add_argument("--notes", type=_path, metavar="FILE", help="Markdown for the model card")
    fields = "a field of transformers' TrainingArguments, such as num_train_epochs=3"
    _add_repeated(parser, "--set", "KEY=VALUE", fields)


def _add_repeated(parser: ArgumentParser, option: str, metavar: str, help: str) -> None:
    parser.add_argument(option, action="append", default=[], metavar=metavar, help=help)


def _add_count(parser: ArgumentParser, option: str, help: str, default: int | None = None) -> None:
    parser.add_argument(option, type=_count, default=default, metavar="N", help=help)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _number(kind: type, accepts: Callable[[Any], bool], expected: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        with suppress(ValueError):
            if accepts(number := kind(text)):
                return number
        raise ArgumentTypeError(f"{text} is not {expected}")

    return parse


_count = _number(int, lambda n: n > 0, "a whole number above 0")
_share = _number(float, lambda n: 0 <= n <= 1, "a share from 0 to 1, such as 0.1")
_seconds = _number(float, lambda n: n > 0, "a number of seconds above 0")


def _add_serving(serve: ArgumentParser) -> None:
    _add_graph(serve)
    add = serve.add_argument
    port = _number(int, lambda n: 0 <= n < 2**16, "a port from 0 to 65535")
    target = _number(float, lambda n: 0 < n < 1, "a share between 0 and 1, such as 0.1")
    kept = "keeps the answers and their marks (labels.jsonl)"
    add("--port", type=port, default=8000, metavar="N", help="on 127.0.0.1 (8000); 0 is any")
    add("--labels", type=_path, default="labels.jsonl", metavar="FILE", help=kept)
    add("--max-error", type=target, default=0.1, metavar="SHARE", help="the target (0.1)")
    add("--questions", type=_path, metavar="FILE", help="questions to answer, for marking")
    keyed = "may use /v1, with the key in SELFRAG_API_KEY"
    _add_repeated(serve, "--allow-host", "HOST", f"such as host.docker.internal, {keyed}")
    _add_repeated(serve, "--allow-origin", "ORIGIN", f"such as http://localhost:3000, {keyed}")


def _add_documents(parser: ArgumentParser, required: bool = True) -> None:
    source = parser.add_mutually_exclusive_group(required=required)
    source.add_argument(
        "--docs", action="append", metavar="PATH", help="a file or folder, indexed in memory"
    )
    source.add_argument("--store", metavar="DIR|URL", help="a store made by selfrag index")


def _add_corpus(parser: ArgumentParser, required: bool = True) -> None:
    _add_documents(parser, required)
    parser.add_argument("--multilingual", action="store_true", help=_MULTILINGUAL)
    parser.add_argument("--filter", metavar="JSON", help='on metadata, such as {"team": "hr"}')
    parser.add_argument("--json", action="store_true", help="print JSON")


def _add_policy(parser: ArgumentParser) -> None:
    parser.add_argument("--policy", metavar="FILE", help="a JSON file, strict, balanced or lenient")
    _add_repeated(parser, "--set", "KEY=VALUE", "one field of the policy")
