"""The families of single decisions, and how one is put to the real scheduler."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import profiles
import snapshots
import storage
from control_plane import ControlPlane, Object
from generate import EVERYTHING, Generator
from oracle import Oracle, finished, key_of
from snapshots import Snapshot

CASES_PER_CONFIGURATION = 5  # a new configuration costs a restart of the scheduler


@dataclass
class Family:
    features: set[str]
    snapshot: Callable[[Generator], Snapshot] = snapshots.ordinary
    configuration: Callable[[Generator], Object | None] = lambda _: None
    priority_classes: bool = False


DECISIONS = {
    "nodes": Family({"nodes"}),
    "resources": Family({"resources"}),
    "affinity": Family({"affinity"}),
    "spread": Family({"spread", "nodes"}),
    "mixed": Family(EVERYTHING),
    "packing": Family(EVERYTHING, configuration=lambda _: profiles.PACKING),
    "shaped": Family(EVERYTHING, configuration=lambda _: profiles.SHAPED),
    "preemption": Family({"spread", "affinity"}, snapshots.crowded),
    "pod-level": Family({"resources"}, snapshots.pod_level_resources),
    "resized": Family({"resources"}, snapshots.resized),
    "profiles": Family(EVERYTHING, snapshots.named_scheduler, profiles.several_profiles),
    "added-affinity": Family({"nodes", "spread"}, snapshots.named_nodes, profiles.added_affinity),
    "single-steps": Family(EVERYTHING, lambda gen: snapshots.named_nodes(gen, 0.5), profiles.single_steps_off),
    "budgets": Family(set(), snapshots.budgets),
    "start-times": Family({"spread"}, snapshots.equal_priorities),
    "priority-classes": Family(set(), snapshots.priority_classes, priority_classes=True),
    "nominated": Family({"spread", "affinity"}, snapshots.nominated),
    "volumes": Family({"spread", "nodes"}, snapshots.bound_volumes),
    "claims": Family({"spread"}, storage.unbound_claims, lambda _: storage.NO_WAIT_FOR_VOLUMES),
    "attachments": Family(set(), storage.attachments, lambda _: storage.NO_WAIT_FOR_VOLUMES),
}


def nominate(oracle: Oracle, nominee: Object, pods: list[Object]) -> bool:
    """Lets the nominee preempt, and marks it and its victims as a dump would show them."""
    preemption = oracle.schedule(nominee).get("preemption")
    if preemption is None:
        return False
    nominee["status"] = {"phase": "Pending", "nominatedNodeName": preemption["node"]}
    oracle.await_nomination(nominee)
    for victim in (pod for pod in pods if key_of(pod) in preemption["victims"]):
        victim["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
        victim["status"]["conditions"] = [
            {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        ]
    return True


def decide(oracle: Oracle, snapshot: Snapshot) -> Object | None:
    """None if the snapshot turns out not to be of its kind."""
    objects = snapshot.others + snapshot.nodes + snapshot.pods
    # Finished pods go first: one that ended later would free a host port that a running pod holds too.
    pods = sorted(snapshot.pods, key=lambda pod: not finished(pod))
    try:
        for obj in snapshot.others + snapshot.nodes + pods:
            oracle.add(obj)
        if snapshot.nominee:
            if not nominate(oracle, snapshot.nominee, snapshot.pods):
                return None
            objects.append(snapshot.nominee)
        verdict = oracle.schedule(snapshot.probe)
    finally:
        oracle.clear()
    return {"objects": [*objects, snapshot.probe], "pod": key_of(snapshot.probe), "expected": verdict}


def decisions(plane: ControlPlane, seed: str, name: str, count: int) -> Iterator[Object]:
    family, draws = DECISIONS[name], itertools.count()
    oracle, in_use = None, None
    for i in range(count):
        config = family.configuration(Generator(f"{seed}/{name}/config-{i // CASES_PER_CONFIGURATION}", set()))
        if oracle is None or config != in_use:
            oracle, in_use = Oracle(plane, config), config
        case = None
        while case is None:
            gen = Generator(f"{seed}/{name}/{next(draws)}", family.features)
            case = decide(oracle, family.snapshot(gen))
        case["objects"] = gen.namespaces() + case["objects"] + ([config] if config else [])
        yield {"name": f"{name}-{i}"} | case
