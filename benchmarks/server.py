"""Time and paid tokens, against a scripted server that answers after a fixed delay."""

import argparse
import json
import math
import random
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean, median
from threading import Thread

from langchain_openai import ChatOpenAI
from tokenizers import Tokenizer

from benchmarks.grading import read_rows
from selfrag_graph import Corpus, Policy, build_graph, build_plain_graph
from selfrag_graph.backends import backend_from
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, keywords

DELAY = 0.3
IN_A_ROW = ["You judge"] * 4 + ["You answer", "You check", "You rate"]
# By how the system prompt opens, a reply that lets the graph answer on its first try.
REPLIES = {
    "You route": "search",
    "You judge": "yes",
    "You check": "yes",
    "You rate": "5",
    "You answer": "Refunds take 5 days [1].",
    "You write queries": "refund time",
    "You are a friendly": "Hello!",
}


class ScriptedChat(BaseHTTPRequestHandler):
    """Reply from the server's `script`, which holds texts or functions of the request's body."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        system = body["messages"][0]["content"]
        [reply] = [r for opening, r in self.server.script.items() if system.startswith(opening)]
        text = reply(body) if callable(reply) else reply
        token = {"token": text, "logprob": math.log(0.9)}
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        if body.get("logprobs"):
            choice["logprobs"] = {"content": [token | {"top_logprobs": [token]}]}
        time.sleep(self.server.delay)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"model": "m", "choices": [choice]}).encode())

    def log_message(self, *arguments):
        pass


def client(server):
    url = f"http://127.0.0.1:{server.server_port}/v1"
    return ChatOpenAI(model="m", base_url=url, api_key="-", max_retries=0)


def quote(body):
    """The sentence that shares most with the question."""
    shown = body["messages"][1]["content"]
    question = shown.split("<question>")[1].split("</question>")[0]
    passages = re.findall(r'<passage number="(\d)">\n.*?\n(.*?)\n</passage>', shown, re.DOTALL)
    sentences = [(span.text, n) for n, text in passages for span in split_sentences(text)]
    return "{} [{}]".format(*max(sentences, key=lambda s: coverage(question, s[0])))


def reword(body):
    question = body["messages"][1]["content"].split("<question>")[1].split("</question>")[0]
    return " ".join(keywords(question))


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def latency(server, retriever, rows):
    server.script, server.delay = REPLIES, DELAY
    model = client(server)
    graph = build_graph(retriever, model, policy=Policy(top_k=4))

    def sequential(input):
        retriever.invoke(input["question"])
        for system in IN_A_ROW:
            model.invoke([("system", system), ("user", input["question"])])

    times = [[seconds(run, row) for run in (graph.invoke, sequential)] for row in rows[:15]]
    ours, usual = map(median, zip(*times, strict=True))
    print(f"{usual / ours:.2f} times as fast as 7 calls in a row ({ours:.2f} s, {usual:.2f} s)")


def cost(server, retriever, rows):
    tokenizer = Tokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    server.script, server.delay = REPLIES | {"You answer": quote, "You write queries": reword}, 0
    judges = dict.fromkeys(["gate", "relevance", "support", "utility"], backend_from("critics"))
    graph = build_graph(retriever, client(server), **judges)
    plain = build_plain_graph(retriever, client(server))

    def paid(graph, row):
        server.requests.clear()
        result = graph.invoke(row)
        texts = [m["content"] for body in server.requests for m in body["messages"]]
        path = [entry["node"] for entry in result["trace"]]
        first = result["status"] == "supported" and path.count("select") == path.count("grade") == 1
        return len(server.requests), sum(len(tokenizer.encode(t)) for t in texts), first

    pairs = [(paid(graph, row), paid(plain, row)) for row in rows]
    for name, some in [("first try", [p for p in pairs if p[0][2]]), ("with retries", pairs)]:
        ratios = [ours[1] / usual[1] for ours, usual in some]
        total = sum(ours[1] for ours, _ in some) / sum(usual[1] for _, usual in some)
        print(
            f"{name}, {len(some)} questions: {fmean(ours[0] for ours, _ in some):.2f} paid calls, "
            f"{total:.2f} times plain RAG's prompt tokens, {max(ratios):.2f} at most"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="questions")
    parser.add_argument("--store", required=True)
    parser.add_argument("--questions", type=int, default=60)
    args = parser.parse_args()
    sample = random.Random(0).sample(read_rows(args.file), args.questions)
    rows, retriever = (
        [{"question": r["question"]} for r in sample],
        Corpus(args.store).as_retriever(),
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedChat) as server:
        server.requests = []
        Thread(target=server.serve_forever, daemon=True).start()
        latency(server, retriever, rows)
        cost(server, retriever, rows)
        server.shutdown()


if __name__ == "__main__":
    main()
