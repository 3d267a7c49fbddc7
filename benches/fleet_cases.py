"""Hard cases in which nodes come and go, or pods are moved. Each takes a count of nodes, and gives a scenario."""

from __future__ import annotations

from collections.abc import Callable

from cases import scenario
from control_plane import Object
from generate import HOST, ZONE
from manifests import at, budget, one_a_node, spread, template, workload

ZONES = ["a", "b", "c"]
SIZES = ["250m", "400m", "600m", "900m"]
ARRIVAL = {"uniform": {"min": "45s", "max": "2m"}}


def hours(count: int, manifests: list[Object], events: list[Object] | None = None, **rest: object) -> str:
    return scenario(manifests, events or [], until=f"{count}h", **rest)


def group(name: str, per_zone: int, most_per_zone: int | None = None, **rest: object) -> Object:
    limits = {"autoscaling": {"maxPerZone": most_per_zone, "provisionTime": ARRIVAL}} if most_per_zone else {}
    size = {"cpu": 8, "memory": "32Gi"}
    return {"name": name, "zones": ZONES, "nodesPerZone": per_zone, "allocatable": size} | limits | rest


def cloud(families: int = 1, **rest: object) -> Object:
    types = [
        {"name": f"m{family}.{cpu}", "cpu": cpu, "memory": f"{4 * cpu}Gi", "price": cpu * (0.04 + family / 10_000)}
        for family in range(families)
        for cpu in (2, 4, 8)
    ]
    return {"zones": ZONES, "instanceTypes": types, "reserved": "none", "provisionTime": ARRIVAL} | rest


def node_pool(name: str, **labels: str) -> Object:
    node_class = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    nodes = {"metadata": {"labels": labels}, "spec": {"nodeClassRef": node_class, "requirements": []}}
    spec = {"template": nodes, "disruption": {"consolidateAfter": "2m"}}
    return {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec}


def app(index: int, replicas: int, **pod: object) -> Object:
    """Spread by zone."""
    name = f"app-{index}"
    return workload("Deployment", name, {"cpu": SIZES[index % len(SIZES)]} | spread(name) | pod, replicas=replicas)


def small_apps(nodes: int) -> list[Object]:
    apps = [app(i, 7, **one_a_node(f"app-{i}")) for i in range(2 * nodes)]
    return apps + [budget(f"app-{i}", maxUnavailable=1) for i in range(len(apps))]


def team_apps(nodes: int, teams: int) -> list[Object]:
    return [app(i, 60, nodeSelector={"team": f"t{i % teams}"}) for i in range(nodes // 4)]


def pinned_pods(nodes: int) -> list[Object]:
    return [workload("Deployment", "agent", {"cpu": "1200m"} | one_a_node("agent"), replicas=nodes)]


def trickle() -> list[Object]:
    return [{"name": "task", "rate": "10/m", "lifetime": "2m", "template": template("task")}]


def shrinking(apps: list[Object], replicas: int) -> list[Object]:
    return [at(1200, scale={"workload": f"deployment/{own['metadata']['name']}", "replicas": replicas}) for own in apps]


def hpa(name: str) -> Object:
    metric = {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}},
    }
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    spec = {"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 30, "metrics": [metric]}
    return {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name}, "spec": spec}


def apps_with_hpas(count: int) -> list[Object]:
    return [own for i in range(count) for own in (app(i, 5), hpa(f"app-{i}"))]


def rush_hour() -> list[Object]:
    steps = [{"at": "30m", "value": 3, "over": "30m"}, {"at": "2h", "value": 1, "over": "30m"}]
    return [{"workload": "*/*/*", "factor": steps}]


