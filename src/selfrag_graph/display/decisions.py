"""Put an entry of the trace into words, for the terminal and the page."""

import re
import textwrap
from collections.abc import Iterator
from typing import Any

from selfrag_graph.display.control_codes import one_line

# Every draft from one table starts with it, so it tells none apart.
_TABLE_HEADER = re.compile(r"(?m)^.*\|.*\n[-:| \t]+\n")


def decisions(entry: dict[str, Any]) -> Iterator[str]:
    """Yield a line for each thing that a node decided, with its probabilities."""
    outcome = entry.get("route") or entry.get("reason") or entry.get("status")
    if "verdict" in entry:
        yield f"→ {_decided(outcome, entry['verdict'])}" if outcome else _verdict(entry["verdict"])
    for read in entry.get("read", []):
        yield one_line(
            f"read the {read['whole']} of {read['id']} > {read['section'] or ''}".strip(" >")
        )
    if "found" in entry:
        queries = " and ".join(f"“{query}”" for query in entry["query"].splitlines())
        yield f"{entry['source']}: {entry['new']} new" + (queries and f" for {queries}")
    for path in entry.get("paths", []):
        yield f"{path['step']} after “…{path['text'][-50:]}”: {_verdict(path['verdict'])}"
    for search in entry.get("searches", []):
        yield f"{len(search['found'])} for “{brief(search['query'])}”"
    for passage in entry.get("passages", []):
        name = one_line(" > ".join(filter(None, [passage["id"], passage["section"]])))
        yield f"{name} is {_decided(passage['grade'] or 'ungraded', passage['verdict'])}"
    for draft in entry.get("drafts", []):
        if asks := draft.get("question_back"):
            yield f"asks back “{brief(asks)}”"
        else:
            yield f"“{brief(draft['text'])}”" if draft["text"] else "declined"
        yield from [f"  {draft['note']}"] if "note" in draft else []
    yield from (f"removed “{brief(sentence)}”" for sentence in entry.get("removed", []))
    for check in entry.get("checks", []):
        ids = one_line(" and ".join(dict.fromkeys(check.get("ids", []))))
        against = f" against {ids}" if ids else ""
        against += f" for “{check['part']}”" if check.get("part") else ""
        yield f"“{brief(check.get('sentence') or check['draft'])}”{against}"
        yield f"  {_verdict(check['verdict'])}"
    for candidate in entry.get("candidates", []):
        scores = ", ".join(f"{k} {candidate[k]:.2f}" for k in ("relevance", "support", "utility"))
        yield f"score {candidate['score']:.2f} ({scores}) “{brief(candidate['text'], 30)}”"
    for path in entry.get("beam", []):
        yield f"score {path['score']:.2f}{' (ended)' * (path['step'] == 'end')} “{path['text']}”"
    for choice, vote in entry.get("votes", {}).items():
        yield f"vote {vote:.2f} “{brief(choice)}”"
    yield from (f"still open: “{part}”" for part in entry.get("waiting", []))
    yield from [f"unreadable: {entry['unreadable']}"] if "unreadable" in entry else []
    yield from (f"failed: {fault}" for fault in entry.get("faults", []))
    for key in sorted(entry.keys() & {"stopped", "cut_short"}):
        yield f"{key.replace('_', ' ')} by {entry[key]}"
    if outcome and "verdict" not in entry:
        yield f"→ {outcome}"


def _decided(outcome: str, verdict: dict[str, Any]) -> str:
    """Give "partial: relevant=0.40 … (tokens)", and for a bare label just "partial (stated)"."""
    said = _verdict(verdict)
    return said if said.startswith(f"{outcome} (") else f"{outcome}: {said}"


def _verdict(verdict: dict[str, Any]) -> str:
    origin = ": ".join(filter(None, [verdict["source"], verdict.get("note")]))
    measured = verdict["source"] in ("tokens", "classifier") or len(verdict["probabilities"]) > 1
    labels = [f"{k}={p:.2f}" if measured else k for k, p in verdict["probabilities"].items()]
    return " ".join([*labels, f"({origin})"])


def brief(text: str, width: int = 70) -> str:
    flat = " ".join(_TABLE_HEADER.sub("", text).split()) or " ".join(text.split())
    short = textwrap.shorten(flat, width, placeholder="…")
    return f"{flat[:width]}…" if short == "…" else short
