"""The processor time of `check`, once its models have loaded, beside an older version's."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.grading import read_rows

TIMED = """
import json, sys, time
from selfrag_graph import check

first, *rows = json.load(sys.stdin)
check(first["claim"], first["evidence"])
start = time.process_time()
for row in rows:
    check(row["claim"], row["evidence"], question=row.get("question", ""))
print((time.process_time() - start) / len(rows))
"""


def seconds(rows, **environment):
    command, environment = [sys.executable, "-c", TIMED], os.environ | environment
    return float(
        subprocess.check_output(command, input=json.dumps(rows), env=environment, text=True)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="rows of claim and evidence")
    parser.add_argument("--baseline", required=True, help="the src folder of an older checkout")
    parser.add_argument("--every", type=int, default=1, help="take every nth row")
    args = parser.parse_args()
    rows = read_rows(args.file)[:: args.every]
    old, new = seconds(rows, PYTHONPATH=args.baseline), seconds(rows)
    print(f"{new:.2f} s a claim, which is {new / old:.2f} of the baseline's {old:.2f} s")


if __name__ == "__main__":
    main()
