"""Stock-outs and outages, with a scheduler that sees stock and one that does not."""

from __future__ import annotations

import polars as pl

from strict_study.sweeps import REPLICAS, Grid, run_sweep

SEES_STOCK = "scheduler.seesStock"
MODES = ("anyway", "lenient", "strict")
FIGURES = {"missing_pod_seconds": ",.0f", "seconds_down": ".0f", "max_skew": ".1f"}


def outage(at: str) -> str:
    return f"{{at: {at}, outage: {{zone: a, for: 10m}}}}"


TROUBLES: dict[str, dict[str, object]] = {
    "None": {},
    "Zone c has stock for 5 pods, until 10m": {
        "elastic.overrides.c.stock": 5,
        "events": "[{at: 10m, elastic: {stock: 1000}}]",
    },
    "Zone a is lost at 1m": {"events": f"[{outage('1m')}]"},
    "Zone a is lost at 20m": {"events": f"[{outage('20m')}]"},
    "Zones b and c have no stock until 5m, and a is lost at 2m": {
        "elastic.overrides": "{b: {stock: 0}, c: {stock: 0}}",
        "events": f"[{outage('2m')}, {{at: 5m, elastic: {{stock: 1000}}}}]",
    },
    "12 pods; 90% of attempts fail in b and c, and a is lost at 1m": {
        REPLICAS: 12,
        "elastic.overrides": "{b: {failureRate: 0.9}, c: {failureRate: 0.9}}",
        "events": f"[{outage('1m')}]",
    },
}


def play(seeds: int) -> pl.DataFrame:
    """A row for each trouble, scheduler, mode and seed. Each run goes on until all its pods serve."""
    grid: Grid = {SEES_STOCK: [False, True], "scheduler.spread": MODES}
    runs = pl.concat(
        run_sweep(grid, seeds, {**changes, "until": "6h"}).select(
            pl.lit(trouble).alias("trouble"),
            pl.col(SEES_STOCK).cast(pl.String),
            "spread",
            "seed",
            "pods.pending",
            *FIGURES,
        )
        for trouble, changes in TROUBLES.items()
    )
    if runs["pods.pending"].sum():
        raise ValueError("some pods never ran, so missing pod-seconds depend on when the run ended")
    return runs


def strict_wins(runs: pl.DataFrame, figure: str) -> tuple[int, int]:
    """On how many pairs of runs strict has less of the figure than lenient, and of how many."""
    pairs = runs.pivot("spread", index=["trouble", SEES_STOCK, "seed"], values=figure)
    return len(pairs.filter(pl.col("strict") < pl.col("lenient"))), len(pairs)


def markdown(runs: pl.DataFrame) -> str:
    lines = [
        "| Trouble | Sees stock | Missing pod-seconds | Seconds down | Worst skew |",
        "| --- | --- | ---: | ---: | ---: |",
    ]
    for (trouble, sees_stock), group in runs.group_by("trouble", SEES_STOCK, maintain_order=True):
        means = group.group_by("spread").agg(pl.col(*FIGURES).mean()).sort("spread")
        cells = [" / ".join(format(mean, form) for mean in means[figure]) for figure, form in FIGURES.items()]
        names = ["", "yes"] if sees_stock == "true" else [str(trouble), "no"]
        lines.append(f"| {' | '.join(names + cells)} |")
    return "\n".join(lines)
