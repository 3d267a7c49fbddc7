#!/usr/bin/env python3
"""Checks the Kubernetes recipe on a real API server and Job controller (KUBE_BIN: tests/reference/README.md).

No container runs. The command of each pod that the controller makes is run here, with folders for its volumes, and
its exit status is reported as a kubelet would.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/reference"))

from control_plane import ControlPlane, Object, binary, timestamp
from unsharded import ROOT, SCENARIO, SHARDS, UNMET, binary_argument, compare, expect

INDEX = "batch.kubernetes.io/job-completion-index"
KILLED = 137
MOST_SECONDS = 300  # for a Job, whose three retries wait 70 s in all

# Given a pod's index and the number of earlier tries, gives the folder of its `zonesim`, or None to leave it waiting.
Program = Callable[[int, int], Path | None]


def kubectl(*args: str, stdin: str = "") -> str:
    command = [binary("kubectl"), "--warnings-as-errors", *args]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def path_with(folder: Path) -> dict[str, str]:
    return os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def run_here(plane: ControlPlane, pod: Object, program: Path) -> int:
    (container,) = pod["spec"]["containers"]
    replacements = {f"{each['mountPath']}/": f"{plane.folder}/{each['name']}/" for each in container["volumeMounts"]}
    for variable in container.get("env", []):  # the controller adds the index, as metadata.FIELD['KEY']
        field, key = variable["valueFrom"]["fieldRef"]["fieldPath"].removeprefix("metadata.")[:-2].split("['")
        replacements[f"$({variable['name']})"] = pod["metadata"][field][key]
    command = container["command"] + container.get("args", [])
    for old, new in replacements.items():
        command = [word.replace(old, new) for word in command]
    code = subprocess.run(command, env=path_with(program), stdout=subprocess.DEVNULL).returncode
    state = {"terminated": {"exitCode": code, "finishedAt": timestamp()}}
    status = {
        "phase": "Failed" if code else "Succeeded",
        "containerStatuses": [{"name": container["name"], "image": container["image"], "state": state}],
    }
    plane.api.call("PATCH", f"/api/v1/namespaces/default/pods/{pod['metadata']['name']}/status", {"status": status})
    return code


def play(plane: ControlPlane, job: str, program: Program, *flags: str) -> tuple[int, dict[int, list[int]]]:
    """Gives the exit status of wait-for-job.sh, and those of each index's pods."""
    manifest = (ROOT / f"deploy/{job}-job.yaml").read_text()
    added = "".join(f"\n            - {json.dumps(flag)}" for flag in flags)
    kubectl(
        "apply", "--validate=strict", "--filename=-", stdin=manifest.replace("- --seeds=30", f"- --seeds=30{added}")
    )
    codes: dict[int, list[int]] = defaultdict(list)
    waiting = f"/api/v1/pods?labelSelector=job-name=zonesim-{job}&fieldSelector=status.phase=Pending"
    deadline = time.monotonic() + MOST_SECONDS
    script = [str(ROOT / "deploy/wait-for-job.sh"), f"zonesim-{job}"]
    with subprocess.Popen(script, env=path_with(Path(binary("kubectl")).parent)) as wait:
        try:
            while wait.poll() is None:
                if time.monotonic() > deadline:
                    raise SystemExit(f"the wait for the {job} Job did not end; its pods gave {dict(codes)}")
                for pod in plane.api.call("GET", waiting)["items"]:
                    index = int(pod["metadata"]["labels"].get(INDEX, 0))
                    if folder := program(index, len(codes.get(index, []))):
                        codes[index].append(run_here(plane, pod, folder))
                time.sleep(0.5)
        finally:
            wait.kill()
    kubectl("delete", "job", f"zonesim-{job}", "--cascade=foreground")
    return wait.returncode, dict(codes)


def main() -> None:
    zonesim = binary_argument(__doc__)
    with ControlPlane() as plane:
        os.environ.update(KUBECONFIG=str(plane.kubeconfig), KUBECACHEDIR=str(plane.folder / "cache"))
        plane.start_controllers()
        kubectl("label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
        kubectl("create", "configmap", "zonesim-input", f"--from-file=scenario.yaml={SCENARIO}")
        inputs, results, real, killed = (plane.folder / name for name in ("input", "results", "real", "killed"))
        for folder in (inputs, results, real, killed):
            folder.mkdir()
        shutil.copy(SCENARIO, inputs / "scenario.yaml")
        (real / "zonesim").symlink_to(zonesim)
        (killed / "zonesim").write_text("#!/bin/sh\nkill -KILL $$\n")
        (killed / "zonesim").chmod(0o755)
        once = {index: [0] for index in range(SHARDS)}

        def case(name: str, found: object, wanted: object) -> None:
            expect(name, found, wanted)
            print(f"ok: {name}", flush=True)

        # In the first two, the other shards never end, so only the failure can end the wait.
        found = play(plane, "sweep", lambda index, _: None if index else real, "--set=until=soon")
        case("bad input fails the Job, and is not retried", found, (1, {0: [2]}))
        found = play(plane, "sweep", lambda index, _: None if index else killed)
        case("a shard that is killed four times fails the Job", found, (1, {0: [KILLED] * 4}))

        found = play(plane, "sweep", lambda index, tries: real if index or tries else killed)
        case("a shard that is killed once is retried", found, (0, once | {0: [KILLED, 0]}))
        case("the merge succeeds", play(plane, "merge", lambda *_: real), (0, {0: [0]}))
        compare(zonesim, results / "merged")

        shutil.rmtree(results)
        results.mkdir()
        case("a shard that misses a requirement is done", play(plane, "sweep", lambda *_: real, UNMET), (0, once))
        case("the merge reports the miss", play(plane, "merge", lambda *_: real), (1, {0: [1]}))
        compare(zonesim, results / "merged", UNMET)


if __name__ == "__main__":
    main()
