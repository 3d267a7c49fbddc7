"""Reruns the study: checks the closed form, prints the tables and redraws the figure."""

from __future__ import annotations

import argparse
from pathlib import Path

import polars as pl

from strict_study import figures, findings, sweeps, troubles

ROOT = sweeps.SCENARIO.parent.parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m strict_study", description=__doc__)
    parser.add_argument("--binary", help=argparse.SUPPRESS)  # Released, and of no use beside the package.
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--figure", type=Path, default=ROOT / "docs/strict-vs-lenient.png")
    args = parser.parse_args()
    if args.seeds < 2:
        parser.error("an interval needs at least 2 seeds")

    exact = sweeps.without_chance()
    if len(misfits := findings.misfits(exact)):
        raise SystemExit(f"these runs miss the closed form:\n{misfits.write_csv()}")
    print(f"All {len(exact)} runs without chance meet the closed form exactly.\n")

    results = [(f, findings.summarise(sweeps.vary(f, args.seeds), f.path)) for f in sweeps.FACTORS]
    print(findings.markdown({factor.label: summary for factor, summary in results}))

    print("\nPods running after an hour in which one zone creates nothing:")
    dead = sweeps.with_a_dead_zone(args.seeds).group_by(sweeps.MAX_SKEW, "spread")
    for max_skew, mode, running in sorted(dead.agg(pl.col("pods.running").mean()).rows()):
        print(f"  maxSkew {max_skew:g}, {mode}: {running:g}")

    troubled = troubles.play(args.seeds)
    print(f"\nIn trouble, as {' / '.join(troubles.MODES)}:\n{troubles.markdown(troubled)}")
    for figure in ("missing_pod_seconds", "seconds_down"):
        wins, pairs = troubles.strict_wins(troubled, figure)
        print(f"Strict has fewer {figure} than lenient in {wins} of {pairs} pairs of runs.")

    figures.draw(results, args.figure)
    print(f"\nDrew {args.figure}")


if __name__ == "__main__":
    main()
