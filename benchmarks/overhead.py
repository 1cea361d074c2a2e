"""The graph's own processor time for a question with instant models, beside another checkout."""

import argparse
import json
import os
import subprocess
import sys
import time
from itertools import count
from pathlib import Path
from statistics import median

from langchain_core.language_models import SimpleChatModel
from langgraph.graph import START, StateGraph

from selfrag_graph import Passage, build_graph

FILLER = "Orders leave the warehouse within two days, and travel by road. " * 10
ASKED = count()


class Instant(SimpleChatModel):
    _llm_type = "instant"

    def _call(self, messages, *arguments, **options):
        if messages[0].text.startswith("You check"):
            return '1: yes 98 "take 5 days"\nUSEFUL: 90'
        return "Refunds take 5 days [passage 1].\nRELEVANT: 1"


def found(query, filter):
    """New text each time, so that nothing is remembered from the last question."""
    texts = [f"Refunds take 5 days. {FILLER}{query}", *(f"{n}. {FILLER}{query}" for n in range(4))]
    return [Passage(id=str(at), title=f"Page {at}", text=text) for at, text in enumerate(texts)]


def build():
    return build_graph(
        found,
        gate=lambda request: "retrieve",
        relevance=lambda request: request.passages[0].id == "0",
        writer=lambda request: "Refunds take 5 days.",
        support=lambda request: "full",
        utility=lambda request: 5,
        rewriter=lambda request: None,
    )


def ask(graph):
    return graph.invoke({"question": f"How long does refund {next(ASKED)} take?"})


def milliseconds(graph):
    start = time.process_time()
    ask(graph)
    return 1000 * (time.process_time() - start)


def measure():
    steps = [(f"step{n}", lambda state: {}) for n in range(10)]
    graphs = {
        "two calls": build_graph(found, Instant()),
        "functions": build(),
        "ten empty nodes": StateGraph(dict).add_sequence(steps).add_edge(START, "step0").compile(),
    }
    times = zip(*([*map(milliseconds, graphs.values())] for _ in range(100)), strict=True)
    return dict(zip(graphs, map(median, times), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beside", type=Path, help="another checkout")
    other = parser.parse_args().beside
    if not other:
        print(json.dumps(measure()))
        return
    paths = [{}, {"PYTHONPATH": str(other / "src")}] * 3
    runs = [
        json.loads(subprocess.check_output([sys.executable, __file__], env=os.environ | p))
        for p in paths
    ]
    for name in runs[0]:
        ours, theirs = (min(run[name] for run in runs[side::2]) for side in (0, 1))
        print(f"{name}: {ours:.1f} ms, {ours / theirs:.2f} of the other's {theirs:.1f}")


if __name__ == "__main__":
    main()
