"""Runs the paper's six policies on a published trace, and prints our allocation of GPUs beside the published one."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import statistics
import time
from pathlib import Path

import zonesim

from openb_study import policies
from openb_study.fgd import Fgd
from openb_study.published import POLICIES, PUBLISHED
from openb_study.trace import GPU, Trace

ROW = "{:<14}{:>8}{:>7}{:>11}{:>12}{:>15}"


def scorer_for(policy: str, trace: Trace, seed: int) -> zonesim.Scorer:
    if policy == "FGD":
        return Fgd(trace)
    others: dict[str, zonesim.Scorer] = {
        "Random": policies.Random(seed),
        "DotProd": policies.dot_prod,
        "GpuClustering": policies.gpu_clustering,
        "GpuPacking": policies.gpu_packing,
        "BestFit": policies.best_fit,
    }
    return others[policy]


def play(policy: str, trace: Trace, seed: int) -> tuple[float, float]:
    """The percentage of GPUs that is allocated in the end, and the seconds that it took to find."""
    began, scorer = time.perf_counter(), scorer_for(policy, trace, seed)
    results = trace.simulation(seed).run(scorer, pick_device=getattr(scorer, "pick_device", None))
    return 100 * (results.figure(f"resources.{GPU}.use.final") or 0), time.perf_counter() - began


def row(policy: str, runs: list[tuple[float, float]], published: float | None) -> str:
    allocated, seconds = zip(*runs, strict=True)
    mean = statistics.mean(allocated)
    spread = f"{statistics.stdev(allocated):.2f}" if len(runs) > 1 else "-"
    theirs, difference = ("-", "-") if published is None else (f"{published:.2f}", f"{mean - published:+.2f}")
    return ROW.format(policy, f"{mean:.2f}", spread, theirs, difference, f"{statistics.mean(seconds):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m openb_study", description=__doc__)
    parser.add_argument("folder", type=Path, help="with openb_node_list_gpu_node.csv and openb_pod_list_TRACE.csv")
    parser.add_argument("--trace", default="default", help="such as gpushare40 (default: %(default)s)")
    parser.add_argument("--policy", action="append", choices=POLICIES, help="only this one; may be repeated")
    parser.add_argument("--seeds", type=int, default=10, help="(default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="runs at once (default: one a core)")
    args = parser.parse_args()
    if min(args.seeds, args.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")
    published = dict(zip(POLICIES, PUBLISHED.get(args.trace, ()), strict=False))
    try:
        trace = Trace.read(args.folder, args.trace)
        print(f"{args.trace}: {len(trace.pods):,} pods, {len(trace.nodes):,} nodes, {args.seeds} seeds.")
        print("The percentage of GPUs that is allocated, once pods have asked for 130% of them:\n")
        print(ROW.format("Policy", "Ours", "SD", "Published", "Difference", "Seconds a run"))
        # Polars' threads do not survive a fork.
        with multiprocessing.get_context("spawn").Pool(min(args.jobs, args.seeds)) as pool:
            for policy in args.policy or POLICIES:
                runs = pool.starmap(play, [(policy, trace, seed) for seed in range(args.seeds)], chunksize=1)
                print(row(policy, runs, published.get(policy)), flush=True)
    except (ValueError, zonesim.Error) as cause:
        parser.exit(2, f"error: {cause}\n")


if __name__ == "__main__":
    # A spawned process has to find `play` by its module's name.
    from openb_study.__main__ import main as importable_main

    importable_main()
