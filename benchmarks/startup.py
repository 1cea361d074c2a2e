"""The processor time of `selfrag search` and `selfrag ask` from a cold start, beside a checkout."""

import argparse
import os
import resource
import subprocess
import sys
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Thread

from benchmarks.server import ScriptedChat

HERE = Path(__file__).parents[1]
QUESTION = "How long do refunds take?"


def seconds(checkout, *arguments):
    """Run one command in a process of its own. The server's time is not part of it."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    command = [sys.executable, "-m", "selfrag_graph", *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode or "refund" not in done.stdout.lower():
        raise SystemExit(f"{arguments[0]} failed in {checkout}: {done.stdout}{done.stderr}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="another checkout, such as a release's")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        ThreadingHTTPServer(("127.0.0.1", 0), ScriptedChat) as chat,
    ):
        chat.args = argparse.Namespace(request=0, token=0)
        Thread(target=chat.serve_forever, daemon=True).start()
        served = ["--model", "openai:m", "--base-url", f"http://127.0.0.1:{chat.server_port}/v1"]
        stores = {HERE: Path(folder, "ours"), args.other: Path(folder, "other")}
        for checkout, store in stores.items():
            index = [sys.executable, "-m", "selfrag_graph", "index", HERE / "examples/handbook"]
            environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
            subprocess.run(
                [*index, "--store", store], env=environment, check=True, capture_output=True
            )
        for command, options in {"search": [], "ask": served}.items():
            # The first round writes the bytecode, and is left out.
            _, *rounds = [
                [seconds(at, command, QUESTION, "--store", stores[at], *options) for at in stores]
                for _ in range(args.rounds + 1)
            ]
            ours, other = map(median, zip(*rounds, strict=True))
            ratio = median(a / b for a, b in rounds)
            print(f"{command}: {ratio:.2f} of the other's time ({ours:.2f} s beside {other:.2f} s)")
        chat.shutdown()


if __name__ == "__main__":
    main()
