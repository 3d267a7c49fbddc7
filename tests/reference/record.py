#!/usr/bin/env python3
"""Records what the real kube-scheduler decides on generated cases (formats: README.md)."""

from __future__ import annotations

import argparse
import gzip
import json
from collections.abc import Iterator
from pathlib import Path

from control_plane import ControlPlane, Object
from decisions import DECISIONS, decisions
from sequences import SEQUENCES, sequences


def write(path: Path, cases: Iterator[Object]) -> None:
    lines = "".join(json.dumps(case, sort_keys=True, separators=(",", ":")) + "\n" for case in cases)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(lines.encode(), mtime=0))
    print(f"{path}: {lines.count(chr(10))} cases", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="folder for decisions/ and sequences/")
    parser.add_argument("--seed", required=True)
    parser.add_argument("--decisions", type=int, default=100, help="cases in each family")
    parser.add_argument("--sequences", type=int, default=6, help="cases in each family (small: three times as many)")
    parser.add_argument("--steps", type=int, default=150, help="steps in a sequence")
    parser.add_argument("--only", nargs="+", choices=[*DECISIONS, *SEQUENCES], default=[*DECISIONS, *SEQUENCES])
    args = parser.parse_args()
    for family in args.only:
        with ControlPlane(priority_classes=family in DECISIONS and DECISIONS[family].priority_classes) as plane:
            if family in DECISIONS:
                cases = decisions(plane, args.seed, family, args.decisions)
            else:
                count = args.sequences * (3 if family == "small" else 1)
                cases = sequences(plane, args.seed, family, count, args.steps)
            write(args.out / ("decisions" if family in DECISIONS else "sequences") / f"{family}.jsonl.gz", cases)


if __name__ == "__main__":
    main()
