"""Snapshots with storage classes, claims that are yet to be bound, attach limits and volumes that pods cannot share."""

from __future__ import annotations

from control_plane import Object
from generate import HOST, ZONE, Generator, stamp
from snapshots import LONG_GRACE, Snapshot

DRIVERS = ["disk.example.test", "fast.example.test"]
WAITS = "WaitForFirstConsumer"
# No controller binds volumes here, so the scheduler must not wait for one before it binds the pod.
NO_WAIT_FOR_VOLUMES: Object = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "profiles": [{"plugins": {"preBind": {"disabled": [{"name": "VolumeBinding"}]}}}],
}


def storage_class(name: str, provisioner: str, mode: str = WAITS) -> Object:
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    return kind | {"provisioner": provisioner, "volumeBindingMode": mode}


def claim(name: str, gibibytes: int = 1, mode: str = "ReadWriteOnce", **spec: object) -> Object:
    wanted = {"accessModes": [mode], "resources": {"requests": {"storage": f"{gibibytes}Gi"}}}
    kind = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}}
    return kind | {"spec": wanted | spec, "status": {"phase": "Pending"}}


def volume(name: str, gibibytes: int, modes: list[str], driver: str = DRIVERS[0], **spec: object) -> Object:
    csi = {"driver": driver, "volumeHandle": name}
    offered = {"capacity": {"storage": f"{gibibytes}Gi"}, "accessModes": modes, "csi": csi}
    kind = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}}
    return kind | {"spec": offered | spec, "status": {"phase": "Available"}}


def bound_pair(name: str, mode: str, driver: str, **spec: object) -> list[Object]:
    its_volume = volume(f"of-{name}", 1, [mode], driver, claimRef={"namespace": "default", "name": name}, **spec)
    its_claim = claim(name, 1, mode, volumeName=f"of-{name}", storageClassName="")
    its_claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return [obj | {"status": {"phase": "Bound"}} for obj in (its_volume, its_claim)]


def reach(gen: Generator) -> Object:
    key, values = gen.rng.choice([(HOST, gen.node_names), (HOST, gen.node_names), (ZONE, gen.zones)])
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": gen.some(values)}]}
    return {"required": {"nodeSelectorTerms": [term]}}


def mounting(gen: Generator, claims: list[str], *, rules: bool = False) -> Object:
    pod = gen.template(rules=rules)
    pod["metadata"]["namespace"] = "default"
    pod["spec"]["volumes"] = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
    return pod


def free_volume(gen: Generator, name: str) -> Object:
    modes = gen.rng.choice([["ReadWriteOnce"]] * 3 + [["ReadWriteOnce", "ReadWriteMany"], ["ReadOnlyMany"]])
    found = volume(name, gen.rng.randint(1, 6), modes, storageClassName=gen.rng.choice(["local", "local", "zonal"]))
    found["metadata"]["labels"] = {"speed": gen.rng.choice(["high", "low"])}
    if gen.chance(0.9):
        found["spec"]["nodeAffinity"] = reach(gen)
    if gen.chance(0.08):
        found["spec"]["volumeMode"] = "Block"
    if gen.chance(0.08):
        found["status"]["phase"] = "Released"
    return found


def unbound_claims(gen: Generator) -> Snapshot:
    rng, nodes = gen.rng, [gen.node() for _ in range(gen.rng.randint(3, 7))]
    zonal = storage_class("zonal", DRIVERS[0])
    if gen.chance(0.7):
        zonal["allowedTopologies"] = [{"matchLabelExpressions": [{"key": ZONE, "values": gen.some(gen.zones)}]}]
    zonal["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": str(gen.chance(0.8)).lower()}
    others = [zonal, storage_class("local", "kubernetes.io/no-provisioner")]
    others += [storage_class("at-once", DRIVERS[0], "Immediate")]
    others += [free_volume(gen, f"free-{i}") for i in range(rng.randint(2, 12))]
    names = [f"claim-{i}" for i in range(rng.choice([1, 1, 2, 2, 3]))]
    for name in names:
        mode = rng.choice(["ReadWriteOnce"] * 7 + ["ReadWriteMany"])
        wanted = claim(name, rng.randint(1, 4), mode)
        if its_class := rng.choice(["local"] * 8 + ["zonal"] * 6 + [None] * 3 + ["at-once"]):
            wanted["spec"]["storageClassName"] = its_class
        if gen.chance(0.12):
            wanted["spec"]["selector"] = {"matchLabels": {"speed": "high"}}
        if gen.chance(0.08):
            wanted["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": rng.choice(gen.node_names)}
        bound = bound_pair(name, "ReadWriteOnce", DRIVERS[0], nodeAffinity=reach(gen))
        others += rng.choice([[wanted]] * 20 + [bound] * 4 + [[]])
    return Snapshot(others, nodes, [], stamp(mounting(gen, names, rules=True), "probe"))


def named_disk(gen: Generator) -> Object:
    name, read_only = gen.rng.choice("xy"), gen.chance(0.5)
    iscsi = {"targetPortal": "127.0.0.1", "iqn": f"iqn.2024-01.test.example:{name}", "lun": 0, "readOnly": read_only}
    sources = [{"gcePersistentDisk": {"pdName": name, "readOnly": read_only}}, {"iscsi": iscsi}]
    return {"name": "named"} | gen.rng.choice(sources)


def attachments(gen: Generator) -> Snapshot:
    rng, nodes = gen.rng, [gen.node() for _ in range(gen.rng.randint(2, 5))]
    others = [storage_class("zonal", DRIVERS[0])]
    for name in gen.node_names:
        limits = [{"name": d, "nodeID": name, "allocatable": {"count": rng.randint(1, 3)}} for d in DRIVERS]
        kind = {"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": name}}
        others += [kind | {"spec": {"drivers": limits if gen.chance(0.8) else limits[:1]}}] if gen.chance(0.95) else []
    names, exclusive = [f"claim-{i}" for i in range(8)], set()
    for name in names:
        if gen.chance(0.2):
            others.append(claim(name, storageClassName="zonal"))
        else:
            exclusive |= {name} if gen.chance(0.15) else set()
            mode = "ReadWriteOncePod" if name in exclusive else "ReadWriteMany"
            others += bound_pair(name, mode, rng.choice([*DRIVERS, DRIVERS[0]]))
    pods: list[Object] = []
    taken: set[str] = set()
    for i in range(rng.randint(2, 9)):
        own = [name for name in gen.some(names) if name not in taken & exclusive]
        taken |= set(own)
        pod = stamp(mounting(gen, own), f"resident-{i}", rng.choice(gen.node_names))
        pod["spec"] |= {"priority": i} | LONG_GRACE
        pods.append(pod)
    probe = stamp(mounting(gen, gen.some(names, 3)), "probe")
    probe["spec"]["priority"] = rng.choice([0, 100])
    for pod in (pod for pod in [*pods, probe] if gen.chance(0.3)):
        pod["spec"]["volumes"].append(named_disk(gen))
    return Snapshot(others, nodes, pods, probe)
