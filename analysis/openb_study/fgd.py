"""Fragmentation gradient descent: a pod goes where it adds the least GPU that typical pods cannot use."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from zonesim import Nodes, Pod

from openb_study.trace import GPU, MODEL, WHOLE, Trace

KIND = ["cpu_milli", "gpu_milli", "num_gpu", "gpu_spec"]
TYPICAL_SHARE = 0.95

Integers = NDArray[np.int64]


def typical_kinds(pods: pl.DataFrame) -> pl.DataFrame:
    """The commonest kinds, each with its `count`, until they cover 95% of the pods."""
    kinds = pods.group_by(KIND).len("count").sort("count", *KIND, descending=True)
    return kinds.filter(pl.col("count").cum_sum() - pl.col("count") < TYPICAL_SHARE * len(pods))


class Fgd:
    """A node's fragmentation is its free GPU, less what a typical pod could use of it.

    The usable part is a sum over the node's devices, so it is looked up in two tables. Both count pods, not shares of
    them: in whole numbers, a placement that changes nothing scores exactly 50.
    """

    def __init__(self, trace: Trace) -> None:
        kinds = typical_kinds(trace.pods)
        self.pods = int(kinds["count"].sum())
        self.cpu_steps = np.unique(kinds["cpu_milli"].to_numpy())
        self.models = {model: index for index, model in enumerate(trace.nodes["model"].unique().sort())}
        self.models_matter = bool((kinds["gpu_spec"] != "").any())
        free, whole = np.arange(WHOLE + 1), np.arange(int(trace.nodes["gpu"].to_numpy().max()) + 1)
        # By model and step of free cpu. Then by what is free on one device, or by the number that are wholly free.
        by_device = np.zeros((len(self.models), len(self.cpu_steps) + 1, len(free)), np.int64)
        by_whole = np.zeros((len(self.models), len(self.cpu_steps) + 1, len(whole)), np.int64)
        for cpu, share, gpus, spec, count in kinds.filter(pl.col("gpu_milli") * pl.col("num_gpu") > 0).rows():
            models = [index for model, index in self.models.items() if not spec or model in spec.split("|")]
            enough_cpu = slice(int(self.cpu_steps.searchsorted(cpu)) + 1, None)
            if gpus == 1:
                by_device[models, enough_cpu] += count * free * (free >= share)
            else:
                by_whole[models, enough_cpu] += count * WHOLE * whole * (whole >= gpus)
        self.by_device, self.by_whole = by_device.reshape(-1, len(free)), by_whole.reshape(-1, len(whole))

    def __call__(self, pod: Pod, nodes: Nodes) -> ArrayLike:
        best: ArrayLike = self.scores(pod, nodes).max(axis=0)
        return best

    def pick_device(self, pod: Pod, node: Nodes, resource: str) -> int:
        return int(self.scores(pod, node).argmax())

    def scores(self, pod: Pod, nodes: Nodes) -> NDArray[np.float64]:
        """A column for each node. For a share there is a row for each device, with -1 where it does not fit."""
        wanted, cpu = pod.requests.get(GPU, 0), nodes.free("cpu")
        free = np.ascontiguousarray(nodes.devices(GPU).T).clip(min=0)
        whole = (free == WHOLE).sum(axis=0)
        model = np.array([self.models[own] for own in nodes.label(MODEL)]) if self.models_matter else 0
        old, new = (self.row(model, left) for left in (cpu, cpu - pod.requests.get("cpu", 0)))
        before = self.on_devices(old, free).sum(axis=0) + self.by_whole[old, whole]
        untouched = self.on_devices(new, free)
        if is_share := 0 < wanted < WHOLE:
            lost = untouched - self.on_devices(new, (free - wanted).clip(min=0))
            after = untouched.sum(axis=0) - lost + self.by_whole[new, whole - (free == WHOLE)]
        else:
            lost = wanted // WHOLE * self.by_device[new, WHOLE]
            after = (untouched.sum(axis=0) - lost + self.by_whole[new, whole - wanted // WHOLE])[np.newaxis]
        less_fragmented = (wanted * self.pods - (before - after)) / self.pods
        scores: NDArray[np.float64] = np.floor(100 / (1 + np.exp(-less_fragmented / WHOLE)))
        return np.where(free >= wanted, scores, -1) if is_share else scores

    def row(self, model: Integers | int, free_cpu: Integers) -> Integers:
        return model * (len(self.cpu_steps) + 1) + self.cpu_steps.searchsorted(free_cpu, side="right")

    def on_devices(self, rows: Integers, free: Integers) -> Integers:
        return self.by_device.take(rows * (WHOLE + 1) + free)
