#!/usr/bin/env python3
"""Confirms a finding of `zonesim check` of each severity, and its fix, with kubectl. Run it under shell.py.

For each: build a cluster, dump and check it, do the drill for real, apply the patch, and do the drill again.
"""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable

from control_plane import Object
from manifests import budget, nodes, spread, web

NODES = nodes(1)
ROLLOUTS = 12  # about half of them end skewed


def output(*command: str, given: str = "") -> str:
    return subprocess.run(command, input=given, capture_output=True, text=True, check=False).stdout


def kubectl(*words: str, given: str = "") -> bool:
    return subprocess.run(["kubectl", *words], input=given, capture_output=True, text=True, check=False).returncode == 0


def serving() -> list[str]:
    """The node of each pod that serves."""
    pods = json.loads(output("kubectl", "get", "pods", "-o", "json"))["items"]
    live = (pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"])
    return [pod["spec"]["nodeName"] for pod in live]


def has_rolled(seconds: int = 60) -> bool:
    return kubectl("rollout", "status", "deployment/web", f"--timeout={seconds}s")


def goes_down() -> bool:
    kubectl("rollout", "restart", "deployment/web")
    fewest = len(serving())
    while not has_rolled(1):
        fewest = min(fewest, len(serving()))
    return fewest == 0


def drain() -> tuple[bool, int]:
    """Whether it ended, and how many pods served a while later."""
    node = serving()[0]
    ended = kubectl("drain", node, "--timeout=20s")
    time.sleep(8)
    left = len(serving())
    kubectl("uncordon", node)
    has_rolled()
    return ended, left


def ends_skewed() -> bool:
    def roll() -> bool:
        kubectl("rollout", "restart", "deployment/web")
        has_rolled()
        counts = Counter(serving())
        return max(counts.values()) - min(counts[node["metadata"]["name"]] for node in NODES) > 1

    return any(roll() for _ in range(ROLLOUTS))


# severity: the drill, the objects, and whether the real drill shows it
CASES: dict[str, tuple[str, list[Object], Callable[[], bool]]] = {
    "down": ("rollout", [web(3, strategy={"type": "Recreate"})], goes_down),
    "blocked": ("drain", [web(3), budget("web", minAvailable=3)], lambda: not drain()[0]),
    "degraded": ("drain", [web(6, spread("web", matchLabelKeys=["pod-template-hash"]))], lambda: drain()[1] < 6),
    "skewed": ("rollout", [web(6, spread("web", nodeTaintsPolicy="Honor"))], ends_skewed),
}


def confirm(zonesim: str, severity: str) -> bool:
    drill, objects, shows = CASES[severity]
    manifests = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    kubectl("create", "-f", "-", given=manifests)
    has_rolled()
    flags = ["--drill", drill, "--seeds", "10", "--output", "json"]
    finding = json.loads(output(zonesim, "check", "-", *flags, given=output(zonesim, "dump")))["findings"][0]
    before = shows()
    patched = all(
        kubectl("patch", patch["kind"], patch["name"], "--type=json", "-p", json.dumps(patch["patch"]))
        for patch in finding["fix"]["patches"]
    )
    has_rolled()
    after = shows()
    print(f"{finding['severity']}: real {before}; {finding['fix']['summary']}: applies {patched}, mends {not after}")
    kubectl("delete", "--cascade=foreground", "-f", "-", given=manifests)
    return finding["severity"] == severity and before and patched and not after


if __name__ == "__main__":
    for node in NODES:
        kubectl("create", "-f", "-", given=json.dumps(node))
    sys.exit(not all([confirm(sys.argv[1], severity) for severity in CASES]))  # noqa: C419 (each has to run)
