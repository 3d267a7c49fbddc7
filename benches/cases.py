"""Hard cases for `cliffs.py`. Each is given a number of nodes, and returns an input of that size."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterator

from control_plane import Object
from generate import HOST, ZONE
from manifests import at, budget, one_a_node, spread, template, workload
from timing import SCENARIO
from workloads import cluster, node, pod_spec

PODS_A_NODE = 30
KUBELET = {"startupTime": {"uniform": {"min": "2s", "max": "20s"}}, "shutdownTime": "5s"}
UNEVEN_SHUTDOWNS = KUBELET | {"shutdownTime": {"uniform": {"min": "1s", "max": "20s"}}}
JOBS = [{"lifetime": {"exponential": {"mean": "1m"}}}]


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


def group(nodes: int, name: str = "general", cpu: int = 16, **rest: object) -> Object:
    size = {"cpu": cpu, "memory": f"{4 * cpu}Gi"}
    return {"name": name, "zones": list("abc"), "nodesPerZone": max(nodes // 3, 1), "allocatable": size} | rest


def half_drained(nodes: int, manifests: list[Object]) -> str:
    groups = [group(nodes // 2, "old", labels={"pool": "old"}), group(nodes // 2, "new")]
    return scenario(manifests, [at(600, drain={"selector": {"pool": "old"}})], nodeGroups=groups)


def one_budget(nodes: int) -> str:
    """Half of the nodes are drained, and one budget lets their pods go one at a time."""
    return half_drained(nodes, [workload("Deployment", "web", replicas=8 * nodes), budget("web", maxUnavailable=1)])


def stateful_set(name: str, replicas: int, pod: Object | None = None, **spec: object) -> Object:
    return workload("StatefulSet", name, pod, replicas=replicas, podManagementPolicy="Parallel", **spec)


def named_pods(nodes: int) -> str:
    """The same for a StatefulSet, one of whose pods a Service selects by name."""
    selector = {"statefulset.kubernetes.io/pod-name": "db-0"}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "first"}, "spec": {"selector": selector}}
    return half_drained(nodes, [stateful_set("db", 2 * nodes, spread("db")), budget("db", maxUnavailable=1), service])


def priority_class(value: int) -> Object:
    kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
    return kind | {"metadata": {"name": f"level-{value}"}, "value": value}


def storm(nodes: int) -> str:
    """Streams of five priorities and sizes keep arriving at a full cluster, whose pods have budgets."""
    names, levels = [f"low-{i}" for i in range(nodes // 10)], range(1, 6)
    low = [workload("Deployment", name, {"cpu": "1"}, replicas=160) for name in names]
    timing = {"start": "1m", "rate": f"{nodes // 20}/m", "lifetime": {"exponential": {"mean": "2m"}}}
    pods = [template(f"urgent-{i}", cpu=str(i + 1), priorityClassName=f"level-{i}") for i in levels]
    streams = [{"name": f"urgent-{i}", "template": pod} | timing for i, pod in enumerate(pods)]
    manifests = [*map(priority_class, levels), *low, *(budget(name, maxUnavailable="5%") for name in names)]
    return scenario(manifests, [], nodeGroups=[group(nodes)], arrivals=streams, until="15m")


def preempting(nodes: int, urgent: list[Object], **rest: object) -> str:
    low = [workload("Deployment", f"low-{i}", {"cpu": "1"}, replicas=160) for i in range(nodes // 10)]
    return scenario([priority_class(1), *low], [at(60, apply=urgent)], nodeGroups=[group(nodes)], **rest)


def sized_preemptors(nodes: int) -> str:
    """On a full cluster, two urgent pods a node arrive, which all differ in size."""
    urgent = [bare_pod(f"pod-{i}", pod_spec(1500, 64 + i) | {"priorityClassName": "level-1"}) for i in range(2 * nodes)]
    return preempting(nodes, urgent)


def spread_preemptors(nodes: int) -> str:
    """The same for a Deployment with a spread constraint, whose victims each take a time of their own to stop."""
    pod = {"cpu": "1", "priorityClassName": "level-1"} | spread("urgent")
    return preempting(nodes, [workload("Deployment", "urgent", pod, replicas=2 * nodes)], kubelet=UNEVEN_SHUTDOWNS)


def counted_victims(nodes: int) -> str:
    """The same for a Deployment whose victims count in its own spread constraint."""
    every_app = {"matchExpressions": [{"key": "app", "operator": "Exists"}]}
    pod = {"cpu": "1", "priorityClassName": "level-1"} | spread("urgent", labelSelector=every_app)
    return preempting(nodes, [workload("Deployment", "urgent", pod, replicas=2 * nodes)])


def zones(nodes: int) -> str:
    """A zone for every eight nodes. One Deployment has to be spread over them, and one is by default."""
    pods = {"strict": spread("strict"), "plain": {}}
    apps = [workload("Deployment", name, pod, replicas=15 * nodes) for name, pod in pods.items()]
    wide = group(nodes, zones=[f"z{i}" for i in range(nodes // 8)], nodesPerZone=8)
    return scenario(apps, [], nodeGroups=[wide])


def scale_to_zero(nodes: int) -> str:
    """A Parallel StatefulSet loses all its pods, and each takes a time of its own to stop."""
    events = [at(600, scale={"workload": "statefulset/db", "replicas": 0})]
    return scenario([stateful_set("db", 10 * nodes)], events, nodeGroups=[group(nodes)], kubelet=UNEVEN_SHUTDOWNS)


def job_spec(name: str) -> Object:
    return {"completions": 4, "parallelism": 2, "template": template(name, restartPolicy="Never")}


def batch(kind: str, name: str, spec: Object) -> Object:
    return {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def quota(name: str, hard: Object, namespace: str = "default") -> Object:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}}


def applied_jobs(nodes: int, *manifests: Object) -> str:
    events = [at(i, apply=[batch("Job", f"job-{i}", job_spec(f"job-{i}"))]) for i in range(3 * nodes)]
    return scenario(list(manifests), events, nodeGroups=[group(nodes)], jobs=JOBS)


def jobs(nodes: int) -> str:
    """Three Jobs a node, each applied by an event of its own."""
    return applied_jobs(nodes)


def queued_jobs(nodes: int) -> str:
    """The same under a quota, for which most of them have to wait."""
    return applied_jobs(nodes, quota("pods", {"pods": "100"}))


def cron_jobs(nodes: int) -> str:
    """A CronJob a node, each of which fires every ten minutes."""
    specs = [
        {"schedule": f"{i % 10}-59/10 * * * *", "jobTemplate": {"spec": job_spec(f"cron-{i}")}} for i in range(nodes)
    ]
    manifests = [batch("CronJob", f"cron-{i}", spec) for i, spec in enumerate(specs)]
    return scenario(manifests, [], nodeGroups=[group(nodes)], jobs=JOBS, until="1h")


def replica_traces(nodes: int) -> str:
    """A trace of a hundred rows for every eight nodes."""
    rng, names = random.Random(0), [f"app-{i}" for i in range(nodes // 8)]
    rows = [[{"time": f"{60 * i}s", "replicas": rng.randint(20, 30)} for i in range(100)] for _ in names]
    traces = [{"workload": f"deployment/{name}", "rows": own} for name, own in zip(names, rows, strict=True)]
    apps = [workload("Deployment", name, spread(name), replicas=20) for name in names]
    return scenario(apps, [], nodeGroups=[group(nodes)], replicaTraces=traces)


def traced(rows: list[Object], nodes: Object, **rest: object) -> str:
    stream = {"name": "traced", "template": template("traced"), "trace": {"rows": rows}}
    return scenario([], [], nodeGroups=[nodes], arrivals=[stream], **rest)


def pod_trace(nodes: int) -> str:
    """Traced pods that all differ in size come faster than the cluster can run them."""
    rng, count = random.Random(0), 36 * nodes
    sizes = [{"cpu": f"{rng.randint(100, 8000)}m", "memory": f"{rng.randint(100, 32000)}Mi"} for _ in range(count)]
    times = [{"arrival": f"{3_600_000 * i // count}ms", "duration": f"{rng.randint(60, 1800)}s"} for i in range(count)]
    return traced([size | time for size, time in zip(sizes, times, strict=True)], group(nodes))


def gpu_shares(nodes: int) -> str:
    """The same for shares of GPUs."""
    rng, count, gpu = random.Random(0), 20 * nodes, "example.com/gpu"
    sizes = [{"cpu": f"{rng.randint(100, 2000)}m", "resources": {gpu: rng.randint(1, 100) * 10}} for _ in range(count)]
    times = [{"arrival": f"{3_600_000 * i // count}ms", "duration": f"{rng.randint(60, 3600)}s"} for i in range(count)]
    rows = [size | time for size, time in zip(sizes, times, strict=True)]
    machines = group(nodes, allocatable={"cpu": 32, "memory": "128Gi", gpu: 4000})
    return traced(rows, machines, devices=[{"resource": gpu, "size": 1000}])


def quotas(nodes: int) -> str:
    """A namespace for every two nodes, whose quota holds its rollout back until an event raises it."""
    manifests, events = [], []
    for i in range(nodes // 2):
        app = workload("Deployment", "web", replicas=20)
        app["metadata"]["namespace"] = team = f"team-{i}"
        manifests += [quota("pods", {"pods": "20"}, team), app]
        events += [at(60, restart={"workload": f"{team}/deployment/web"})]
        events += [at(120 + i, apply=[quota("pods", {"pods": "22"}, team)])]
    return scenario(manifests, events, nodeGroups=[group(nodes)])


def volumes(nodes: int) -> str:
    """StatefulSets with a zonal volume for each pod, under a quota on storage, are drained and then deleted."""
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disk"}}
    disk = kind | {"provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer"}
    claim = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "disk",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    spec = {
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete", "whenScaled": "Delete"},
    }
    names = [f"db-{i}" for i in range(nodes // 2)]
    sets = [stateful_set(name, 10, spread(name), **spec) for name in names]
    events = [at(600, drain={"selector": {"pool": "old"}})]
    events += [at(1200 + i, delete={"workload": f"statefulset/{name}"}) for i, name in enumerate(names)]
    groups = [group(nodes // 2, "old", labels={"pool": "old"}), group(nodes // 2, "new")]
    return scenario([disk, quota("storage", {"requests.storage": "1Pi"}), *sets], events, nodeGroups=groups)


def immediate_volumes(nodes: int) -> str:
    """The same with volumes that are made before their pods are placed."""
    return volumes(nodes).replace("WaitForFirstConsumer", "Immediate")


def local_volumes(nodes: int) -> str:
    """Every node has a local volume, and a StatefulSet takes them all."""
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "local"}}
    local = kind | {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    shared = {"accessModes": ["ReadWriteOnce"], "storageClassName": "local"}
    manifests = [local, *map(node, range(nodes))]
    for i in range(nodes):
        host = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [f"node-{i:06}"]}]}
        place = {"local": {"path": "/mnt/disk"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [host]}}}
        volume = shared | place | {"capacity": {"storage": "10Gi"}}
        manifests += [{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": f"pv-{i}"}, "spec": volume}]
    claim = {"metadata": {"name": "data"}, "spec": shared | {"resources": {"requests": {"storage": "1Gi"}}}}
    return scenario([*manifests, stateful_set("db", nodes, volumeClaimTemplates=[claim])], [])


def upgrade(nodes: int) -> str:
    """Every node is replaced, a tenth at a time, with a DaemonSet and a budget on every Deployment."""
    names = [f"app-{i}" for i in range(nodes // 2)]
    apps = [workload("Deployment", name, spread(name), replicas=20) for name in names]
    manifests = [workload("DaemonSet", "agent"), *apps, *(budget(name, maxUnavailable=1) for name in names)]
    events = [at(600, upgrade={"nodeGroup": "general", "maxSurge": "10%"})]
    return scenario(manifests, events, nodeGroups=[group(nodes)])


def resource_policies(nodes: int) -> str:
    """Each Deployment has a ResourcePolicy that sends some pods to elastic capacity, and is then scaled down."""
    kind = {"apiVersion": "scheduling.alibabacloud.com/v1alpha1", "kind": "ResourcePolicy"}
    units, manifests, events = [{"resource": "ecs", "max": 20}, {"resource": "eci"}], [], []
    for i, name in enumerate(f"app-{i}" for i in range(nodes // 2)):
        policy = kind | {"metadata": {"name": name}, "spec": {"selector": {"app": name}, "units": units}}
        manifests += [policy, workload("Deployment", name, replicas=30)]
        events += [at(600 + i, scale={"workload": f"deployment/{name}", "replicas": 10})]
    return scenario(manifests, events, nodeGroups=[group(nodes)], elastic={"zones": list("abc")})


def live_cluster(nodes: int) -> Object:
    items = [node(i) for i in range(nodes)]
    for i in range(nodes // 10):
        app = workload("Deployment", f"app-{i}", spread(f"app-{i}"), replicas=90)
        items += [app, *(dumped_pod(app, j, items[(i * 90 + j) % nodes]) for j in range(90))]
    return {"apiVersion": "v1", "items": items, "kind": "List"}


def dump(nodes: int) -> str:
    """`kubectl get -o yaml` of a live cluster: about 200 MB at full size."""
    return "\n".join(yaml_lines(live_cluster(nodes))) + "\n"


def json_dump(nodes: int) -> str:
    """The same with `-o json`."""
    return json.dumps(live_cluster(nodes), indent=4)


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
    case.__name__: case
    for case in (
        rollout, labels, outage, drain, one_budget, named_pods, upgrade, preemption, storm, sized_preemptors,
        spread_preemptors, counted_victims, autoscaling, selectors, zones, backlog, pod_trace, gpu_shares,
        replica_traces, scale_to_zero, jobs, queued_jobs, cron_jobs, quotas, volumes, immediate_volumes,
        local_volumes, resource_policies, dump, json_dump,
    )
}  # fmt: skip
