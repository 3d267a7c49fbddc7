"""The study's sweeps, each run in both modes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import zonesim

SCENARIO = Path(__file__).resolve().parent.parent / "burst.yaml"
ZONES = 3
MODES = ("lenient", "strict")
REPLICAS = "deployment/web.spec.replicas"
MAX_SKEW = "deployment/web.spec.template.spec.topologySpreadConstraints.0.maxSkew"
CREATION_TIME = "elastic.creationTime"


@dataclass(frozen=True)
class Factor:
    """One setting that is varied while the others stay as in the base case."""

    label: str
    path: str
    values: Sequence[float]
    unit: str = ""
    logarithmic: bool = False


FACTORS = [
    Factor("Failure rate, all zones", "elastic.failureRate", [0, 0.2, 0.4, 0.6]),
    Factor("Failure rate, one zone", "elastic.overrides.c.failureRate", [0.05, 0.25, 0.5, 0.75, 0.9]),
    Factor("Creation time p99 (s)", f"{CREATION_TIME}.lognormal.p99", [25, 60, 120, 300], "s", logarithmic=True),
    Factor("maxSkew", MAX_SKEW, [1, 2, 5, 10, 20], logarithmic=True),
    Factor("Pods in the burst", REPLICAS, [3, 12, 60, 150, 600], logarithmic=True),
]


Grid = Mapping[str, Sequence[object]]


def run_sweep(grid: Grid, seeds: int, changes: Mapping[str, object]) -> pl.DataFrame:
    simulation = zonesim.Simulation.from_paths(SCENARIO)
    for path, value in changes.items():
        simulation = simulation.set(path, value)
    return pl.DataFrame(simulation.sweep(grid, seeds=seeds).table("runs"))


def sweep(grid: Grid, seeds: int, changes: Mapping[str, object]) -> pl.DataFrame:
    """A row for each run. Each varied path's column holds numbers, with durations in seconds."""
    runs = pl.concat(run_sweep(grid, seeds, {**changes, "scheduler.spread": mode}) for mode in MODES)
    numbers = {path: f"{path}_s" if f"{path}_s" in runs.columns else path for path in grid}
    return runs.with_columns(pl.col(column).cast(pl.Float64).alias(path) for path, column in numbers.items())


def vary(factor: Factor, seeds: int) -> pl.DataFrame:
    return sweep({factor.path: [f"{value}{factor.unit}" for value in factor.values]}, seeds, {})


def without_chance() -> pl.DataFrame:
    grid: Grid = {CREATION_TIME: ["5s", "30s"], MAX_SKEW: [1, 2, 5], REPLICAS: [1, 3, 4, 10, 31, 60, 100]}
    return sweep(grid, 1, {"elastic.failureRate": 0})


def with_a_dead_zone(seeds: int) -> pl.DataFrame:
    return sweep({MAX_SKEW: [1, 5, 10, 20]}, seeds, {"elastic.overrides.c.failureRate": 1, "until": "1h"})
