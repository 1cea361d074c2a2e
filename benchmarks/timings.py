"""The processor time of each command and entry point, cold and warm, on a small and a large input.

The models are instant, so this is the time of the package and of the libraries that it calls.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from base64 import b64encode
from contextlib import chdir
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Thread

from benchmarks.server import REPLIES, ScriptedChat
from benchmarks.timed import BASELINE, JOBS, ByNames
from selfrag_graph import Corpus

SIZES = {"small": (10, 4), "large": (500, 20)}  # documents, and rows of a batch
FILLER = "Orders leave the warehouse within two days, and travel by road. " * 10
SCHEMA = "import pydantic\nclass Product(pydantic.BaseModel):\n    months: int\n"


def written(shown):
    name, months = re.search(r"(K\d+) lasts (\d+ months)", shown).groups()
    return f"QUESTION: For how long is my {name} covered?\nANSWER: {months}"


def filled(shown):
    return json.dumps({"months": int(re.search(r"lasts (\d+)", shown)[1])})


class Scripted(ScriptedChat):
    replies = REPLIES | {"You write test": written, "You fill in": filled}

    def do_POST(self):
        if not self.path.endswith("/embeddings"):
            return super().do_POST()
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        data = [{"embedding": b64encode(v).decode()} for v in ByNames().embed_documents(texts)]
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        return self.wfile.write(json.dumps({"data": data}).encode())


def write_inputs(folder, documents, rows, url):
    for name in ("docs", "few"):
        (folder / name).mkdir(parents=True)
    asked, replies = [], []
    for n in range(documents):
        question, answer = f"How long does the warranty of the K{n} last?", f"{n + 12} months"
        claim = f"The warranty of the K{n} lasts {answer}."
        text = f"# Kettle K{n}\n\n{claim} {FILLER}"
        for name in ("docs", "few") if n < rows else ("docs",):
            (folder / name / f"{n}.md").write_text(text)
        asked += [{"question": question, "answers": [answer], "claim": claim, "evidence": [text]}]
        replies += [{"instruction": question, "output": claim}]
    for name, lines in [("rows.jsonl", asked), ("replies.jsonl", replies)]:
        (folder / name).write_text("\n".join(map(json.dumps, lines[:rows])))
    (folder / "schema.py").write_text(SCHEMA)
    with chdir(folder):
        Corpus("store", embedder="openai:e", base_url=url).add("docs")
        Corpus("own", embedder=ByNames()).add("docs")


def seconds(job, folder, url):
    """Cold and warm, in a new process. The server's time is not part of it."""
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", ".")]
    own = {"PYTHONPATH": os.pathsep.join(paths), "SCRIPTED_URL": url, "XDG_CACHE_HOME": str(folder)}
    command = [sys.executable, "-m", "benchmarks.timed", job]
    done = subprocess.run(command, cwd=folder, env=os.environ | own, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{job} failed: {done.stderr}")
    return list(map(float, done.stdout.split()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help="such as 'selfrag ask' or check (default: all)")
    jobs = parser.parse_args().jobs or [job for job in JOBS if job != BASELINE]
    if unknown := set(jobs) - JOBS.keys():
        parser.error(f"there is no job {min(unknown)!r}: use {', '.join(JOBS)}")
    with TemporaryDirectory() as root, ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.args = argparse.Namespace(request=0, token=0)
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        for size, counts in SIZES.items():
            write_inputs(Path(root, size), *counts, url)
        baseline = median(seconds(BASELINE, root, url)[0] for _ in range(3))
        print(f"Seconds, and in brackets the ratio to importing LangGraph ({baseline:.2f} s).\n")
        print("| | small, cold | small, warm | large, cold | large, warm |\n|---|---|---|---|---|")
        for job in jobs:
            times = [each for size in SIZES for each in seconds(job, Path(root, size), url)]
            cells = " | ".join(f"{each:.2f} ({each / baseline:.1f})" for each in times)
            print(f"| `{job}` | {cells} |", flush=True)
        server.shutdown()


if __name__ == "__main__":
    main()
