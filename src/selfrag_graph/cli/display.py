"""Print answers, traces and search hits in a terminal."""

import json
import textwrap
from argparse import Namespace
from collections.abc import Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from selfrag_graph.core.result import Answer
from selfrag_graph.core.state import Json
from selfrag_graph.display.control_codes import one_line, printable

_COLOURS = {"supported": "green", "partial": "yellow", "abstained": "yellow"}
_CAVEATS = {
    "direct": "no documents were consulted",
    "unchecked": "nothing was checked",
    "partial": "some sentences are unverified",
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
        source = citation.source or citation.id
        place = source if source.endswith(citation.id) else f"{citation.id} in {source}"
        console.print(_text(f"[{number}] {one_line(place)}", "cyan"))
        console.print(_text(f"    “{' '.join(citation.quote.split())}”", "dim"))
    if answer.closest:
        console.print("The closest sections:")
    for passage in answer.closest:
        console.print(_text(f"  {one_line(passage.label)}", "cyan"))
    scored = answer.status in ("supported", "partial") and answer.confidence is not None
    facts = [
        answer.status,
        answer.reason or _CAVEATS.get(answer.status),
        f"confidence {answer.confidence:.2f}" if scored else None,
        f"{answer.usage.calls} model calls",
        f"{answer.usage.seconds:.1f} s",
    ]
    footer = _text(" · ".join(filter(None, facts)), _COLOURS.get(answer.status, "dim"))
    console.print(Text("\n" if answer.citations or answer.closest else "") + footer)


def show_hits(hits: list[Json], headings: list[str]) -> None:
    console = Console(soft_wrap=True)
    for hit, heading in zip(hits, headings, strict=True):
        console.print(_text(one_line(f"{hit['score']:.2f}  {hit['id']}  {heading}"), "cyan"))
        console.print(_text(f"      {_brief(hit['text'], 300)}"), end="\n\n")


def _show_trace(answer: Answer) -> None:
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "right", "left"):
        table.add_column(justify=justify, overflow="fold")
    for entry in answer.trace:
        table.add_row(
            _text(entry.get("node", "?"), "bold"),
            _text(f"{entry.get('seconds', 0):.2f} s", "dim"),
            _text("\n".join(_decisions(entry))),
        )
    Console().print(table, "")


def _decisions(entry: Json) -> Iterator[str]:
    if "verdict" in entry:
        yield _verdict(entry["verdict"])
    if "found" in entry:
        yield f"{entry['source']}: {entry['new']} new for “{entry['query']}”"
    for path in entry.get("paths", []):
        yield f"{path['step']} after “…{path['text'][-50:]}”: {_verdict(path['verdict'])}"
    for search in entry.get("searches", []):
        yield f"{len(search['found'])} for “{_brief(search['query'])}”"
    for passage in entry.get("passages", []):
        name = one_line(" > ".join(filter(None, [passage["id"], passage["section"]])))
        yield f"{name} is {passage['grade'] or 'ungraded'}: {_verdict(passage['verdict'])}"
    for draft in entry.get("drafts", []):
        yield f"“{_brief(draft['text'])}”" if draft["text"] else "declined"
        yield from [f"  {draft['note']}"] if "note" in draft else []
    yield from (f"removed “{_brief(sentence)}”" for sentence in entry.get("removed", []))
    for check in entry.get("checks", []):
        against = f" against {one_line(' and '.join(check['ids']))}" if "ids" in check else ""
        against += f" for “{check['part']}”" if check.get("part") else ""
        yield f"“{_brief(check.get('sentence') or check['draft'])}”{against}"
        yield f"  {_verdict(check['verdict'])}"
    for candidate in entry.get("candidates", []):
        scores = ", ".join(f"{k} {candidate[k]:.2f}" for k in ("relevance", "support", "utility"))
        yield f"score {candidate['score']:.2f} ({scores}) “{_brief(candidate['text'], 30)}”"
    for path in entry.get("beam", []):
        yield f"score {path['score']:.2f}{' (ended)' * (path['step'] == 'end')} “{path['text']}”"
    for choice, vote in entry.get("votes", {}).items():
        yield f"vote {vote:.2f} “{_brief(choice)}”"
    yield from (f"still open: “{part}”" for part in entry.get("waiting", []))
    yield from [f"unreadable: {entry['unreadable']}"] if "unreadable" in entry else []
    yield from (f"failed: {fault}" for fault in entry.get("faults", []))
    for key in sorted(entry.keys() & {"stopped", "cut_short"}):
        yield f"{key.replace('_', ' ')} by {entry[key]}"
    if outcome := entry.get("route") or entry.get("reason") or entry.get("status"):
        yield f"→ {outcome}"


def _verdict(verdict: Json) -> str:
    origin = ": ".join(filter(None, [verdict["source"], verdict.get("note")]))
    measured = verdict["source"] in ("tokens", "classifier") or len(verdict["probabilities"]) > 1
    labels = [f"{k}={p:.2f}" if measured else k for k, p in verdict["probabilities"].items()]
    return " ".join([*labels, f"({origin})"])


def _brief(text: str, width: int = 70) -> str:
    flat = " ".join(text.split())
    short = textwrap.shorten(flat, width, placeholder="…")
    return f"{flat[:width]}…" if short == "…" else short


def _text(text: str, style: str = "") -> Text:
    """Wrap a document's text, so that neither rich's markup nor control codes in it act."""
    return Text(printable(text), style)
