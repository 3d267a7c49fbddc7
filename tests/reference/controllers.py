#!/usr/bin/env python3
"""Records what the real controllers do in scenarios, as tables of pods (format: README.md)."""

from __future__ import annotations

import argparse
import json
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from control_plane import ControlPlane, Object
from controller_cases import FAMILIES
from kubelet import Kubelet
from play import Play, has_outage
from record import write

REPEATS_OF_A_CERTAIN_CASE = 3


class Stage:
    """Runs plays side by side, started `gap` seconds apart so that they seldom wait for each other."""

    def __init__(self, plane: ControlPlane, gap: float, *, heartbeats: bool) -> None:
        plane.start_scheduler({"percentageOfNodesToScore": 100})
        plane.start_controllers(heartbeats=heartbeats)
        self.plane, self.gap, self.heartbeats = plane, gap, heartbeats
        self.plays: dict[str, Play] = {}
        self.pool = ThreadPoolExecutor(100)
        self.kubelet = Kubelet(plane, self.plays.__getitem__)
        time.sleep(15)  # the controllers have no readiness endpoint here

    def start(self, scenario: Object) -> Future[list[Object]]:
        time.sleep(self.gap)
        play = Play(self.plane.client(), f"play{len(self.plays)}", scenario, heartbeats=self.heartbeats)
        self.plays[play.namespace] = play
        return self.pool.submit(self._perform, play)

    def _perform(self, play: Play) -> list[Object]:
        play.run()
        if not self.kubelet.watcher.is_alive():
            raise RuntimeError("the watch on pods ended, so this table would be incomplete")
        table = play.table([dict(life) for life in list(self.kubelet.lives[play.namespace].values())])
        play.clean_up()
        return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument("--out", type=Path, help="record the built-in cases under this folder's controllers/")
    target.add_argument("--scenario", type=Path, help="play one Scenario, written as JSON, and print its pods")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--repeats", type=int, default=80, help="of a case whose outcome is random")
    parser.add_argument("--gap", type=float, default=1, help="seconds between starts; raise it on a busy machine")
    args = parser.parse_args()
    if args.scenario:
        scenario = json.loads(args.scenario.read_text())
        with ControlPlane(priority_classes=True) as plane:
            stage = Stage(plane, args.gap, heartbeats=has_outage(scenario))
            print(*map(json.dumps, stage.start(scenario).result()), sep="\n")
        return
    for family in args.only:
        cases = list(FAMILIES[family]())
        with ControlPlane(priority_classes=True) as plane:
            stage = Stage(plane, args.gap, heartbeats=any(has_outage(c["scenario"]) for c in cases))
            started = [
                [stage.start(c["scenario"]) for _ in range(args.repeats if c["random"] else REPEATS_OF_A_CERTAIN_CASE)]
                for c in cases
            ]
            recorded = (c | {"runs": [run.result() for run in runs]} for c, runs in zip(cases, started, strict=True))
            write(args.out / "controllers" / f"{family}.jsonl.gz", recorded)


if __name__ == "__main__":
    main()
