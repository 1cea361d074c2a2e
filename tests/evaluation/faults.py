"""Plant a fault in each step in turn, and count the lost answers that `eval` puts down to it.

The tests bound the counts. To print them, run `python -m tests.evaluation.faults`.
"""

import re
from collections import Counter

from langchain_core.documents import Document
from langchain_core.language_models import SimpleChatModel

from selfrag_graph import Policy, build_graph, evaluate

STEPS = ("gate", "retrieve", "grade", "draft", "ambiguous", "support", "utility", "threshold")


def number_in(text):
    return int(re.search(r"crate (\d+)", text, re.IGNORECASE)[1])


def fact(n):
    return f"Crate {n} weighs {n + 100} kilos."


def aside(n):
    return f"Crate {n} is painted green."


class Model(SimpleChatModel):
    """Answers each of the chat backend's prompts rightly, but for its `fault` on even crates."""

    fault: str
    _llm_type = "scripted"

    def _call(self, messages, *args, **kwargs):
        system, data = messages[0].text, messages[-1].text
        n = number_in(data.split("<question>")[-1])
        fault = self.fault if n % 2 == 0 else None
        passages = re.findall(r"(?s)<passage.*?</passage>", data)
        at = next((at for at, text in enumerate(passages, 1) if fact(n) in text), None)
        other = next((at for at, text in enumerate(passages, 1) if aside(n) in text), None)
        draft = f"{fact(n)[:-1]} [passage {at}]." if at else "NO_ANSWER"
        draft = {"draft": "NO_ANSWER", "ambiguous": "UNCLEAR: Full or empty?"}.get(fault, draft)
        backed = "no" if fault == "support" else "yes"
        useful = fault != "utility" and fact(n) in data.split("<question>")[-1]
        chance = 5 if not useful else 70 if fault == "threshold" else 99

        joint = f"{draft}\nRELEVANT: {at if '[' in draft else 'none'}"
        if fault == "gate" and "no small talk" not in data:
            joint = "CHAT: Nice crate."
        if fault == "grade":
            joint = f"{aside(n)[:-1]} [passage {other}].\nRELEVANT: {other}"
        if fault == "grade":  # the second chance is missed too
            draft = "NO_ANSWER"
        replies = {
            "You answer a question from numbered": joint,
            "You check a response": f'1: {backed} 99 "Crate {n}"\nUSEFUL: {chance}',
            "You route": "chat" if fault == "gate" else "search",
            "You judge": "yes" if at and fault != "grade" else "no",
            "You check": backed,
            "You rate": "5" if fault == "gate" else {5: "1", 70: "4", 99: "5"}[chance],
            "You answer": draft,
            "You are a friendly": "Nice crate.",
            "You write queries": f"crate {n} weight",
        }
        return next(reply for start, reply in replies.items() if system.startswith(start))


def blamed(fault, calls, questions=40):
    """The steps that the wrong and lost answers are put down to."""

    def search(query, filter):
        """Both chunks are of the gold file, and only one has the answer."""
        n = number_in(query)
        texts = [aside(n)] if fault == "retrieve" and n % 2 == 0 else [aside(n), fact(n)]
        return [Document(text, id=f"crate-{n}.md") for text in texts]

    rows = [
        {"question": f"How heavy is crate {n}?", "answers": [n + 100], "gold": f"crate-{n}.md"}
        for n in range(questions)
    ]
    graph = build_graph(search, Model(fault=fault), policy=Policy(calls=calls, min_confidence=0.9))
    return Counter(evaluate(graph, rows, jobs=1).graphs["selfrag"].faults)


if __name__ == "__main__":
    for step in STEPS:
        print(step, {calls: dict(blamed(step, calls)) for calls in ("auto", "separate")})
