#!/usr/bin/env python3
"""Runs zonesim beside the real kube-scheduler, and prints every speed and memory goal as a table.

Each time is compared with another from the same run, so use a quiet machine. The real scheduler
needs KUBE_BIN: see tests/reference/README.md. Exit status 1 means that a goal was missed.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/reference"))

from control_plane import Object
from generate import ZONE
from manifests import spread, template, workload
from timing import ROOT, Cost, RunFailed, Timer, write_scenario

ZONES = ["a", "b", "c"]
ELASTIC = {"zones": ZONES, "creationTime": {"lognormal": {"p50": "20s", "p99": "60s"}}, "failureRate": 0.1}
# workload -> (times the real scheduler's rate, most MiB)
VERSUS = {"plain": (2000, 150), "spread": (2000, 150), "affinity": (2000, 150), "unique": (500, 400)}


@dataclass
class Row:
    what: str
    basis: str
    figure: float
    at_least: float | None = None
    at_most: float | None = None

    def met(self) -> bool:
        return (self.at_least or 0) <= self.figure <= (self.at_most or self.figure)

    def __str__(self) -> str:
        goal = f">= {self.at_least:,}" if self.at_least else f"<= {self.at_most:,}" if self.at_most else ""
        verdict = ("yes" if self.met() else "NO") if goal else ""
        return f"| {self.what} | {self.basis} | {self.figure:,.2f} | {goal} | {verdict} |"


def slowdown(what: str, cost: Cost, base: Cost, at_most: float) -> Row:
    return Row(
        f"{what}: time", f"{cost.seconds:.3f} s / {base.seconds:.3f} s", cost.seconds / base.seconds, None, at_most
    )


def growth(what: str, cost: Cost, base: Cost, at_most: float) -> Row:
    basis = f"{cost.mebibytes:.0f} MiB / {base.mebibytes:.0f} MiB"
    return Row(f"{what}: memory", basis, cost.mebibytes / base.mebibytes, None, at_most)


def reference(script: str, *args: object) -> list[str]:
    return [sys.executable, str(ROOT / "tests/reference" / script), *map(str, args)]


def stream(name: str, rate: str, count: int) -> Object:
    pod = template(name, cpu="500m", **spread(name, ZONE, maxSkew=2))
    return {"name": name, "template": pod, "rate": rate, "count": count, "lifetime": {"exponential": {"mean": "1m"}}}


class Bench:
    def __init__(self, timer: Timer, folder: Path, scale: float, *, real: bool) -> None:
        self.timer, self.folder, self.real = timer, folder, real
        self.nodes, self.pods = round(5_000 * scale), round(150_000 * scale)  # the most that Kubernetes supports
        self.scenario = partial(write_scenario, folder)

    def cluster(self, kind: str, nodes: int, pods: int) -> Path:
        """Written by another process, since a child's peak memory starts from its parent's."""
        path = self.folder / f"{kind}-{nodes}-{pods}.json"
        if not path.exists():
            with path.open("w") as file:
                subprocess.run(
                    reference("workloads.py", kind, "--nodes", nodes, "--pods", pods), stdout=file, check=True
                )
        return path

    def at_once(self, kind: str) -> Cost:
        return self.timer.best("run", self.cluster(kind, self.nodes, self.pods), running=self.pods)

    def churn(self, count: int, *manifests: Object, nodes_per_zone: int = 100, **wanted: int) -> Cost:
        """About 3,000 pods at a time, 16 to a node."""
        size = {"cpu": 8, "memory": "32Gi"}
        group = {"name": "general", "zones": ZONES, "nodesPerZone": nodes_per_zone, "allocatable": size}
        path = self.scenario(nodeGroups=[group], manifests=manifests, arrivals=[stream("batch", "50/s", count)])
        return self.timer.best("run", path, succeeded=count, **wanted)

    def burst(self, replicas: int) -> Path:
        web = workload("Deployment", "web", spread("web"), replicas=replicas)
        return self.scenario(until="1000d", elastic=ELASTIC, manifests=[web])

    def speed_up(self, what: str, at_least: float, *args: object, **wanted: int) -> Row:
        """Takes turns, so that a noisy moment meets both sides."""
        turns = [
            [self.timer.once(*args, "--threads", n, **wanted).seconds for n in (1, 2)]
            for _ in range(2 * self.timer.repeats + 1)
        ]
        one, two = map(min, zip(*turns, strict=True))
        return Row(f"{what}: two threads over one", f"{one:.3f} s / {two:.3f} s", one / two, at_least)

    def versus(self, kind: str) -> Iterator[Row]:
        """The real scheduler gets the easier job: the first 6,000 pods, with nothing to read or write."""
        ours, (times, mebibytes) = self.at_once(kind), VERSUS[kind]
        rate = self.pods / ours.seconds
        yield Row(f"`{kind}`: pods a second", f"{self.pods:,} pods in {ours.seconds:.3f} s", rate)
        yield Row(f"`{kind}`: peak MiB", "", ours.mebibytes, None, mebibytes)
        if self.real:
            command = reference("throughput.py", kind, "--nodes", self.nodes, "--pods", min(6_000, self.pods))
            theirs = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
            basis = f"{theirs['end_to_end']:,} pods/s ({theirs['algorithm']:,} counting only filter and score)"
            yield Row(f"`{kind}`: times the real scheduler", basis, rate / theirs["end_to_end"], times)

    def streams(self) -> Iterator[Row]:
        arrivals = self.scenario(arrivals=[stream(f"app-{i}", "1/s", self.pods // 500) for i in range(500)])
        cost = self.timer.best("run", self.cluster("spread", self.nodes, 0), arrivals, succeeded=self.pods)
        yield slowdown("500 arrival streams over `spread`", cost, self.at_once("spread"), 5)

    def large(self) -> Iterator[Row]:
        """1% of the large cluster is as many nodes as the default 10% of the small one."""
        window = self.scenario(scheduler={"percentageOfNodesToScore": 1})
        cluster = self.cluster("spread", 10 * self.nodes, 10 * self.pods)
        large, small = self.timer.best("run", cluster, window, running=10 * self.pods), self.at_once("spread")
        yield slowdown("10x nodes and pods", large, small, 20)
        yield growth("10x nodes and pods", large, small, 12)

    def long(self) -> Iterator[Row]:
        long, short = self.churn(20 * self.pods), self.churn(2 * self.pods)
        yield slowdown("10x as long a run", long, short, 12)
        yield growth("10x as long a run", long, short, 2)

    def gate(self) -> Iterator[Row]:
        many, few = (
            self.timer.best("run", self.burst(n), "--spread", "strict", running=n) for n in (self.pods, self.pods // 10)
        )
        yield slowdown("10x pods behind the gate", many, few, 15)

    def backlog(self) -> Iterator[Row]:
        count, huge = 2 * self.pods, workload("Deployment", "huge", {"cpu": "100"}, replicas=self.pods)
        free = self.churn(count)
        yield slowdown("A backlog that never fits", self.churn(count, huge, pending=self.pods), free, 4)
        yield slowdown("A queue for a full cluster", self.churn(count, nodes_per_zone=50), free, 4)

    def threads(self) -> Iterator[Row]:
        wide = self.cluster("unique", 10 * self.nodes, self.pods // 3)
        every_node = self.scenario(scheduler={"percentageOfNodesToScore": 100})
        yield self.speed_up(f"Scoring {10 * self.nodes:,} nodes", 1.3, "run", wide, every_node, running=self.pods // 3)
        plain = self.cluster("plain", self.nodes, self.pods)
        yield self.speed_up("An ordinary run", 0.9, "run", plain, running=self.pods)

    def study(self) -> Iterator[Row]:
        yield self.speed_up(
            "A study of 600 runs", 1.7, "compare", self.burst(self.pods // 50), "--seeds", 200, runs=600
        )


CASES: dict[str, Callable[[Bench], Iterator[Row]]] = {kind: partial(Bench.versus, kind=kind) for kind in VERSUS} | {
    case.__name__: case
    for case in (Bench.streams, Bench.large, Bench.long, Bench.gate, Bench.backlog, Bench.threads, Bench.study)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--skip-real", action="store_true", help="leave out the real scheduler")
    Timer.add_arguments(parser, repeats=3)
    args = parser.parse_args()
    if unknown := set(args.cases) - CASES.keys():
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    all_met = True
    print("| What | From | Figure | Goal | Met |\n| --- | --- | ---: | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Timer(args.binary, args.repeats, args.timeout), Path(folder), args.scale, real=not args.skip_real)
        for name in args.cases or CASES:
            try:
                for row in CASES[name](bench):
                    print(row, flush=True)
                    all_met &= row.met()
            except RunFailed as failure:
                print(f"| {name} | {failure} | | | NO |", flush=True)
                all_met = False
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
