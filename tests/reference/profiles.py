"""Scheduler configurations: two fixed ones, and random ones."""

from __future__ import annotations

from control_plane import Object
from generate import GPU, PREFERRED, REQUIRED, ZONE, Generator

CONFIG = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}


def profile(fit: Object, **rest: Object) -> Object:
    plugin_config = [{"name": "NodeResourcesFit", "args": {"scoringStrategy": fit}}]
    plugin_config += [{"name": name, "args": args} for name, args in rest.pop("args", {}).items()]
    return CONFIG | {"profiles": [{"schedulerName": "default-scheduler", "pluginConfig": plugin_config, **rest}]}


WEIGHTED = [{"name": "cpu", "weight": 3}, {"name": "memory", "weight": 1}, {"name": GPU, "weight": 2}]
SHAPE = [{"utilization": 0, "score": 2}, {"utilization": 60, "score": 10}, {"utilization": 100, "score": 4}]
PACKING = profile(
    {"type": "MostAllocated", "resources": WEIGHTED},
    plugins={
        "score": {
            "enabled": [{"name": "PodTopologySpread", "weight": 7}],
            "disabled": [{"name": "NodeResourcesBalancedAllocation"}],
        }
    },
)
SHAPED = profile(
    {"type": "RequestedToCapacityRatio", "resources": WEIGHTED, "requestedToCapacityRatio": {"shape": SHAPE}},
    args={
        "InterPodAffinity": {"hardPodAffinityWeight": 20},
        "PodTopologySpread": {
            "defaultingType": "List",
            "defaultConstraints": [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}],
        },
    },
)
FILTERS = ["NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit"]
FILTERS += ["PodTopologySpread", "InterPodAffinity"]
SCORERS = ["TaintToleration", "NodeAffinity", "NodeResourcesFit", "NodeResourcesBalancedAllocation"]
SCORERS += ["ImageLocality", "PodTopologySpread", "InterPodAffinity"]
SCHEDULER_NAMES = ["default-scheduler", "second", "third"]


def several_profiles(gen: Generator) -> Object:
    profiles = [
        {"schedulerName": name, "plugins": plugin_switches(gen), "pluginConfig": plugin_arguments(gen)}
        for name in SCHEDULER_NAMES
    ]
    return CONFIG | {"profiles": profiles}


def plugin_switches(gen: Generator) -> Object:
    def named(names: list[str]) -> list[Object]:
        return [{"name": name} for name in names]

    def weighted(names: list[str]) -> list[Object]:
        return [{"name": name} | ({"weight": gen.rng.randint(1, 9)} if gen.chance(0.8) else {}) for name in names]

    off = gen.some(sorted({*FILTERS, *SCORERS})) if gen.chance(0.5) else []
    scorers = [name for name in SCORERS if name not in off]
    plugins = {"multiPoint": {"disabled": named(off), "enabled": weighted(gen.some(scorers, 3))}}
    if gen.chance(0.5):
        plugins["filter"] = {"disabled": named(gen.some(FILTERS))}
    if gen.chance(0.2):
        plugins["score"] = {"disabled": named(["*"]), "enabled": weighted(gen.some(scorers, 4))}
    elif gen.chance(0.6):
        first, *others = gen.some(scorers, 4)
        plugins["score"] = {"disabled": named([first]), "enabled": weighted(others)}
    return plugins


def single_steps_off(gen: Generator) -> Object:
    """Of the plugins that can run without their first step, that step or the second one is switched off."""
    scorers = ["NodeAffinity", "NodeResourcesFit", "NodeResourcesBalancedAllocation"]
    steps = {"preFilter": ["NodeAffinity"], "filter": FILTERS, "preScore": scorers, "score": SCORERS}
    off = {step: [{"name": name} for name in names if gen.chance(0.5)] for step, names in steps.items()}
    plugins = {step: {"disabled": names} for step, names in off.items()}
    return CONFIG | {"profiles": [{"schedulerName": "default-scheduler", "plugins": plugins}]}


def plugin_arguments(gen: Generator) -> list[Object]:
    rng, resources = gen.rng, ["cpu", "memory", "ephemeral-storage", GPU]
    ignored: list[Object] = [{}, {"ignoredResources": [GPU]}, {"ignoredResourceGroups": [GPU.split("/")[0]]}]
    strategy = {
        "type": rng.choice(["LeastAllocated", "MostAllocated"]),
        "resources": [{"name": name, "weight": rng.randint(1, 5)} for name in gen.some(resources, 4)],
    }
    balanced = [{"name": name, "weight": 1} for name in rng.sample(resources, rng.randint(2, 4))]
    affinity = {"ignorePreferredTermsOfExistingPods": gen.chance(0.7), "hardPodAffinityWeight": rng.choice([0, 1, 30])}
    arguments = {
        "NodeResourcesFit": rng.choice(ignored) | {"scoringStrategy": strategy},
        "NodeResourcesBalancedAllocation": {"resources": balanced},
        "InterPodAffinity": affinity,
    }
    return [{"name": name, "args": args} for name, args in arguments.items() if gen.chance(0.75)]


def added_affinity(gen: Generator) -> Object:
    def term() -> Object:
        return {"matchExpressions": gen.node_expressions()}

    required = {REQUIRED: {"nodeSelectorTerms": [term() for _ in range(gen.rng.randint(1, 3))]}}
    preferred = {PREFERRED: [{"weight": gen.rng.randint(1, 100), "preference": term()} for _ in range(2)]}
    affinity = gen.rng.choice([required, preferred, required | preferred, required | preferred])
    plugin_config = [{"name": "NodeAffinity", "args": {"addedAffinity": affinity}}]
    return CONFIG | {"profiles": [{"schedulerName": "default-scheduler", "pluginConfig": plugin_config}]}
