"""Random snapshots of a cluster, each with a pod to place: the probe. A function for each kind."""

from __future__ import annotations

from dataclasses import dataclass

from control_plane import Object
from generate import HOST, REQUIRED, ZONE, Generator, stamp
from profiles import SCHEDULER_NAMES

LONG_GRACE = {"terminationGracePeriodSeconds": 3600}  # victims stay, so that the preemptor is never bound


@dataclass
class Snapshot:
    others: list[Object]
    nodes: list[Object]
    pods: list[Object]
    probe: Object
    nominee: Object | None = None  # preempts before the probe is tried


def residents(gen: Generator, count: int) -> list[Object]:
    pods = []
    for i in range(count):
        pod = stamp(gen.template(rules=gen.chance(0.3)), f"old-{i}", gen.rng.choice(gen.node_names))
        pod["status"] = {"phase": "Succeeded" if gen.chance(0.05) else "Running"}
        if pod["status"]["phase"] == "Running" and gen.chance(0.06):
            pod["spec"]["terminationGracePeriodSeconds"] = 3600
            pod["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        pods.append(pod)
    return pods


def owner_of(pod: Object) -> Object:
    """Gives the pod a ReplicaSet, whose selector the default spread constraints use."""
    labels = pod["metadata"]["labels"]
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "c", "image": "x"}]}}
    kind = {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    pod["metadata"]["ownerReferences"] = [kind | {"name": "owner", "uid": "owner", "controller": True}]
    return kind | {
        "metadata": {"name": "owner", "namespace": pod["metadata"]["namespace"]},
        "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
    }


def with_selectors(gen: Generator, nodes: list[Object], pods: list[Object], probe: Object) -> Snapshot:
    selectors = [gen.service(probe)] if gen.chance(0.3) else []
    selectors += [owner_of(probe)] if gen.chance(0.3) else []
    return Snapshot(selectors, nodes, pods, probe)


def ordinary(gen: Generator) -> Snapshot:
    nodes = [gen.node() for _ in range(gen.rng.randint(2, 14))]
    pods = residents(gen, gen.rng.randint(0, 30))
    return with_selectors(gen, nodes, pods, stamp(gen.template(), "probe"))


def crowded(gen: Generator) -> Snapshot:
    """The probe is large. Distinct priorities leave no choice to start times or chance."""
    nodes = [gen.node() for _ in range(gen.rng.randint(2, 5))]
    pods = [pod for pod in residents(gen, gen.rng.randint(10, 22)) if "deletionTimestamp" not in pod["metadata"]]
    probe = stamp(gen.template(), "probe")
    for pod, priority in zip(pods, gen.rng.sample(range(1, 1000), len(pods)), strict=True):
        pod["spec"] |= {"priority": priority} | LONG_GRACE
    for node in nodes:
        node["status"]["allocatable"]["cpu"] = "4"
    probe["spec"]["priority"] = gen.rng.choice([400, 800, 2000])
    set_cpu(probe, gen.rng.choice(["2500m", "3", "3500m"]))
    return with_selectors(gen, nodes, pods, probe)


def set_cpu(pod: Object, amount: str) -> None:
    pod["spec"]["containers"][0]["resources"]["requests"]["cpu"] = amount


def pod_level_resources(gen: Generator) -> Snapshot:
    snapshot = ordinary(gen)
    for pod in [pod for pod in snapshot.pods if gen.chance(0.4)] + [snapshot.probe] * gen.chance(0.8):
        add_pod_level_resources(gen, pod["spec"])
    return snapshot


def add_pod_level_resources(gen: Generator, spec: Object) -> None:
    """The API server wants the containers to fit in the pod's request, and that in the pod's limit."""
    rng = gen.rng
    containers = [container["resources"] for container in spec["containers"] + spec.get("initContainers", [])]
    spec["resources"] = {}
    for name, unit, scale in (("cpu", "m", 1), ("memory", "Mi", 2)):
        share_that_ask = rng.choice([0, 0.5, 1])
        for resources in containers:
            for amounts in resources.values():
                amounts.pop(name, None)
            if gen.chance(share_that_ask):
                field = rng.choice(["requests", "requests", "limits"])
                resources.setdefault(field, {})[name] = f"{rng.randint(0, 200) * scale}{unit}"
        request = rng.randint(1000, 4000) * scale
        for field, amount in (("requests", request), ("limits", request + rng.randint(0, 2000))):
            if gen.chance(0.55):
                spec["resources"].setdefault(field, {})[name] = f"{amount}{unit}"


def resized(gen: Generator) -> Snapshot:
    """Running containers that hold other amounts than their specs ask for, as during a resize in place."""
    snapshot = ordinary(gen)

    def amounts() -> Object:
        both = {"cpu": f"{gen.rng.randint(0, 2500)}m", "memory": f"{gen.rng.randint(0, 5000)}Mi"}
        return {name: amount for name, amount in both.items() if gen.chance(0.7)}

    def status_of(container: Object) -> Object:
        status = {"name": container["name"], "image": container["image"]}
        status |= {"resources": {"requests": amounts()} if gen.chance(0.9) else {}} if gen.chance(0.8) else {}
        return status | ({"allocatedResources": amounts()} if gen.chance(0.6) else {})

    for pod in snapshot.pods:
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"] and gen.chance(0.6):
            pod["status"]["startTime"] = "2024-05-01T10:00:00Z"
            for field, containers in (("containerStatuses", "containers"), ("initContainerStatuses", "initContainers")):
                pod["status"][field] = [status_of(c) for c in pod["spec"].get(containers, []) if gen.chance(0.9)]
            if reason := gen.rng.choice(["", "Deferred", "Infeasible"]):
                pod["status"]["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]
    return snapshot


def named_scheduler(gen: Generator) -> Snapshot:
    snapshot = ordinary(gen)
    snapshot.probe["spec"]["schedulerName"] = gen.rng.choice(SCHEDULER_NAMES)
    return snapshot


def named_nodes(gen: Generator, chance: float = 0.2) -> Snapshot:
    """Sometimes the probe names its nodes, as a DaemonSet's pod does; two names in one term may conflict."""
    snapshot = ordinary(gen)
    if gen.chance(chance):
        names = gen.some(gen.node_names)
        fields = [{"key": "metadata.name", "operator": "In", "values": [name]} for name in names]
        terms = [{"matchFields": fields}] if gen.chance(0.5) else [{"matchFields": [field]} for field in fields]
        snapshot.probe["spec"]["affinity"] = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
    return snapshot


def budgets(gen: Generator) -> Snapshot:
    snapshot = crowded(gen)
    for i in range(gen.rng.randint(1, 4)):
        model = gen.rng.choice(snapshot.pods)["metadata"]
        key = gen.rng.choice(list(model["labels"]))
        labels = {} if gen.chance(0.1) else {key: model["labels"][key]}
        healthy = sum(
            pod["status"]["phase"] == "Running"
            and pod["metadata"]["namespace"] == model["namespace"]
            and labels.items() <= pod["metadata"]["labels"].items()
            for pod in snapshot.pods
        )
        allowed = min(healthy, gen.rng.choice([0, 0, 1, 1, 2]))
        counts = {"currentHealthy": healthy, "desiredHealthy": healthy - allowed, "expectedPods": healthy}
        snapshot.others.append(
            {
                "apiVersion": "policy/v1",
                "kind": "PodDisruptionBudget",
                "metadata": {"name": f"budget-{i}", "namespace": model["namespace"]},
                "spec": {"minAvailable": healthy - allowed, "selector": {"matchLabels": labels}},
                "status": counts | {"disruptionsAllowed": allowed},
            }
        )
    return snapshot


def equal_priorities(gen: Generator) -> Snapshot:
    """Full nodes of like pods, so that start times decide. No two are equal, so there is one right answer."""
    nodes = [gen.node() for _ in range(gen.rng.randint(2, 6))]
    pods: list[Object] = []
    priorities = gen.rng.choice([[0], [10], [10, 10, 20], [-5, 10, 20]])
    for node in nodes:
        node["status"]["allocatable"] |= {"cpu": "4", "memory": "64Gi"}
        for cpu in gen.rng.choice([["1"] * 4, ["1"] * 4, ["2", "1", "1"]]):
            pod = stamp(gen.template(rules=False), f"old-{len(pods)}", node["metadata"]["name"])
            pod["spec"] |= {"priority": gen.rng.choice(priorities)} | LONG_GRACE
            set_cpu(pod, cpu)
            pods.append(pod)
    for pod, second in zip(pods, gen.rng.sample(range(3600), len(pods)), strict=True):
        pod["status"] = {"phase": "Running", "startTime": f"2024-05-01T10:{second // 60:02}:{second % 60:02}Z"}
    probe = stamp(gen.template(), "probe")
    probe["spec"]["priority"] = gen.rng.choice([20, 100])
    set_cpu(probe, gen.rng.choice("123"))
    return Snapshot([], nodes, pods, probe)


def priority_classes(gen: Generator) -> Snapshot:
    snapshot = equal_priorities(gen)
    values = {"low": -10, "middle": 100, "high": 1000, "polite": 2000}
    default = gen.rng.choice([None, None, *values])
    snapshot.others += [
        {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value}
        | ({"globalDefault": True} if name == default else {})
        | ({"preemptionPolicy": "Never"} if name == "polite" else {})
        for name, value in values.items()
    ]
    for pod in [*snapshot.pods, snapshot.probe]:
        del pod["spec"]["priority"]
        usual = ["high", "system-node-critical"] if pod is snapshot.probe else ["low", "low", "middle", ""]
        if name := gen.rng.choice([*usual, *values, "", "system-cluster-critical"]):
            pod["spec"]["priorityClassName"] = name
    return snapshot


def nominated(gen: Generator) -> Snapshot:
    """A large pod has preempted and waits for its victims; the probe ranks below, beside or above it."""
    snapshot = crowded(gen)
    nominee = stamp(snapshot.probe, "nominee")
    nominee["spec"].pop("topologySpreadConstraints", None)  # spread forgets victims at once, which could bind it
    probe = stamp(gen.template(), "probe")
    priority = nominee["spec"]["priority"] + gen.rng.choice([-1, 0, 0, 1])
    probe["spec"] |= {"priority": priority, "preemptionPolicy": "Never"}
    set_cpu(probe, gen.rng.choice(["50m", "200m", "600m", "1"]))
    return Snapshot(snapshot.others, snapshot.nodes, snapshot.pods, probe, nominee)


def bound_volumes(gen: Generator) -> Snapshot:
    """Every claim is there. zonesim takes an absent one as left out of a dump, where the scheduler refuses the pod."""
    snapshot = ordinary(gen)
    claims = [f"claim-{i}" for i in range(gen.rng.choice([1, 1, 2]))]
    snapshot.probe["spec"]["volumes"] = [{"name": c, "persistentVolumeClaim": {"claimName": c}} for c in claims]
    for claim in claims:
        snapshot.others += volume_and_claim(gen, claim, snapshot.probe["metadata"]["namespace"])
    return snapshot


def volume_and_claim(gen: Generator, claim: str, namespace: str) -> list[Object]:
    name, size, access = f"volume-of-{claim}", {"storage": "1Gi"}, {"accessModes": ["ReadWriteOnce"]}
    volume: Object = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name},
        "spec": access
        | {
            "capacity": size,
            "csi": {"driver": "disk.example.test", "volumeHandle": name},
            "claimRef": {"namespace": namespace, "name": claim},
        },
    }
    if gen.chance(0.6):
        key, values = gen.rng.choice([(ZONE, gen.zones), (ZONE, gen.zones), (HOST, gen.node_names)])
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": gen.some(values)}]}
        volume["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    if gen.chance(0.5):
        key = gen.rng.choice([ZONE, ZONE, "failure-domain.beta.kubernetes.io/zone"])
        volume["metadata"]["labels"] = {key: "__".join(gen.some(gen.zones))}
    metadata = {"name": claim, "namespace": namespace, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    spec = access | {"volumeName": name, "resources": {"requests": size}}
    bound = {"metadata": metadata, "spec": spec, "status": {"phase": "Bound"}}
    return [volume, {"apiVersion": "v1", "kind": "PersistentVolumeClaim"} | bound]
