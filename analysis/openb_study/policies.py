"""The five policies against which the paper sets its own."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike
from zonesim import Nodes, Pod

from openb_study.trace import GPU, WHOLE

# The paper scales by its largest node, whatever the size of the one at hand.
LARGEST = {"cpu": 128_000, GPU: 8 * WHOLE}


class Random:
    def __init__(self, seed: int) -> None:
        self.chance = np.random.default_rng([seed, 1])

    def __call__(self, pod: Pod, nodes: Nodes) -> ArrayLike:
        return self.chance.random(len(nodes))

    def pick_device(self, pod: Pod, node: Nodes, resource: str) -> int:
        return int(self.chance.choice(np.flatnonzero(node.devices(resource)[0] >= pod.requests[resource])))


def dot_prod(pod: Pod, nodes: Nodes) -> ArrayLike:
    cpu, gpu = (nodes.free(name) / most * (pod.requests.get(name, 0) / most) for name, most in LARGEST.items())
    return np.floor(100 * (1 - (cpu + gpu) / 2))


def best_fit(pod: Pod, nodes: Nodes) -> ArrayLike:
    cpu, gpu = ((nodes.free(name) - pod.requests.get(name, 0)) / most for name, most in LARGEST.items())
    return np.floor(100 * (1 - (cpu + gpu) / 2))


def gpu_clustering(pod: Pod, nodes: Nodes) -> ArrayLike:
    """Keeps together the pods that share a GPU, and those that take the same number of whole ones."""
    if GPU not in pod.requests:
        return np.zeros(len(nodes))
    present = nodes.pod_requests(GPU)
    alike = ((present > 0) & (present // WHOLE == pod.requests[GPU] // WHOLE)).sum(axis=1)
    others = (present > 0).sum(axis=1) - alike
    base = np.where(alike > 0, np.where(others > 0, 50, 75), np.where(others > 0, 0, 25))
    return base + 25 * (LARGEST[GPU] - nodes.free(GPU)) // LARGEST[GPU]


def gpu_packing(pod: Pod, nodes: Nodes) -> ArrayLike:
    """Prefers a GPU that is in use, then a node that is, and then the smallest idle node."""
    if GPU not in pod.requests:
        return np.zeros(len(nodes))
    wanted, devices = pod.requests[GPU], nodes.devices(GPU)
    tightest = np.where(devices >= min(wanted, WHOLE), devices, WHOLE).min(axis=1)
    in_use = np.where(tightest < WHOLE, 100 - tightest // 100, 50 - max(1, wanted // WHOLE))
    return np.where(nodes.free(GPU) == nodes.allocatable(GPU), 33 - (devices >= 0).sum(axis=1), in_use)
