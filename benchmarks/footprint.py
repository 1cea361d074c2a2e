"""The processor time, cold start and memory of `selfrag ask`, beside other ways to answer.

Each command runs in a process of its own, on a store that is already built.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.documents import corpus_of, figures
from benchmarks.grading import read_rows

SMALL_TALK = [{"question": "Hello!"}, {"question": "Thanks, that helps."}]
COLD_STARTS = 3


def run(arguments, input="", **environment):
    """A Python command's output, seconds, processor seconds and peak gigabytes."""
    start, pipe = time.perf_counter(), subprocess.PIPE
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
    with process.stdin:
        process.stdin.write(input)
    output = process.stdout.read()
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    peak = used.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return output, time.perf_counter() - start, used.ru_utime + used.ru_stime, peak


def measure(rows, command, **environment):
    def batch(rows):
        return run([*command, "--batch=-"], "\n".join(map(json.dumps, rows)), **environment)

    batch([*rows[:1], *SMALL_TALK])  # so that downloads and the disk's cache count for nobody
    cold = [run([*command, row["question"]], **environment)[1] for row in rows[:COLD_STARTS]]
    output, _, seconds, peak = batch([*rows, *SMALL_TALK])
    results = [json.loads(line) for line in output.splitlines()][: len(rows)]
    return seconds / len(rows), median(cold), peak, figures(rows, results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="questions, beside their documents")
    parser.add_argument("--baseline", required=True, help="the src folder of another version")
    parser.add_argument("--work", type=Path, required=True, help="for the store")
    parser.add_argument("--every", type=int, default=1, help="ask only every Nth question")
    args = parser.parse_args()
    corpus_of(args.file.parent, args.work)
    rows = read_rows(args.file)[:: args.every]
    store = args.work / f"{args.file.parent.name}-store"
    ask = ["-m", "selfrag_graph", "ask", "--store", store]
    baseline = None
    for name, command, environment in [
        ("baseline", ask, {"PYTHONPATH": args.baseline}),
        ("selfrag", ask, {}),
        ("plain", [*ask, "--graph=plain"], {}),
        ("haystack", ["-m", "benchmarks.haystack_reader", "--store", store], {}),
    ]:
        seconds, cold, peak, answers = measure(rows, command, **environment)
        baseline = baseline or (seconds, cold)
        print(
            f"{name}: {seconds:.2f} s of processor a question ({seconds / baseline[0]:.2f}),",
            f"cold start {cold:.1f} s ({cold / baseline[1]:.2f}), {peak:.2f} GB, {answers}",
            flush=True,
        )


if __name__ == "__main__":
    main()
