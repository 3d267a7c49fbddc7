"""Short ways to write the objects and events of a scenario."""

from __future__ import annotations

from typing import Any

from control_plane import Object
from generate import HOST, REQUIRED, ZONE


def node(name: str, zone: str = "a", *, pods: int = 110, taint: str = "", **labels: str) -> Object:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOST: name, ZONE: zone} | labels},
        "spec": {"taints": [{"key": taint, "effect": "NoSchedule"}] if taint else []},
        "status": {"allocatable": {"cpu": "8", "memory": "32Gi", "pods": str(pods)}},
    }


def nodes(per_zone: int) -> list[Object]:
    return [node(f"{zone}{i}", zone) for zone in "abc" for i in range(per_zone)]


def template(app: str, *, image: str = "v1", cpu: str = "100m", **spec: Any) -> Object:
    container = {"name": "main", "image": f"example.test/app:{image}", "resources": {"requests": {"cpu": cpu}}}
    return {"metadata": {"labels": {"app": app}}, "spec": {"containers": [container]} | spec}


def workload(kind: str, name: str, pod: Object | None = None, **spec: Any) -> Object:
    """`pod` holds the arguments of `template`."""
    body = {"selector": {"matchLabels": {"app": name}}, "template": template(name, **pod or {})}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": body | spec}


def web(replicas: int, pod: Object | None = None, **spec: Any) -> Object:
    return workload("Deployment", "web", pod, replicas=replicas, **spec)


def rolling(**limits: int | str) -> Object:
    return {"type": "RollingUpdate", "rollingUpdate": limits}


def spread(app: str, key: str = ZONE, when: str = "DoNotSchedule", **rest: Any) -> Object:
    """Part of a pod's spec."""
    constraint = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": when}
    return {"topologySpreadConstraints": [constraint | {"labelSelector": {"matchLabels": {"app": app}}} | rest]}


def one_a_node(app: str) -> Object:
    """Part of a pod's spec."""
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOST}
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}


def budget(app: str, **spec: Any) -> Object:
    kind = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    return kind | {"metadata": {"name": app}, "spec": {"selector": {"matchLabels": {"app": app}}} | spec}


def at(second: float, **action: Any) -> Object:
    return {"at": f"{second}s"} | action
