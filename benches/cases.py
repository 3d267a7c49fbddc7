"""Hard cases for `cliffs.py`. Each is given a number of nodes, and returns an input of that size."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterator

from control_plane import Object
from generate import HOST, ZONE
from manifests import at, budget, one_a_node, spread, workload
from timing import SCENARIO
from workloads import cluster, node, pod_spec

PODS_A_NODE = 30
KUBELET = {"startupTime": {"uniform": {"min": "2s", "max": "20s"}}, "shutdownTime": "5s"}


def scenario(manifests: list[Object], events: list[Object], **rest: object) -> str:
    return json.dumps(SCENARIO | {"kubelet": KUBELET, "manifests": manifests, "events": events} | rest)


def busy(nodes: int) -> list[Object]:
    return cluster("spread", nodes, nodes * PODS_A_NODE)


def deployments(objects: list[Object]) -> list[str]:
    return [obj["metadata"]["name"] for obj in objects if obj["kind"] == "Deployment"]


def bare_pod(name: str, spec: Object) -> Object:
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


def rollout(nodes: int) -> str:
    """Every Deployment is restarted at once."""
    objects = busy(nodes)
    return scenario(objects, [at(60, restart={"workload": f"deployment/{name}"}) for name in deployments(objects)])


def labels(nodes: int) -> str:
    """As many label changes as nodes. Every workload reads the label, and one waits for it."""
    rng = random.Random(0)
    waiting = workload(
        "Deployment", "waiting", {"nodeSelector": {"disk": "nvme"}} | one_a_node("waiting"), replicas=nodes
    )
    changes = [
        {"node": f"node-{rng.randrange(nodes):06}", "set": {"disk": rng.choice(["ssd", "hdd", "nvme"])}}
        for _ in range(nodes)
    ]
    events = [at(60 + i, label=change) for i, change in enumerate(changes)]
    return scenario([*cluster("affinity", nodes, nodes * PODS_A_NODE), waiting], events)


def outage(nodes: int) -> str:
    """A zone is lost for twenty minutes."""
    return scenario(busy(nodes), [at(60, outage={"zone": "zone-b", "for": "20m"})])


def drain(nodes: int) -> str:
    """A third of the nodes are drained, with a budget on every Deployment."""
    objects = busy(nodes)
    for i, obj in enumerate(objects[:nodes]):
        obj["metadata"]["labels"]["pool"] = "old" if i // 9 % 3 == 0 else "new"
    budgets = [budget(name, maxUnavailable="10%") for name in deployments(objects)]
    return scenario(objects + budgets, [at(60, drain={"selector": {"pool": "old"}})])


def preemption(nodes: int) -> str:
    """On a full cluster, two urgent pods a node each evict two others."""
    size = {"cpu": 30, "memory": "64Gi"}
    group = {"name": "general", "zones": list("abcde"), "nodesPerZone": nodes // 5, "allocatable": size}
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 9}
    low = [workload("Deployment", f"low-{i}", {"cpu": "1"}, replicas=300) for i in range(nodes // 10)]
    pod = {"cpu": "2", "priorityClassName": "urgent"}
    high = [workload("Deployment", f"high-{i}", pod, replicas=100) for i in range(nodes // 50)]
    return scenario([urgent, *low], [at(60, apply=high)], nodeGroups=[group])


def autoscaling(nodes: int) -> str:
    """A node group grows from nothing, then shrinks as nine pods in ten go."""
    limits = {
        "minPerZone": 0,
        "maxPerZone": nodes,
        "provisionTime": "90s",
        "scanInterval": "10s",
        "scaleDownAfter": "10m",
    }
    size = {"cpu": 15, "memory": "64Gi"}
    group = {"name": "general", "zones": list("abc"), "nodesPerZone": 0, "allocatable": size, "autoscaling": limits}
    names = [f"app-{i}" for i in range(nodes // 10)]
    apps = [workload("Deployment", name, {"cpu": "500m"} | spread(name), replicas=300) for name in names]
    events = [at(1200, scale={"workload": f"deployment/{name}", "replicas": 30}) for name in names]
    return scenario(apps, events, nodeGroups=[group], until="1h")


def selectors(nodes: int) -> str:
    """Two small Deployments a node, each with selectors of its own: 10,000 at full size."""
    names = [f"app-{i}" for i in range(2 * nodes)]
    apps = [workload("Deployment", name, spread(name) | one_a_node(name), replicas=15) for name in names]
    return scenario([node(i) for i in range(nodes)] + apps, [])


def backlog(nodes: int) -> str:
    """Pods that all differ in size overfill the cluster, and room is freed one pod at a time."""
    rng = random.Random(0)
    sizes = rng.sample(range(1000 * 4000), nodes * PODS_A_NODE)
    pods = [bare_pod(f"pod-{i}", pod_spec(1500 + size % 1000, 64 + size // 1000)) for i, size in enumerate(sizes)]
    events = [at(60 + i, delete={"pod": f"default/pod-{i}"}) for i in range(2 * nodes)]
    return scenario([node(i) for i in range(nodes)] + pods, events)


def dump(nodes: int) -> str:
    """`kubectl get -o yaml` of a live cluster: about 200 MB at full size."""
    items = [node(i) for i in range(nodes)]
    for i in range(nodes // 10):
        app = workload("Deployment", f"app-{i}", spread(f"app-{i}"), replicas=90)
        items += [app, *(dumped_pod(app, j, items[(i * 90 + j) % nodes]) for j in range(90))]
    return "\n".join(yaml_lines({"apiVersion": "v1", "items": items, "kind": "List"})) + "\n"


def dumped_pod(app: Object, index: int, host: Object) -> Object:
    owner, template = f"{app['metadata']['name']}-5d8f7c9b6", app["spec"]["template"]
    name, moment = f"{owner}-{index:05}", "2025-01-01T00:00:00Z"
    managed: Object = {f"f:field{i}": {".": {}, "f:name": {}, "f:value": {}} for i in range(30)}
    metadata = {
        "annotations": {"example.test/zone": host["metadata"]["labels"][ZONE]},
        "creationTimestamp": moment,
        "labels": template["metadata"]["labels"] | {"pod-template-hash": "5d8f7c9b6"},
        "managedFields": [{"fieldsType": "FieldsV1", "fieldsV1": managed, "manager": "kubelet", "time": moment}],
        "name": name,
        "namespace": "default",
        "ownerReferences": [
            {"apiVersion": "apps/v1", "controller": True, "kind": "ReplicaSet", "name": owner, "uid": owner}
        ],
        "uid": name,
    }
    env = [{"name": f"SETTING_{i}", "value": f"value of setting {i}"} for i in range(12)]
    containers = [container | {"env": env} for container in template["spec"]["containers"]]
    spec = template["spec"] | {"containers": containers, "nodeName": host["metadata"]["labels"][HOST]}
    stages = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
    conditions = [{"lastTransitionTime": moment, "status": "True", "type": stage} for stage in stages]
    status = {"conditions": conditions, "phase": "Running", "startTime": moment}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def yaml_lines(mapping: Object, indent: str = "") -> Iterator[str]:
    """Block style, as kubectl writes it, for the plain values above. PyYAML would take minutes."""
    for key, value in mapping.items():
        if value and isinstance(value, dict):
            yield f"{indent}{key}:"
            yield from yaml_lines(value, indent + "  ")
        elif value and isinstance(value, list):
            yield f"{indent}{key}:"
            for item in value:
                lines = yaml_lines(item, indent + "  ")
                yield f"{indent}- {next(lines).lstrip()}"
                yield from lines
        else:
            plain = isinstance(value, str) and value[0].isalpha() and value != "True"
            yield f"{indent}{key}: {value if plain else json.dumps(value)}"


CASES: dict[str, Callable[[int], str]] = {
    case.__name__: case for case in (rollout, labels, outage, drain, preemption, autoscaling, selectors, backlog, dump)
}
