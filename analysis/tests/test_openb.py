import gzip
import math
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from openb_study import policies
from openb_study.fgd import Fgd, typical_kinds
from openb_study.published import POLICIES
from openb_study.trace import GPU, MODEL, Trace

ANALYSIS = Path(__file__).resolve().parent.parent
# Millicores, GPUs, the share of each, and the models.
KINDS = [(4000, 0, 0, ""), (2000, 1, 250, ""), (6000, 1, 600, "A|B"), (8000, 1, 1000, "B"), (20000, 2, 1000, "")]


@pytest.fixture
def folder(tmp_path):
    chance = random.Random(1)
    nodes = [f"n{at},{16000 * gpus},65536,{gpus},{'ABC'[at % 3]}" for at, gpus in enumerate([1, 2, 4, 8] * 3)]
    (tmp_path / "openb_node_list_gpu_node.csv").write_text("\n".join(["sn,cpu_milli,memory_mib,gpu,model", *nodes]))
    kinds = [*chance.choices(KINDS, [2, 6, 4, 2, 1], k=59), (1000, 1, 50, "")]
    pods = [f"p{at},{cpu},1024,{gpus},{share},{spec}" for at, (cpu, gpus, share, spec) in enumerate(kinds)]
    text = "\n".join(["name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec", *pods])
    (tmp_path / "openb_pod_list_small.csv.gz").write_bytes(gzip.compress(text.encode()))
    return tmp_path


def asked(pods):
    return (pods["num_gpu"] * pods["gpu_milli"]).sum()


def test_every_pod_arrives_before_any_copy_until_the_demand_is_reached(folder):
    trace = Trace.read(folder, "small")
    arrivals, goal = trace.arrivals(3), 1.3 * 45_000
    assert sorted(arrivals["name"][:60]) == sorted(trace.pods["name"])
    assert goal - 1000 < asked(arrivals) <= goal + 1000
    assert arrivals.equals(trace.arrivals(3)) and not arrivals.equals(trace.arrivals(4))
    assert goal - 2000 < asked(Trace(trace.nodes, pl.concat([trace.pods] * 3)).arrivals(3)) <= goal


def test_a_rare_kind_is_not_typical(folder):
    kinds = typical_kinds(Trace.read(folder, "small").pods)
    assert {tuple(row[:2]) for row in kinds.rows()} == {(cpu, share) for cpu, _, share, _ in KINDS}


def test_the_tables_of_fgd_give_what_its_definition_does(folder):
    trace = Trace.read(folder, "small")
    fgd, kinds, checked = Fgd(trace), typical_kinds(trace.pods).rows(), set()

    def fragmentation(model, cpu, devices):
        total = 0
        for its_cpu, share, gpus, spec, count in kinds:
            fits = gpus and its_cpu <= cpu and (not spec or model in spec.split("|"))
            fits = fits and sum(free >= share for free in devices) >= gpus
            total += count * sum(free for free in devices if not fits or free < share)
        return total

    def outcomes(devices, wanted):
        if 0 < wanted < 1000:
            return [
                [*devices[:at], free - wanted, *devices[at + 1 :]] for at, free in enumerate(devices) if free >= wanted
            ]
        return [sorted(devices)[: len(devices) - wanted // 1000]]

    def scorer(pod, nodes):
        wanted, expected = pod.requests.get(GPU, 0), []
        for model, cpu, row in zip(nodes.label(MODEL), nodes.free("cpu"), nodes.devices(GPU), strict=True):
            devices = [free for free in row if free >= 0]
            after = min(fragmentation(model, cpu - pod.requests["cpu"], left) for left in outcomes(devices, wanted))
            gain = (fragmentation(model, cpu, devices) - after) / sum(kind[-1] for kind in kinds)
            expected.append(math.floor(100 / (1 + math.exp(-gain / 1000))))
        assert list(fgd(pod, nodes)) == expected
        checked.add(wanted)
        return expected

    trace.simulation(0).run(scorer, pick_device=fgd.pick_device)
    assert checked == {0, 50, 250, 600, 1000, 2000}


class Pod:
    def __init__(self, gpu):
        self.requests = {"cpu": 16_000, GPU: gpu}


class Nodes:
    """An idle node, one that holds a share, and one with a share and a pod of two GPUs."""

    def devices(self, resource):
        return np.array([[1000, 1000, -1, -1], [550, 1000, -1, -1], [0, 0, 200, 1000]])

    def pod_requests(self, resource):
        return np.array([[0, -1], [450, -1], [2000, 800]])

    def allocatable(self, resource):
        return np.array([2000, 2000, 4000])

    def free(self, resource):
        return np.array([2000, 1550, 1200] if resource == GPU else [64_000, 32_000, 16_000])


@pytest.mark.parametrize(
    ("policy", "gpu", "scores"),
    [
        (policies.best_fit, 400, [71, 86, 95]),
        (policies.dot_prod, 400, [96, 97, 98]),
        (policies.gpu_packing, 400, [31, 95, 49]),
        (policies.gpu_clustering, 400, [43, 95, 71]),
        (policies.gpu_clustering, 1000, [43, 20, 21]),
    ],
)
def test_scores(policy, gpu, scores):
    assert list(policy(Pod(gpu), Nodes())) == scores


def study(*words):
    return subprocess.run([sys.executable, "-m", "openb_study", *words], cwd=ANALYSIS, capture_output=True, text=True)


def test_the_command_runs_all_six_policies(folder):
    rows = [line.split() for line in study(folder, "--trace=small", "--seeds=2").stdout.splitlines()[4:]]
    assert tuple(row[0] for row in rows) == POLICIES
    assert all(70 < float(row[1]) <= 100 and row[3] == "-" for row in rows)


def test_a_missing_trace_is_named(folder):
    done = study(folder)
    assert (done.returncode, "default.csv" in done.stderr) == (2, True)
