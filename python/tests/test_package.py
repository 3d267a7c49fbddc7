import json
import multiprocessing
import os
import re
import signal
import threading
import time
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from zonesim import Error, Simulation, SimulationWarning

ROOT = Path(__file__).resolve().parents[2]
GPU = "x.io/gpu"
SHARES = """
apiVersion: zonesim/v1
kind: Scenario
devices: [{resource: x.io/gpu, size: 1000}]
nodeGroups:
  - {name: one, zones: [a], allocatable: {cpu: 4, x.io/gpu: 1000}, labels: {size: small}}
  - {name: two, zones: [a], allocatable: {cpu: 8, x.io/gpu: 2000}}
arrivals:
  - name: job
    lifetime: 100s
    template: {metadata: {labels: {team: red}}, spec: {containers: [{name: c, image: app}]}}
    trace:
      rows:
        - {arrival: 0s, cpu: 1, resources: {x.io/gpu: 300}}
        - {arrival: 1s, cpu: 2, resources: {x.io/gpu: 400}, priority: 7}
        - {arrival: 2s, cpu: 500m}
"""


@pytest.fixture
def simulation():
    return Simulation.from_text(SHARES)


def example(name):
    return Simulation.from_paths([ROOT / f"scenarios/{name}.yaml"])


def largest(pod, nodes):
    return nodes.allocatable("cpu")


def test_results_are_those_of_the_files(simulation, tmp_path):
    results = simulation.run(events=True, out=tmp_path)
    assert results.data == json.loads((tmp_path / "summary.json").read_text())
    assert (results.figure("pods.succeeded"), results.figure("max_skew"), results.scorer) == (3, None, None)
    assert [results.meets("end_s==102"), results.meets("pods.pending>0")] == [True, False]
    for name in ("pods", "zones", "nodes", "machines", "events"):
        assert results.table(name).equals(pyarrow.parquet.read_table(tmp_path / f"{name}.parquet"))
    assert simulation.run().table("pods").equals(results.table("pods"))
    assert "3 succeeded" in str(results)


@pytest.mark.parametrize("value", ["30s", timedelta(seconds=30), {"samples": np.array([30])}, {"samples": [30.0]}])
def test_set_takes_python_values_and_leaves_the_original(simulation, value):
    assert simulation.set("arrivals.job.lifetime", value).set("seed", np.int64(4)).run().figure("end_s") == 32
    assert simulation.run().figure("end_s") == 102


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda _: Simulation.from_text("kind: ["), "the text:1"),
        (lambda _: Simulation.from_paths("absent.yaml"), "absent.yaml"),
        (lambda own: own.set("sed", 1), "did you mean `seed`"),
        (lambda own: own.set("seed", object()), "cannot be a value"),
        (lambda own: own.run().figure("resources.gpu.use.mean"), GPU),
        (lambda own: own.run().table("events"), "events=True"),
        (lambda own: own.sweep(seeds=0), "whole number from 1"),
        (lambda own: own.run(lambda pod, nodes: [1]), "gave 1 for 2"),
        (lambda own: own.run(lambda pod, nodes: [1, np.nan]), "NaN"),
        (lambda own: own.run(lambda pod, nodes: None), "one number for each node"),
        (lambda own: own.run(lambda pod, nodes: nodes.names), "one number for each node"),
        (lambda own: own.run(lambda pod, nodes: nodes.devices(GPU)), "one number for each node"),
        (lambda own: own.run(lambda pod, nodes: nodes.devices("cpu")), "not among the scenario's `devices`"),
        (lambda own: own.run(largest, pick_device=lambda *_: -1), "index or None"),
        (lambda own: own.run(largest, pick_device=lambda *_: 2), "picked device 2"),
        (lambda own: own.run(pick_device=lambda *_: 0), "needs a scorer"),
    ],
)
def test_mistakes_are_named(simulation, action, words):
    with pytest.raises(Error, match=re.escape(words)):
        action(simulation)


def test_a_scorer_sees_the_pod_and_the_nodes_on_the_calling_thread(simulation):
    seen = []

    def spy(pod, nodes):
        arrays = (nodes.free("cpu"), nodes.devices(GPU), nodes.pod_requests("cpu"))
        seen.append((pod, nodes, nodes.names, nodes.label("size"), *(array.tolist() for array in arrays)))
        assert threading.current_thread() is threading.main_thread()
        return largest(pod, nodes)

    results = simulation.run(spy, pick_device=lambda pod, node, resource: node.devices(resource)[0].argmax())
    pod = seen[1][0]
    assert (pod.name, pod.requests, pod.priority, pod.now) == ("job-1", {"cpu": 2000, GPU: 400}, 7, 1)
    assert (pod.namespace, pod.labels) == ("default", {"team": "red"})
    assert seen[2][2:5] == (["one-a-0", "two-a-0"], ["small", None], [4000, 5000])
    assert seen[2][5:] == ([[1000, -1], [700, 600]], [[-1, -1], [1000, 2000]])
    assert (results.scorer, set(results.table("pods")["node"].to_pylist())) == ("spy", {"two-a-0"})
    assert "with the scorer spy" in str(results) and results.data["scorer"] == "spy"
    with pytest.raises(Error, match="only until the scorer returns"):
        seen[0][1].free("cpu")


