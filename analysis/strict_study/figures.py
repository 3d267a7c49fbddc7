"""Draws the study."""

from __future__ import annotations

from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, StrMethodFormatter

from strict_study.sweeps import Factor

# Colours that stay apart under colour blindness, and a marker each for print.
STYLES = {"lenient": ("#E69F00", "s"), "strict": ("#0072B2", "o")}


def draw_panel(axes: Axes, factor: Factor, summary: pl.DataFrame, figure: str) -> None:
    for mode, (colour, marker) in STYLES.items():
        rows = summary.filter(spread=mode)
        mean, error = rows[figure], rows[f"{figure}_error"]
        axes.plot(rows["value"], mean, color=colour, marker=marker, markersize=4, label=mode)
        axes.fill_between(rows["value"], mean - error, mean + error, color=colour, alpha=0.25, linewidth=0)
    if factor.logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(factor.values, [f"{value:g}" for value in factor.values])
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: list[tuple[Factor, pl.DataFrame]], path: Path) -> None:
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    costs, gains = figure.subplots(2, len(results), sharex="col", sharey="row", squeeze=False)
    for (factor, summary), cost, gain in zip(results, costs, gains, strict=True):
        draw_panel(cost, factor, summary, "all_running")
        draw_panel(gain, factor, summary, "skew")
        gain.set_xlabel(factor.label)
    costs[0].set_ylabel("Time until all pods run (s)")
    gains[0].set_ylabel("Worst skew (pods)")
    figure.suptitle("What strict spread costs (top) and buys (bottom): means, 95% bands, log scales", x=0.01, ha="left")
    figure.legend(*costs[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
