"""Time against a scripted server that has a fixed delay for each request and for each token."""

import argparse
import json
import random
import re
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import median
from threading import Thread

from langchain_openai import ChatOpenAI

from benchmarks.grading import read_rows
from selfrag_graph import Corpus, Policy, build_graph, build_plain_graph
from selfrag_graph.text.sentences import split_sentences
from selfrag_graph.text.words import coverage, words

# The usual Self-RAG graph: grade four passages, draft, check, rate.
IN_A_ROW = ["You judge"] * 4 + ["You answer questions", "You check a sentence", "You rate"]


def between(name, shown):
    return re.findall(rf"<{name}[^>]*>\n(.*?)\n</{name}>", shown, re.DOTALL)


def drafted(shown):
    """The first passage's sentence that shares most with the question."""
    sentences = [
        span.text for span in split_sentences(between("passage", shown)[0].split("\n", 1)[1])
    ]
    best = max(sentences, key=lambda sentence: coverage(between("question", shown)[0], sentence))
    return f"{best} [passage 1]"


def checked(shown):
    quotes = (" ".join(words(sentence)[:5]) for sentence in between("sentence", shown))
    return "".join(f'{n}: yes 97 "{quote}"\n' for n, quote in enumerate(quotes, 1)) + "USEFUL: 90"


# By how the system prompt opens, a reply that lets the graph answer on its first try.
REPLIES = {
    "You answer a question from": lambda shown: f"{drafted(shown)}\nRELEVANT: 1",
    "You check a response": checked,
    "You answer questions": drafted,
    "You route": lambda shown: "search",
    "You judge": lambda shown: "yes",
    "You check a sentence": lambda shown: "yes",
    "You rate": lambda shown: "5",
}


class ScriptedChat(BaseHTTPRequestHandler):
    replies = REPLIES

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        system, shown = (body["messages"][at]["content"] for at in (0, -1))
        [reply] = [r(shown) for opening, r in self.replies.items() if system.startswith(opening)]
        time.sleep(self.server.args.request)
        self.send_response(200)
        self.send_header(
            "Content-Type", "text/event-stream" if body["stream"] else "application/json"
        )
        self.end_headers()
        for token in re.findall(r"\s*(?:\w+|\S)", reply):  # a word or a mark
            time.sleep(self.server.args.token)
            if body["stream"]:
                self.send_chunk({"delta": {"content": token}})
        if body["stream"]:
            self.send_chunk({"delta": {}, "finish_reason": "stop"})
        else:
            choice = {"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
            self.wfile.write(json.dumps({"model": "m", "choices": [choice]}).encode())

    def send_chunk(self, choice):
        chunk = {"id": "1", "model": "m", "choices": [{"index": 0, **choice}]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *arguments):
        pass


def timed(graph, question):
    """The seconds until the draft's first token, and until the end."""
    start, first = time.perf_counter(), None
    for event in graph.stream({"question": question}, stream_mode="custom"):
        if first is None and event["type"] == "draft":
            first = time.perf_counter() - start
    assert event["status"] in ("supported", "unchecked")
    return first, time.perf_counter() - start


def in_a_row(retriever, model, question):
    start, best = time.perf_counter(), retriever.invoke(question)[0].page_content
    for system in IN_A_ROW:
        shown = f"<passage>\n\n{best}\n</passage><question>\n{question}\n</question>"
        model.invoke([("system", system), ("user", shown)])
    return None, time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="questions")
    parser.add_argument("--store", required=True)
    parser.add_argument("--questions", type=int, default=15)
    parser.add_argument("--request", type=float, default=0.5, help="seconds for a request")
    parser.add_argument("--token", type=float, default=0.01, help="seconds for a token")
    args = parser.parse_args()
    retriever = Corpus(args.store).as_retriever()
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedChat) as server:
        server.args = args
        Thread(target=server.serve_forever, daemon=True).start()
        url, policy = f"http://127.0.0.1:{server.server_port}/v1", Policy(stream_drafts=True)
        model = ChatOpenAI(model="m", base_url=url, api_key="-", max_retries=0)
        graphs = {
            "two calls": build_graph(retriever, model, policy=policy),
            "separate calls": build_graph(
                retriever, model, policy=policy.replace(calls="separate")
            ),
            "plain": build_plain_graph(retriever, model, policy=policy),
        }
        rows = [
            {name: timed(graph, row["question"]) for name, graph in graphs.items()}
            | {"in a row": in_a_row(retriever, model, row["question"])}
            for row in random.Random(0).sample(read_rows(args.file), args.questions)
        ]
        server.shutdown()
    for name in ("two calls", "separate calls"):
        first = median(row[name][0] / row["plain"][0] for row in rows)
        whole = median(row["in a row"][1] / row[name][1] for row in rows)
        print(
            f"{name}: the first token takes {first:.2f} times plain RAG's, and the checked answer "
            f"comes {whole:.2f} times as fast as by seven calls in a row"
        )


if __name__ == "__main__":
    main()