def test_a_scorer_s_own_exception_comes_out_and_leaves_no_results(simulation, tmp_path):
    mine = LookupError("mine")

    def failing(pod, nodes):
        raise mine

    for command in (simulation.run, simulation.sweep, simulation.compare):
        with pytest.raises(LookupError) as caught:
            command(scorer=failing, out=tmp_path / "out")
        assert caught.value is mine and not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["run", "compare", "sweep"])
def test_a_file_in_the_way_is_kept_and_named_in_the_notes(simulation, tmp_path, capfd, command):
    (tmp_path / "report.html").write_text("mine")
    answer = getattr(simulation, command)(out=tmp_path)
    assert (tmp_path / "report.html.1.bak").read_text() == "mine"
    assert any(note.endswith("report.html.1.bak") for note in answer.notes)
    assert capfd.readouterr().err == ""


def test_studies_take_a_scorer_and_never_resume_with_one(simulation, tmp_path):
    def peaks(scorer):
        answer = simulation.sweep({"arrivals.job.lifetime": ["500ms", "1m"]}, seeds=2, scorer=scorer, out=tmp_path)
        return answer.table("runs").select(["arrivals.job.lifetime_s", "nodes_in_use.peak"]).to_pydict().values()

    assert list(peaks(lambda pod, nodes: nodes.allocatable("cpu"))) == [[0.5, 0.5, 60, 60], [1, 1, 1, 1]]
    assert list(peaks(lambda pod, nodes: nodes.free("pods"))) == [[0.5, 0.5, 60, 60], [1, 1, 2, 2]]


def test_explain_check_and_compare(capfd):
    findings = example("shop").check(drills="zone", seeds=1)
    assert not findings.passed and {finding["drill"] for finding in findings.data["findings"]} <= {"zone", "rest"}
    assert "DOWN" in str(findings) and findings.assumptions

    explained = Simulation.from_text(SHARES).set("arrivals.job.trace.rows.2.cpu", 9).explain(at="5s")
    assert "job-2" in json.dumps(explained.data) and "too little cpu" in str(explained)

    compared = example("burst").compare(seeds=2, require="max_skew<=1")
    assert not compared.passed
    assert compared.table("runs")["spread"].to_pylist() == ["strict", "lenient", "anyway"] * 2
    assert capfd.readouterr() == ("", "")


def test_a_warning_is_raised_as_one_and_kept(simulation):
    odd = simulation.set("devices.0.size", 900)
    with pytest.warns(SimulationWarning, match="part of a device"):
        assert len(odd.run().warnings) == 1
    assert odd.set("allowWarnings", ["devices"]).run().warnings == []


@pytest.mark.parametrize("command", [Simulation.run, Simulation.sweep])
def test_other_threads_go_on_and_ctrl_c_stops_it(simulation, command):
    stream = {"name": "job", "rate": "10/s", "count": 10**8, "lifetime": "1s"}
    endless = simulation.set(
        "arrivals.0", stream | {"template": {"spec": {"containers": [{"name": "c", "image": "a"}]}}}
    )
    # The timer can fire only while the interpreter's lock is free.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        command(endless)
        time.sleep(1)
    assert simulation.run().figure("pods.succeeded") == 3


def test_an_interrupted_sweep_keeps_its_finished_runs(simulation, tmp_path):
    def interrupt_once_some_are_done():
        journal = tmp_path / ".zonesim-journal"
        while not journal.exists() or journal.read_text().count("\n") < 3:
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_some_are_done, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        simulation.sweep(seeds=10**6, out=tmp_path)
    with pytest.raises(Error, match="holds a sweep"):
        simulation.sweep(seeds=1, out=tmp_path)
    assert simulation.sweep(seeds=1, out=tmp_path, overwrite=True).passed


def end_of(seed):
    return example("burst").set("seed", seed).run().figure("end_s")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_processes_give_the_same():
    here = [end_of(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(end_of, range(2)).get(timeout=300) == here


def test_the_manual_s_code_runs_and_prints_what_it_says(tmp_path, monkeypatch, capsys):
    (tmp_path / "scenarios").symlink_to(ROOT / "scenarios")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/research.md").read_text(), re.DOTALL):
        if language == "python":
            exec(block, names)
        elif language == "text":
            assert capsys.readouterr().out == block
    assert (tmp_path / "policies.png").read_bytes().startswith(b"\x89PNG")
