"""Roles made from the user's own functions and runnables.

Under `invoke`, an async one runs on a background event loop.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable

from selfrag_graph.base.sync_async import Steps, as_runnable, call
from selfrag_graph.errors import InputError
from selfrag_graph.roles.base import Backend, Role, per_request
from selfrag_graph.roles.labels import LABELS, JudgeName, WriterName, label_of, read_label
from selfrag_graph.roles.messages import Cost, Draft, Request, Verdict
from selfrag_graph.text.markers import take_markers

JudgeLike = Backend | Runnable[Request, Any] | Callable[[Request], Any]
"""A backend, or what returns a label, a dict of label to probability, or a `Verdict`."""
WriterLike = Backend | Runnable[Request, Any] | Callable[[Request], Any]
"""A backend, or what returns text, a `Draft`, or None to decline."""


def as_judge(name: JudgeName, judge: JudgeLike) -> Role[Verdict]:
    """Make a judge of a function. A reply that can't be read is asked for once more."""
    judge = judge.judge(name) if isinstance(judge, Backend) else judge
    if isinstance(judge, Role):
        return replace(judge, name=name)
    runnable = _runnable(name, judge)

    def decide(request: Request) -> Steps[Verdict]:
        for calls in (1, 2):
            said = yield from call(runnable, request)
            if isinstance(said, Verdict):
                weights = said.probabilities or ({"full": 1.0} if said.no_claim else {})
                weights = {} if said.source == "unreadable" else weights
                return said.model_copy(update={"probabilities": _scaled(name, weights)})
            if isinstance(said, float):
                raise InputError(
                    f"the {name} judge returned the number {said}: return one of "
                    f"{', '.join(LABELS[name])}, or a dict of them to probabilities"
                )
            about: dict[str, Any] = {"model": runnable.get_name(), "cost": Cost(calls=calls)}
            if isinstance(said, Mapping) and (probabilities := _scaled(name, said)):
                return Verdict(probabilities=probabilities, **about)
            text = said.text if isinstance(said, BaseMessage) else str(said)
            shown = [passage.text for passage in request.passages]
            if said is not None and (label := read_label(name, text, shown=shown)):
                return Verdict(probabilities={label: 1.0}, source="stated", **about)
        return Verdict(source="unreadable", note=f"said {said!r:.200}", **about)

    return Role(per_request(decide, name, Verdict(source="unreadable")))


def as_writer(name: WriterName, writer: WriterLike) -> Role[Draft]:
    """Make a writer of a function, whose text may cite the request's passages as `[1]`, `[2]`."""
    writer = writer.writer(name) if isinstance(writer, Backend) else writer
    if isinstance(writer, Role):
        return replace(writer, name=name)
    runnable = _runnable(name, writer)

    def write(request: Request) -> Steps[Draft]:
        said = yield from call(runnable, request)
        if isinstance(said, Draft):
            return said
        text = said.text if isinstance(said, BaseMessage) else said or ""
        if not isinstance(text, str):
            raise InputError(f"the {name} returned {said!r:.80}: return text, a Draft or None")
        if name == "rewriter" or not request.passages:
            return Draft(text=text.strip(), model=runnable.get_name())
        text, cites = take_markers(text, [p.text for p in request.passages])
        return Draft(text=text, cites=cites, model=runnable.get_name())

    return Role(per_request(write, name, Draft(text="")))


def _runnable(name: str, role: JudgeLike | WriterLike) -> Runnable[Request, Any]:
    if isinstance(role, BaseLanguageModel) or not (isinstance(role, Runnable) or callable(role)):
        raise InputError(
            f"the {name} must be a function of a Request, or a backend such as ChatBackend(model), "
            f"not {type(role).__name__}"
        )
    return as_runnable(role)


def _scaled(name: JudgeName, weights: Mapping[Any, Any]) -> dict[str, float]:
    """Probabilities under the judge's own labels. A lone one isn't scaled up to 1."""
    probabilities: dict[str, float] = {}
    for key, weight in weights.items():
        label = label_of(name, str(key))
        if label is None:
            raise InputError(
                f"the {name} judge returned the label {key!r}: use {', '.join(LABELS[name])}"
            )
        if not (hasattr(weight, "__float__") and 0 <= float(weight) < math.inf):
            raise InputError(f"the {name} judge gave {key!r} the probability {weight!r}")
        probabilities[label] = probabilities.get(label, 0.0) + float(weight)
    total = sum(probabilities.values())
    scale = total if len(probabilities) > 1 else max(total, 1.0)
    return {label: p / scale for label, p in probabilities.items()} if scale else {}
