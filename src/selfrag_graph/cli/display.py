"""Print answers and traces in a terminal."""

import json
from argparse import Namespace

from rich.console import Console
from rich.table import Table
from rich.text import Text

from selfrag_graph.core.result import Answer
from selfrag_graph.display import account
from selfrag_graph.display.control_codes import one_line, printable
from selfrag_graph.display.decisions import decisions

_COLOURS = {"supported": "green", "partial": "yellow", "abstained": "yellow"}
_CAVEATS = {
    "direct": "no documents were consulted",
    "unchecked": "nothing was checked",
    "partial": "some sentences are unverified",
    "language": "the local models read only English: use --multilingual, or a chat model",
}


def show_result(answer: Answer, args: Namespace) -> None:
    if args.json:
        print(json.dumps(answer.model_dump(mode="json")), flush=True)
        return
    if args.trace:
        _show_trace(answer)
    console = Console(soft_wrap=True)
    console.print(_text(answer.marked()), end="\n\n")
    for number, citation in enumerate(answer.citations, 1):
        console.print(_text(f"[{number}] {one_line(citation.whereabouts)}", "cyan"))
        console.print(_text(f"    “{' '.join(citation.quote.split())}”", "dim"))
    if answer.closest:
        console.print("The closest sections:")
    for passage in answer.closest:
        console.print(_text(f"  {one_line(passage.label)}", "cyan"))
    scored = answer.status in ("supported", "partial") and answer.confidence is not None
    facts = [
        answer.status,
        "only part of the question is answered" if answer.unanswered else None,
        "incomplete" if answer.incomplete and not answer.unanswered else None,
        answer.reason,
        _CAVEATS.get(answer.reason or answer.status),
        f"confidence {answer.confidence:.2f}" if scored else None,
        f"{answer.usage.calls} model calls",
        f"{answer.usage.seconds:.1f} s",
    ]
    colour = "yellow" if answer.incomplete else _COLOURS.get(answer.status, "dim")
    footer = _text(" · ".join(filter(None, facts)), colour)
    console.print(Text("\n" if answer.citations or answer.closest else "") + footer)


def _show_trace(answer: Answer) -> None:
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "right", "left"):
        table.add_column(justify=justify, overflow="fold")
    for entry in answer.trace:
        table.add_row(
            _text(entry.get("node", "?"), "bold"),
            _text(f"{entry.get('seconds', 0):.2f} s", "dim"),
            _text("\n".join(decisions(entry))),
        )
    Console().print(_text("\n".join(account(answer))), "", table, "", sep="\n")


def _text(text: str, style: str = "") -> Text:
    """Wrap a document's text, so that neither rich's markup nor control codes in it act."""
    return Text(printable(text), style)
