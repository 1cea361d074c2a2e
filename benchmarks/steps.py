"""Questions that one search doesn't answer: the stock graph, and an agent with a search tool.

A capable model's replies are recorded, and new ones are added, as for `benchmarks.capable`.
"""

import argparse
import re
from collections import Counter
from functools import cache
from pathlib import Path
from statistics import fmean

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.messages import AIMessage
from langgraph.errors import GraphRecursionError

from benchmarks import grading, sets
from benchmarks.replay import Replay, conclude, retriever_of, run
from selfrag_graph import Passage, build_graph

KINDS = {"test": ("hard",), "tune": ("hard", "unanswered")}
AGENT_CALLS = 12
AGENT_PROMPT = """\
You answer questions from a collection of documents, using only what they say. Today is {today}.
You have one tool, a search that returns the five best passages. To call it, reply with nothing \
but a line like this for each search, as many at once as you wish:
SEARCH: the query
Search as often as you need. Then answer briefly: one sentence for a fact, and all the items or \
steps where those are asked for. If your answer may lack some of what was asked, end it with \
INCOMPLETE. If the documents don't give the answer, reply with exactly NO_ANSWER."""


@wrap_model_call
def calls_in_text(request, handler):
    """A recorded reply is text, so the model calls its tool in text."""
    reply = request.model.invoke([request.system_message, *request.messages]).text
    calls = [
        {"name": "search", "args": {"query": query}, "id": f"{len(request.messages)}-{number}"}
        for number, query in enumerate(re.findall(r"^SEARCH: *(\S.*)", reply, re.MULTILINE))
    ]
    return AIMessage(reply, tool_calls=calls)


class Agent:
    """LangChain's agent, called as the graph is. One that runs out of calls has declined."""

    def __init__(self, retriever, model):
        self.retriever, self.model = retriever, model

    def search(self, query: str):
        """Search the documents."""
        found = map(Passage.model_validate, self.retriever.invoke(query))
        return "\n\n".join([f"Found for: {query}", *(f"[{p.label}]\n{p.text}" for p in found)])

    def invoke(self, input, context):
        prompt = AGENT_PROMPT.format(**context)
        agent = create_agent(
            self.model, [self.search], system_prompt=prompt, middleware=[calls_in_text]
        )
        try:
            state = agent.invoke(
                {"messages": [input["question"]]}, {"recursion_limit": 2 * AGENT_CALLS}
            )
        except GraphRecursionError:
            return {"status": "abstained", "answer": "", "reason": "budget"}
        replies = [message.text for message in state["messages"] if message.type == "ai"]
        return {
            "status": "abstained" if "NO_ANSWER" in replies[-1] else "unchecked",
            "answer": replies[-1].replace("INCOMPLETE", "").strip(),
            "incomplete": "INCOMPLETE" in replies[-1],
            "trace": replies,
        }


GRAPHS = {"stock graph": build_graph, "agent": Agent}


def questions(data, exported, split):
    """Each row, with the folder of its documents."""
    for row in grading.read_rows(data / "steps" / f"{split}.jsonl"):
        yield (
            row | {"set": "steps", "kind": "steps", "needs": f"{row['hops']} hops"},
            data / "steps",
        )
    for name in (name for name, about in sets.SETS.items() if about["use"] == split):
        for row in grading.read_rows(exported / name / "questions.jsonl"):
            if row["kind"] in KINDS[split]:
                yield row | {"set": name}, exported / name


def graded(row, result):
    if result["status"] == "abstained":
        return "declined"
    if row["kind"] == "steps":
        return "right" if grading.is_right(result["answer"], row["answers"]) else "wrong"
    return "right" if sets.is_right(result["answer"], row) else "wrong"


def is_silently_partial(case):
    result = case["result"]
    if case["outcome"] == "declined" or sets.holds(result["answer"], case):
        return False
    if "incomplete" in result:
        return not result["incomplete"]
    # A release that is measured for comparison has no such field.
    return not result["unanswered"] and "The documents may list more." not in result["answer"]


def measured(row, name, retriever, model):
    case = row | run(GRAPHS[name](retriever, model), model, row)
    return case | {"outcome": case["result"] and graded(row, case["result"])}


def figures(cases):
    count = Counter(case["outcome"] for case in cases)
    line = (
        f"{count['right']} of {len(cases)} right, {count['wrong']} wrong, "
        f"{count['declined']} declined; {fmean(case['calls'] for case in cases):.2f} calls and "
        f"{fmean(case['text'] for case in cases):,.0f} prompt characters a question"
    )
    if cases[0]["kind"] == "hard":
        line += f"; {sum(map(is_silently_partial, cases))} partial and not saying so"
    return line


def report(name, cases):
    for kind in dict.fromkeys(case["kind"] for case in cases):
        some = [case for case in cases if case["kind"] == kind]
        print(f"{name}, {kind}: {figures(some)}")
        for needs in sorted({case["needs"] for case in some if case.get("needs")}):
            print(f"  {needs}: {figures([case for case in some if case['needs'] == needs])}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("sets", type=Path, help="the folder that `benchmarks.sets` exported")
    parser.add_argument("--split", choices=KINDS, default="test")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    replies = Path(__file__).with_name("step_replies.jsonl")
    parser.add_argument("--replies", type=Path, default=replies)
    parser.add_argument("--work", type=Path, required=True, help="for the stores and the results")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    model, rows = Replay.load(args.replies), list(questions(args.data, args.sets, args.split))
    retriever = cache(lambda folder: retriever_of(folder, args.work))
    cases = {
        name: [measured(row, name, retriever(folder), model) for row, folder in rows]
        for name in args.graphs
    }
    conclude(cases, model, args.work, report)


if __name__ == "__main__":
    main()
