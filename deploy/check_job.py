#!/usr/bin/env python3
"""Checks the Kubernetes recipe on a real API server and Job controller (KUBE_BIN: tests/reference/README.md).

No container runs. The command of each pod that the controller makes is run here, with folders for its volumes.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/reference"))

from control_plane import ControlPlane, Object, binary, wait_for
from unsharded import ROOT, SCENARIO, SHARDS, binary_argument, compare


def kubectl(plane: ControlPlane, *args: str) -> None:
    options = [f"--kubeconfig={plane.kubeconfig}", f"--cache-dir={plane.folder}/cache", "--warnings-as-errors"]
    subprocess.run([binary("kubectl"), *options, *args], check=True)


def pods_of(plane: ControlPlane, job: str, count: int) -> list[Object]:
    kubectl(plane, "create", "--validate=strict", f"--filename={ROOT}/deploy/{job}-job.yaml")

    def all_made() -> list[Object] | None:
        pods = plane.api.call("GET", f"/api/v1/pods?labelSelector=job-name=zonesim-{job}")["items"]
        return pods if len(pods) == count else None

    return wait_for(f"{count} pods of the {job} Job", all_made)


def run_here(pod: Object, zonesim: Path, volumes: Path) -> None:
    (container,) = pod["spec"]["containers"]
    replacements = {f"{mount['mountPath']}/": f"{volumes}/{mount['name']}/" for mount in container["volumeMounts"]}
    for variable in container.get("env", []):  # the controller adds the index, as metadata.FIELD['KEY']
        field, key = variable["valueFrom"]["fieldRef"]["fieldPath"].removeprefix("metadata.")[:-2].split("['")
        replacements[f"$({variable['name']})"] = pod["metadata"][field][key]
    command = container["command"]
    for old, new in replacements.items():
        command = [word.replace(old, new) for word in command]
    path = {"PATH": f"{zonesim.parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(command, env=os.environ | path, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    zonesim = binary_argument(__doc__)
    with ControlPlane() as plane:
        plane.start_controllers()
        kubectl(plane, "label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted")
        kubectl(plane, "create", "configmap", "zonesim-input", f"--from-file=scenario.yaml={SCENARIO}")
        for volume in ("input", "results"):
            (plane.folder / volume).mkdir()
        shutil.copy(SCENARIO, plane.folder / "input/scenario.yaml")
        for pod in pods_of(plane, "sweep", SHARDS) + pods_of(plane, "merge", 1):
            run_here(pod, zonesim, plane.folder)
        compare(zonesim, plane.folder / "results/merged")


if __name__ == "__main__":
    main()
