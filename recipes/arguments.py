"""The command line that the recipes for the labelled questions share."""

import argparse
from pathlib import Path


def folders(description):
    """Where the public `data` and the labelled `sets` are, and where the `work` is kept."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--sets", type=Path, default=Path(".cache/sets"))
    parser.add_argument("--work", type=Path, default=Path(".cache/critic"), help="for resuming")
    parser.add_argument("--clones", type=Path, default=Path(".cache/clones"))
    parser.add_argument("--share", type=float, default=1, help="of the critic's rows, for a trial")
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    return args
