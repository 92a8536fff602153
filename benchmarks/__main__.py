"""Measure accuracy and speed: ``python -m benchmarks --data DIR [NAME ...]``."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from . import (
    files,
    graphs,
    inspection,
    interfaces,
    labelled,
    mosaics,
    noises,
    regret,
    scale,
    segmentation,
    solvers,
    texture,
    unlabelled,
)

MODULES = (
    texture,
    inspection,
    unlabelled,
    noises,
    labelled,
    mosaics,
    graphs,
    regret,
    segmentation,
    solvers,
    scale,
    interfaces,
    files,
)
BENCHMARKS = {function.__name__: function for module in MODULES for function in module.BENCHMARKS}


def as_text(cell):
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.3g}" if cell < 999 else f"{cell:.0f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="see docs/benchmarks.md")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    with threadpool_limits(1):
        for name in arguments.names or BENCHMARKS:
            print(f"\n## {name}\n")
            # A benchmark yields the head of a table, and then its rows.
            for index, row in enumerate(BENCHMARKS[name](arguments.data)):
                print("|", " | ".join(map(as_text, row)), "|", flush=True)
                if index == 0:
                    print("|---" * len(row) + "|")