def team_groups(nodes: int) -> str:
    """Sixty autoscaled groups grow from nothing, each for the pods that select it."""
    teams = max(1, nodes * 60 // 5_000)
    groups = [group(f"t{i}", 0, nodes, labels={"team": f"t{i}"}) for i in range(teams)]
    return hours(1, team_apps(nodes, teams), nodeGroups=groups)


def open_groups(nodes: int) -> str:
    """Sixty autoscaled groups that any pod may use fill up, one after another."""
    groups = [group(f"g{i}", 0, 30) for i in range(max(1, nodes * 60 // 5_000))]
    return hours(1, [app(i, 60) for i in range(nodes // 4)], nodeGroups=groups)


def small_apps_on_a_group(nodes: int) -> str:
    """Two small Deployments a node, one pod to a host, wait for an autoscaled group."""
    return hours(1, small_apps(nodes), nodeGroups=[group("general", 1, nodes)])


def idle_group(nodes: int) -> str:
    """Every node of an autoscaled group is underused, and none can go."""
    return hours(1, pinned_pods(nodes // 3 * 3), nodeGroups=[group("general", nodes // 3, nodes)], arrivals=trickle())


def node_pools(nodes: int) -> str:
    """Sixty NodePools grow from nothing, each for the pods that select it, and then half of the pods go."""
    teams = max(1, nodes * 60 // 5_000)
    apps, pools = team_apps(nodes, teams), [node_pool(f"t{i}", team=f"t{i}") for i in range(teams)]
    return hours(1, pools + apps, cloud=cloud(), events=shrinking(apps, 30))


def small_apps_on_karpenter(nodes: int) -> str:
    """Two small Deployments a node, one pod to a host, wait for Karpenter."""
    return hours(1, [node_pool("general"), *small_apps(nodes)], cloud=cloud())


def idle_karpenter(nodes: int) -> str:
    """Every node of Karpenter's is underused, and none can be consolidated."""
    return hours(1, [node_pool("general"), *pinned_pods(nodes)], cloud=cloud(), arrivals=trickle())


def instance_types(nodes: int) -> str:
    """Karpenter chooses among 600 instance types, and then half of the pods go."""
    apps = [app(i, 60) for i in range(nodes // 4)]
    return hours(1, [node_pool("general"), *apps], cloud=cloud(families=200), events=shrinking(apps, 30))


def hpas(nodes: int) -> str:
    """As many HPAs as nodes follow a load that triples, on a group of a fixed size."""
    return hours(4, apps_with_hpas(nodes), nodeGroups=[group("general", nodes // 2)], demand=rush_hour())


def hpas_on_karpenter(nodes: int) -> str:
    """The same load, with Karpenter."""
    return hours(4, [node_pool("general"), *apps_with_hpas(nodes)], cloud=cloud(), demand=rush_hour())


def descheduler(nodes: int) -> str:
    """Pods crowd onto three huge nodes until others come, and the descheduler then spreads them."""
    by_spread, duplicates = "RemovePodsViolatingTopologySpreadConstraint", "RemoveDuplicates"
    plugins = {"balance": {"enabled": [by_spread, duplicates]}}
    config = [{"name": by_spread, "args": {"constraints": ["ScheduleAnyway"]}}, {"name": duplicates}]
    profile = {"name": "default", "plugins": plugins, "pluginConfig": config}
    policy = {"apiVersion": "descheduler/v1alpha2", "kind": "DeschedulerPolicy", "profiles": [profile]}
    apps = [app(i, 9, **spread(f"app-{i}", [HOST, ZONE][i % 2], "ScheduleAnyway")) for i in range(nodes)]
    huge = group("huge", 3, zones=["a"], allocatable={"cpu": 8 * nodes, "memory": "1Ti", "pods": 9 * nodes})
    events = [at(60, scale={"nodeGroup": "general", "nodesPerZone": nodes // 3})]
    return hours(1, [policy, *apps], events, nodeGroups=[huge, group("general", 0)])


def spot_group(nodes: int) -> str:
    """An autoscaled group loses a fifth of its spot nodes each hour."""
    groups = [group("general", nodes // 3, nodes, capacityType="spot")]
    apps = [app(i, 48) for i in range(nodes // 4)]
    return hours(2, apps, nodeGroups=groups, cloud=cloud(spotInterruptionRate=0.2, drainOnNotice=True))


def spot_karpenter(nodes: int) -> str:
    """The same, with Karpenter."""
    market = cloud(families=10, spotInterruptionRate=0.2)
    market["instanceTypes"] = [own | {"spotPrice": own["price"] / 3} for own in market["instanceTypes"]]
    return hours(2, [node_pool("general"), *(app(i, 60) for i in range(nodes // 4))], cloud=market)


def surge_upgrade(nodes: int) -> str:
    """Every node is replaced at once, with a DaemonSet and a budget on every Deployment."""
    apps = [app(i, 20) for i in range(nodes // 2)]
    budgets = [budget(f"app-{i}", maxUnavailable=1) for i in range(len(apps))]
    events = [at(600, upgrade={"nodeGroup": "general", "maxSurge": "100%"})]
    manifests = [workload("DaemonSet", "agent"), *apps, *budgets]
    return scenario(manifests, events, nodeGroups=[group("general", nodes // 3)], cloud=cloud())


CASES: dict[str, Callable[[int], str]] = {
    case.__name__: case
    for case in (
        team_groups,
        open_groups,
        small_apps_on_a_group,
        idle_group,
        node_pools,
        small_apps_on_karpenter,
        idle_karpenter,
        instance_types,
        hpas,
        hpas_on_karpenter,
        descheduler,
        spot_group,
        spot_karpenter,
        surge_upgrade,
    )
}
