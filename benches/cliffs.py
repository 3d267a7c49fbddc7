#!/usr/bin/env python3
"""Looks for cliffs: runs each hard case at its full size and at a tenth, and prints both times.

Ten times the size should cost about ten times the time. Full size is 5,000 nodes and up to 150,000 pods.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/reference"))

import cases
import fleet_cases
from timing import RunFailed, Timer

CASES = cases.CASES | fleet_cases.CASES
NODES = 5_000


def measure(timer: Timer, name: str, nodes: int, folder: Path) -> str:
    costs = []
    for size in (nodes // 10, nodes):
        path = folder / f"{name}-{size}.{'yaml' if name == 'dump' else 'json'}"
        path.write_text(CASES[name](size))
        try:
            costs.append(timer.best("run", path))
        except RunFailed as failure:
            raise RunFailed(
                f"{size:,} nodes: {failure}" + "".join(f" (a tenth: {c.seconds:.3f} s)" for c in costs)
            ) from None
    small, large = costs
    work = ", ".join(f"{count:,} {phase}" for phase, count in large.counts.items() if count)
    times = f"{small.seconds:.3f} | {large.seconds:.3f} | {large.seconds / small.seconds:.1f}"
    return f"{times} | {path.stat().st_size / 1e6:.1f} MB; {work}"


def main() -> int:
    listing = "\n".join(f"  {name:12} {case.__doc__}" for name, case in CASES.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"cases:\n{listing}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all")
    parser.add_argument("--keep", type=Path, help="leave the inputs in this folder, for a profiler")
    Timer.add_arguments(parser, repeats=1)
    args = parser.parse_args()
    if unknown := set(args.cases) - CASES.keys():
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    timer, failed = Timer(args.binary, args.repeats, args.timeout), False
    print("| Case | A tenth (s) | Full size (s) | Ratio | Input and pods at full size |")
    print("| --- | ---: | ---: | ---: | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in args.cases or CASES:
            try:
                print(f"| {name} | {measure(timer, name, round(NODES * args.scale), folder)} |", flush=True)
            except RunFailed as failure:
                print(f"| {name} | | | | {failure} |", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
