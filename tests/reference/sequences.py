"""Long runs of pod and node changes, one at a time, which catch a stale cache."""

from __future__ import annotations

import json
from collections.abc import Iterator

from control_plane import ControlPlane, Object
from generate import EVERYTHING, NODE_LABELS, ZONE, Generator, stamp
from oracle import Oracle, key_of
from profiles import CONFIG

# family -> (fewest nodes, most nodes, scheduler configuration)
SEQUENCES: dict[str, tuple[int, int, Object | None]] = {
    "small": (5, 30, None),
    "large": (140, 260, CONFIG | {"percentageOfNodesToScore": 100}),
    "sampled": (220, 340, CONFIG | {"parallelism": 1}),
}


def tended(node: Object) -> Object:
    """The node as the node controller, which doesn't run here, would leave it: a cordon brings a taint."""
    cordon = [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]
    taints = node["spec"].get("taints", []) + (cordon if node["spec"].get("unschedulable") else [])
    return node | {"spec": node["spec"] | {"taints": taints}}


def change_a_node(oracle: Oracle, gen: Generator, node: Object, *, keep_zones: bool) -> Object:
    """Changes a label, the taints or the cordon of a node; returns the scenario event."""
    name, labels, spec = node["metadata"]["name"], node["metadata"]["labels"], node["spec"]
    if gen.chance(0.2):
        spec["unschedulable"] = not spec.get("unschedulable", False)
        oracle.patch_node(name, {"spec": tended(node)["spec"]})
        return {"cordon" if spec["unschedulable"] else "uncordon": {"node": name}}
    if gen.chance(0.25):
        taints = spec.get("taints", [])
        spec["taints"] = taints[1:] if taints else [gen.taint("dedicated")]
        oracle.patch_node(name, {"spec": tended(node)["spec"]})
        return {"taint": {"node": name} | ({"remove": [taints[0]["key"]]} if taints else {"add": spec["taints"]})}
    choices = NODE_LABELS | {"rack": ["r1", "r2", "r5"]} | ({} if keep_zones else {ZONE: [*gen.zones, "zone-new"]})
    key = gen.rng.choice(list(choices))
    if key in labels and gen.chance(0.3):
        del labels[key]
        oracle.patch_node(name, {"metadata": {"labels": {key: None}}})
        return {"label": {"node": name, "remove": [key]}}
    labels[key] = gen.rng.choice([value for value in choices[key] if value != labels.get(key)])
    oracle.patch_node(name, {"metadata": {"labels": {key: labels[key]}}})
    return {"label": {"node": name, "set": {key: labels[key]}}}


def sequence(oracle: Oracle, gen: Generator, family: str, steps: int) -> Object:
    fewest, most, config = SEQUENCES[family]
    nodes = [gen.node() for _ in range(gen.rng.randint(fewest, most))]
    templates = [gen.template(rules=i > 0) for i in range(6)]
    manifests = [*gen.namespaces(), gen.service(templates[0]), *nodes]
    for obj in manifests[len(gen.namespaces()) :]:
        oracle.add(tended(obj) if obj["kind"] == "Node" else obj)
    manifests = json.loads(json.dumps(manifests + ([config] if config else [])))
    events: list[Object] = []
    expected: dict[str, list[str]] = {}
    live: list[tuple[Object, str]] = []

    def emit(event: Object) -> None:
        events.append(json.loads(json.dumps({"at": f"{len(events) + 1}s"} | event)))

    def delete(pod: Object) -> None:
        oracle.remove(pod)
        emit({"delete": {"pod": key_of(pod)}})

    for step in range(steps):
        roll = gen.rng.random()
        if roll < 0.12 and live:
            delete(live.pop(gen.rng.randrange(len(live)))[0])
        elif roll < 0.24:
            emit(change_a_node(oracle, gen, gen.rng.choice(nodes), keep_zones=family == "sampled"))
        elif roll < 0.26 and family != "sampled":
            nodes.append(gen.node())
            # When a node with images joins or leaves, the real scheduler's image counts go stale by chance.
            nodes[-1]["status"].pop("images", None)
            oracle.add(tended(nodes[-1]))
            emit({"apply": [nodes[-1]]})
        elif roll < 0.28 and family != "sampled" and len(bare := [n for n in nodes if "images" not in n["status"]]) > 3:
            nodes.remove(node := gen.rng.choice(bare))
            for resident in [entry for entry in live if entry[1] == node["metadata"]["name"]]:
                live.remove(resident)
                oracle.remove(resident[0])
            oracle.remove(node)
            emit({"delete": {"node": node["metadata"]["name"]}})
        else:
            template = gen.rng.choice(templates)
            pod = stamp(template, f"pod-{step}")
            verdict = oracle.schedule(pod)
            emit({"apply": [pod]})
            expected[key_of(pod)] = verdict.get("best", [])
            if len(verdict.get("best", [])) == 1:
                live.append((pod, verdict["best"][0]))
                continue
            delete(pod)
            if verdict["feasible"]:  # a tie: a pinned twin keeps both clusters in the same state
                twin = stamp(template, f"pinned-{step}", verdict["best"][0])
                oracle.add(twin)
                emit({"apply": [twin]})
                live.append((twin, verdict["best"][0]))
    oracle.clear()
    return {"scenario": {"manifests": manifests, "events": events}, "expected": expected}


def sequences(plane: ControlPlane, seed: str, family: str, count: int, steps: int) -> Iterator[Object]:
    for i in range(count):
        oracle = Oracle(plane, SEQUENCES[family][2])  # a restart rewinds the sampling window
        yield {"name": f"{family}-{i}"} | sequence(oracle, Generator(f"{seed}/{family}/{i}", EVERYTHING), family, steps)
