"""The published files, and the workload that one seed draws from them."""

from __future__ import annotations

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import zonesim

GPU = "example.com/gpu"
MODEL = "example.com/gpu-model"
WHOLE = 1000
# Pods arrive until they ask for this much of the cluster's GPUs.
DEMAND = 1.3


@dataclass(frozen=True)
class Trace:
    nodes: pl.DataFrame
    pods: pl.DataFrame

    @classmethod
    def read(cls, folder: Path, name: str) -> Trace:
        """`name` is the end of the pods' file name, such as `default`. Raises ValueError if the files do not fit."""
        nodes = _read(_find(folder, "*gpu_node", "*nodes"), ["sn", "cpu_milli", "memory_mib", "gpu", "model"])
        pods = _read(_find(folder, f"*pod*[_-]{name}"), ["name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"])
        if not (pods["num_gpu"] * pods["gpu_milli"]).sum():
            raise ValueError(f"no pod of the trace {name} asks for a GPU")
        spec = pl.col("gpu_spec").fill_null("") if "gpu_spec" in pods.columns else pl.lit("")
        return cls(nodes, pods.with_columns(gpu_spec=spec))

    def arrivals(self, seed: int) -> pl.DataFrame:
        """Every pod in a drawn order, then drawn copies until the demand is reached. A longer list is cut."""
        chance, goal = np.random.default_rng(seed), DEMAND * WHOLE * int(self.nodes["gpu"].sum())
        shares = self.pods["gpu_milli"].to_numpy()
        wanted = shares * self.pods["num_gpu"].to_numpy()
        order = chance.permutation(len(wanted))
        rows: list[int] = order[wanted[order].cumsum() <= goal].tolist()
        asked = wanted.sum()
        # As published, this looks at the share of one GPU, so the last pod may pass the goal.
        while asked + shares[copy := int(chance.integers(len(wanted)))] <= goal:
            rows.append(copy)
            asked += wanted[copy]
        return self.pods[rows]

    def simulation(self, seed: int) -> zonesim.Simulation:
        """Nothing leaves, all nodes are scored, and one order of them settles ties."""
        with tempfile.TemporaryDirectory() as folder:
            self.nodes.write_csv(Path(folder, "nodes.csv"))
            self.arrivals(seed).write_csv(Path(folder, "pods.csv"))
            Path(folder, "scenario.json").write_text(json.dumps(SCENARIO | {"seed": seed}))
            return zonesim.Simulation.from_paths(Path(folder, "scenario.json"))


NODE_TABLE = {
    "file": "nodes.csv",
    "columns": {"name": "sn", "resources": {GPU: "gpu"}, "labels": {MODEL: "model"}},
    "units": {"resources": {GPU: "k"}},
    "pods": 1001,
}
POD_TRACE = {
    "file": "pods.csv",
    "every": "1s",
    "columns": {"name": "name", "resources": {GPU: ["num_gpu", "gpu_milli"]}, "nodeSelector": {MODEL: "gpu_spec"}},
}
SCENARIO = {
    "apiVersion": "zonesim/v1",
    "kind": "Scenario",
    "name": "openb",
    "manifests": [{"nodeTable": NODE_TABLE}],
    "devices": [{"resource": GPU, "size": WHOLE}],
    "scheduler": {"ties": "fixed", "percentageOfNodesToScore": 100},
    "arrivals": [
        {"name": "job", "template": {"spec": {"containers": [{"name": "job", "image": "job"}]}}, "trace": POD_TRACE}
    ],
}


def _find(folder: Path, *stems: str) -> Path:
    for stem in stems:
        if found := [*sorted(folder.glob(f"{stem}.csv")), *sorted(folder.glob(f"{stem}.csv.gz"))]:
            return found[0]
    raise ValueError(f"{folder} has no file named like {stems[0]}.csv")


def _read(path: Path, columns: list[str]) -> pl.DataFrame:
    try:
        table = pl.read_csv(path, infer_schema=False)
        numbers = pl.col(column for column in columns if column not in ("sn", "name", "model"))
        kept = table.select(*columns, *{"gpu_spec"} & {*table.columns})
        return kept.with_columns(numbers.fill_null("0").cast(pl.UInt32).cast(pl.Int64))
    except pl.exceptions.PolarsError as cause:
        raise ValueError(f"{path}: {str(cause).splitlines()[0]}") from None
