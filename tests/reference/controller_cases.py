"""Scenarios for the real controllers. They run in real time, so each look falls well clear of any change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from control_plane import Object
from generate import HOST
from manifests import at, budget, node, nodes, one_a_node, rolling, spread, template, web, workload

NEVER_FITS = {"cpu": "100"}
V2 = {"image": "v2"}
UNREACHABLE = "node.kubernetes.io/unreachable"
JITTER = {"uniform": {"min": "1s", "max": "3s"}}


def case(
    name: str,
    manifests: list[Object],
    events: list[Object],
    looks: Sequence[float],
    by: str,
    *,
    startup: str | Object = "2s",
    shutdown: str = "0s",
    random: bool = False,
) -> Object:
    """At each of `looks`, the last of which ends the run, pods are counted by phase and `by` (see README.md)."""
    scenario = {
        "apiVersion": "zonesim/v1",
        "kind": "Scenario",
        "until": f"{looks[-1]}s",
        "kubelet": {"startupTime": startup, "shutdownTime": shutdown},
        "manifests": manifests,
        "events": events,
    }
    return {"name": name, "scenario": scenario, "looks": looks, "by": by.split(), "random": random}


def restart(second: float, target: str = "deployment/web") -> Object:
    return at(second, restart={"workload": target})


def scale(second: float, replicas: int, target: str = "deployment/web") -> Object:
    return at(second, scale={"workload": target, "replicas": replicas})


def rollouts() -> Iterator[Object]:
    def rollout(name: str, first: Object, events: list[Object], looks: Sequence[float], **kubelet: Any) -> Object:
        return case(name, [*nodes(1), first], events, looks, "revision", **kubelet)

    limits: list[tuple[int | str, int | str]] = [("25%", "25%"), (0, 3), (4, 0), ("100%", 0), ("35%", "15%")]
    for surge, unavailable in limits:
        first = web(10, strategy=rolling(maxSurge=surge, maxUnavailable=unavailable))
        yield rollout(f"surge {surge}, unavailable {unavailable}", first, [restart(9)], [12, 18, 38], startup="6s")
    first = web(3, strategy=rolling(maxSurge=0, maxUnavailable="10%"))
    yield rollout("both limits round to zero", first, [restart(9)], [12, 18, 32], startup="6s")
    yield rollout("recreate", web(4, strategy={"type": "Recreate"}), [restart(5)], [8, 18], shutdown="6s")
    yield rollout("terminating pods use no surge", web(4), [restart(5)], [16], shutdown="20s")
    first = web(4, minReadySeconds=6, strategy=rolling(maxSurge=2, maxUnavailable=0))
    yield rollout("minReadySeconds", first, [restart(12)], [17, 26, 36])
    yield rollout("paused", web(4), [at(5, apply=[web(4, V2, paused=True)]), scale(8, 6)], [8, 14])

    strategy = rolling(maxSurge=3, maxUnavailable=2)
    good, stuck = web(10, strategy=strategy), at(5, apply=[web(10, NEVER_FITS, strategy=strategy)])
    yield rollout("scale up in a stuck rollout", good, [stuck, scale(9, 15)], [9, 16])
    yield rollout("scale down in a stuck rollout", good, [stuck, scale(9, 5)], [9, 16])
    yield rollout("rollback of a stuck rollout", good, [stuck, at(9, apply=[good])], [9, 18])
    fixed = at(9, apply=[web(10, V2, strategy=strategy)])
    yield rollout("a good rollout after a stuck one", good, [stuck, fixed], [26])
    again = at(9, apply=[web(10, NEVER_FITS | V2, strategy=strategy)])
    yield rollout("a stuck rollout after a stuck one", good, [stuck, again, scale(13, 20)], [13, 20])
    events = [at(5, apply=[web(12, NEVER_FITS)]), scale(9, 31), scale(15, 7)]
    yield rollout("scaling a stuck rollout with percentages", web(12), events, [9, 15, 20])
    yield rollout("new template and count at once", web(4), [at(5, apply=[web(12, NEVER_FITS)])], [12])
    yield rollout("a second rollout in mid-rollout", web(8), [restart(11), restart(15)], [15, 18, 44], startup="8s")
    yield rollout("anti-affinity blocks the surge", web(3, one_a_node("web")), [restart(5)], [12])
    first = web(3, one_a_node("web"), strategy=rolling(maxSurge=1, maxUnavailable=1))
    yield rollout("anti-affinity with one unavailable", first, [restart(5)], [22])


def scale_downs() -> Iterator[Object]:
    def owned(name: str, host: str, cost: int) -> Object:
        pod = {"apiVersion": "v1", "kind": "Pod"} | template("web", nodeName=host)
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "uid": "web", "controller": True}
        annotations = {"controller.kubernetes.io/pod-deletion-cost": str(cost)}
        metadata = {"name": name, "labels": {"app": "web"}, "annotations": annotations, "ownerReferences": [owner]}
        return pod | {"metadata": metadata}

    pods = [owned("dear", "a0", 9), owned("usual", "a0", 0), owned("cheap", "b0", -5), owned("alone", "c0", 3)]
    manifests = [*nodes(1), *pods, workload("ReplicaSet", "web", replicas=4)]
    events = [scale(second, left, "replicaset/web") for second, left in ((6, 3), (9, 2), (12, 1))]
    yield case("deletion cost", manifests, events, [9, 12, 15], "pod")
    yield case("the younger go first", [node("n"), web(2)], [scale(18, 4), scale(24, 2)], [28], "born")
    events = [scale(11, 6), scale(14, 4), scale(16, 2)]
    yield case("unbound, then starting", [node("n", pods=4), web(2)], events, [16, 22], "born node", startup="8s")
    events = [at(18, apply=[node("late")]), scale(25, 2)]
    yield case("crowding before age", [node("crowded", pods=3), web(4)], events, [29], "node")
    manifests = [node("five", pods=5), node("three", pods=3), web(8)]
    yield case("crowding is worked out once", manifests, [scale(6, 3)], [10], "node")
    manifests = [*manifests[:2], workload("ReplicaSet", "web", replicas=8)]
    events = [scale(8, 3, "replicaset/web")]
    yield case("a ReplicaSet with no owner ignores crowding", manifests, events, [11], "node", random=True)


def stateful_sets() -> Iterator[Object]:
    def db(replicas: int, pod: Object | None = None, **spec: Any) -> Object:
        return workload("StatefulSet", "db", pod, replicas=replicas, **spec)

    def stateful(name: str, first: Object, events: list[Object], looks: Sequence[float], **kubelet: Any) -> Object:
        return case(name, [*nodes(1), first], events, looks, "pod born", **kubelet)

    target, parallel = "statefulset/db", {"podManagementPolicy": "Parallel"}
    yield stateful("ordered start", db(3), [], [3, 9, 15, 24], startup="6s")
    yield stateful("ordered scale-down", db(3), [scale(10, 0, target)], [13, 19, 26], shutdown="6s")
    yield stateful(
        "parallel start and scale-down", db(4, None, **parallel), [scale(6, 1, target)], [5, 9], shutdown="6s"
    )
    yield stateful("rolling update", db(3), [restart(10, target)], [13, 22, 38], shutdown="5s")
    yield stateful("parallel rolling update", db(3, None, **parallel), [restart(9, target)], [12, 18, 32], startup="6s")
    yield stateful("partition", db(4, updateStrategy=rolling(partition=2)), [restart(12, target)], [22])
    events = [restart(10, target), at(13, delete={"pod": "default/db-1"})]
    yield stateful("OnDelete", db(3, updateStrategy={"type": "OnDelete"}), events, [13, 19])
    # The real controller notices availability up to minReadySeconds late, so no look falls in between.
    yield stateful("minReadySeconds", db(2, minReadySeconds=6), [], [6, 22])
    for name, policy in (("ordered", {}), ("parallel", parallel)):
        events = [at(10, apply=[db(3, NEVER_FITS, **policy)]), at(14, apply=[db(3, None, **policy)])]
        yield stateful(f"{name}, a Pending pod after a revert", db(3, None, **policy), events, [14, 22])
    held = rolling(partition=2)
    events = [at(10, apply=[db(3, NEVER_FITS, updateStrategy=held)]), at(13, delete={"pod": "default/db-2"})]
    yield stateful("a Pending pod is deleted", db(3, updateStrategy=held), events, [13, 18])
    events = [at(6, apply=[db(3, NEVER_FITS, updateStrategy=held, **parallel)]), at(9, delete={"pod": "default/db-0"})]
    yield stateful(
        "below the partition the old template returns", db(3, None, updateStrategy=held, **parallel), events, [15]
    )


def daemon_sets() -> Iterator[Object]:
    def agent(pod: Object | None = None, **spec: Any) -> Object:
        return workload("DaemonSet", "agent", pod, **spec)

    limits: list[tuple[int | str, int | str]] = [(0, 2), (0, "40%"), (2, 0), ("40%", 0)]
    for surge, unavailable in limits:
        manifests = [*nodes(2), agent(updateStrategy=rolling(maxSurge=surge, maxUnavailable=unavailable))]
        name, events = f"surge {surge}, unavailable {unavailable}", [restart(9, "daemonset/agent")]
        yield case(name, manifests, events, [12, 18, 32], "born", startup="6s")
    events = [at(5, apply=[agent(NEVER_FITS)]), at(9, apply=[agent()])]
    yield case("a stuck update and its revert", [*nodes(1), agent()], events, [9, 16], "born")
    manifests = [node("tainted", taint="k"), node("a"), node("b"), node("c"), node("full", pods=0), agent()]
    events = [
        at(5, taint={"node": "a", "add": [{"key": "k", "effect": "NoSchedule"}]}),
        at(5, taint={"node": "b", "add": [{"key": "k", "effect": "NoExecute"}]}),
        at(5, drain={"node": "c"}),
        at(9, taint={"node": "tainted", "remove": ["k"]}),
        at(9, taint={"node": "b", "remove": ["k"]}),
    ]
    yield case("taints, a drain and a full node", manifests, events, [5, 9, 15], "node born")
    manifests = [node("a", logs="on"), node("b"), agent({"nodeSelector": {"logs": "on"}})]
    events = [at(5, cordon={"node": "b"}), at(5, label={"node": "b", "set": {"logs": "on"}})]
    events += [at(5, label={"node": "a", "remove": ["logs"]})]
    yield case("labels and a cordon", manifests, events, [5, 11], "node")


def evictions() -> Iterator[Object]:
    drain = [at(4, apply=[node("new")]), at(7, drain={"node": "old"})]
    limits: list[Object] = [{"maxUnavailable": 2}, {"maxUnavailable": "30%"}, {"minAvailable": "50%"}]
    for spec in [*limits, {"minAvailable": 5}, {"minAvailable": "100%"}, {"maxUnavailable": 0}]:
        name = "drain with " + " ".join(f"{key} {value}" for key, value in spec.items())
        yield case(name, [node("old"), web(7), budget("web", **spec)], drain, [11.5, 16.5, 28], "node")
    manifests = [node("old", pods=4), web(5), budget("web", maxUnavailable=2)]
    yield case("a Pending pod uses up the budget", manifests, drain[1:], [16], "node")
    manifests = [node("old"), web(3), budget("web", minAvailable=3)]
    yield case("pods that have not started may go", manifests, drain, [10, 24], "node", startup="12s")
    twin = budget("web", maxUnavailable=3) | {"metadata": {"name": "twin"}}
    yield case(
        "two budgets block a drain", [node("old"), web(3), budget("web", maxUnavailable=3), twin], drain, [15], "node"
    )

    def tolerating(name: str, *limits: int | None) -> Object:
        tolerations = [
            {"key": "k", "operator": "Exists", "effect": "NoExecute"} | ({} if s is None else {"tolerationSeconds": s})
            for s in limits
        ]
        pod = {"apiVersion": "v1", "kind": "Pod"} | template(name, tolerations=tolerations)
        return pod | {"metadata": {"name": name}}

    pods = [tolerating("never"), tolerating("zero", 0), tolerating("six", 6), tolerating("twelve", 12)]
    pods += [tolerating("always", None), tolerating("twelve-first", 12, 6), tolerating("always-first", None, 6)]
    taint = at(5, taint={"node": "n", "add": [{"key": "k", "effect": "NoExecute"}]})
    yield case("tolerationSeconds", [node("n"), *pods], [taint], [8, 14, 21], "pod")
    events = [taint, at(14, taint={"node": "n", "remove": ["k"]})]
    yield case("a lifted taint cancels evictions", [node("n"), *pods], events, [21], "pod")
    manifests = [node("n"), web(3), budget("web", minAvailable=3)]
    yield case("NoExecute ignores budgets", manifests, [taint], [10], "node")


def jobs() -> Iterator[Object]:
    def job(restart: str = "Never", /, **spec: Any) -> Object:
        kind = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "import"}}
        return kind | {"spec": {"template": template("import", restartPolicy=restart)} | spec}

    def played(
        name: str, first: Object, events: list[Object], looks: Sequence[float], lifetime: int, **more: Any
    ) -> Object:
        settings = {"lifetime": f"{lifetime}s", "failureRate": more.pop("fails", 0)}
        found = case(name, [node("old"), first], events, looks, "born made", **more)
        return found | {"scenario": found["scenario"] | {"jobs": [settings]}}

    yield played("completions", job(parallelism=2, completions=5), [], [7, 20, 33, 46], 10)
    yield played("a work queue", job(parallelism=3), [], [7, 20], 10)
    yield played("indexed", job(parallelism=3, completions=4, completionMode="Indexed"), [], [7, 20, 32], 10)
    yield played("backoffLimit", job(backoffLimit=2), [], [70], 2, fails=1)
    yield played("activeDeadlineSeconds", job(completions=9, activeDeadlineSeconds=20), [], [17, 26], 10)
    for limit in (0, 1, 3):
        yield played(
            f"OnFailure, backoffLimit {limit}", job("OnFailure", backoffLimit=limit), [], [7, 17, 27, 37], 10, fails=1
        )
    first = job("OnFailure", parallelism=2, completions=2, backoffLimit=4)
    yield played("restarts add up over pods", first, [], [17, 27], 10, fails=1)
    events = [scale(6, 1, "job/import"), scale(12, 4, "job/import")]
    yield played("a scale-down is no failure", job(parallelism=3, completions=9, backoffLimit=0), events, [11, 18], 99)
    pair = {"parallelism": 2, "completions": 2}
    events = [
        at(6, apply=[job(suspend=True, backoffLimit=0, **pair)]),
        at(12, apply=[job(suspend=False, backoffLimit=0, **pair)]),
    ]
    yield played("nor is a suspension", job(backoffLimit=0, **pair), events, [11, 18], 99)
    drain = [at(4, apply=[node("new")]), at(7, drain={"node": "old"})]
    yield played("an eviction is one", job(backoffLimit=1, **pair), drain, [40], 99)
    for policy in ("TerminatingOrFailed", "Failed"):
        first = job(podReplacementPolicy=policy)
        yield played(f"podReplacementPolicy {policy}", first, drain, [28, 55], 99, shutdown="28s")


def job_policies() -> Iterator[Object]:
    def job(**spec: Any) -> Object:
        return {"spec": {"template": template("import", restartPolicy="Never")} | spec}

    def played(name: str, kind: str, body: Object, events: list[Object], looks: Sequence[float], **jobs: Any) -> Object:
        first = {"apiVersion": "batch/v1", "kind": kind, "metadata": {"name": "import"}} | body
        found = case(name, [node("old"), first], events, looks, "made")
        return found | {"scenario": found["scenario"] | {"jobs": [{"lifetime": "999s"} | jobs]}}

    failing = {"lifetime": "4s", "failureRate": 1}
    yield played("the back-off doubles", "Job", job(), [], [12, 20, 36, 45, 70], **failing)
    indexed = {"completionMode": "Indexed", "parallelism": 2, "completions": 4}
    yield played("no retry for an index", "Job", job(backoffLimitPerIndex=0, **indexed), [], [4.5, 11.5, 25], **failing)
    yield played("one retry for an index", "Job", job(backoffLimitPerIndex=1, **indexed), [], [12, 21, 62], **failing)
    first = job(backoffLimitPerIndex=0, maxFailedIndexes=1, **indexed | {"parallelism": 1})
    yield played("maxFailedIndexes", "Job", first, [], [25], **failing)
    first = job(
        successPolicy={"rules": [{"succeededIndexes": "0-2", "succeededCount": 2}]}, **indexed | {"parallelism": 1}
    )
    yield played("a success policy", "Job", first, [], [25], lifetime="4s")
    drain = [at(4, apply=[node("new")]), at(7, drain={"node": "old"})]
    for action, limit in (("Ignore", 0), ("FailJob", 6), ("Count", 0)):
        policy = {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}
        first = job(podFailurePolicy=policy, backoffLimit=limit)
        yield played(f"{action} on a disruption", "Job", first, drain, [13, 26])
    yield played("managedBy", "Job", job(managedBy="example.test/other"), [], [8])
    for concurrency in ("Allow", "Forbid", "Replace"):
        cron = {"spec": {"schedule": "@every 60s", "concurrencyPolicy": concurrency, "jobTemplate": job()}}
        yield played(f"concurrency {concurrency}", "CronJob", cron, [], [50, 75, 135, 170], lifetime="90s")
    late = {"schedule": "@every 60s", "concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 5, "jobTemplate": job()}
    yield played("@every never fires with a shorter deadline", "CronJob", {"spec": late}, [], [75])


def admission() -> Iterator[Object]:
    def limited(name: str, kind: str, spec: Object, first: Object, *later: Object) -> Object:
        limit = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "limit"}, "spec": spec}
        return case(name, [*nodes(1), limit], [at(3, apply=[first]), *later], [9, 24], "born")

    quota = "ResourceQuota"
    yield limited("a quota of pods", quota, {"hard": {"pods": "3"}}, web(5))
    yield limited("a quota of requests", quota, {"hard": {"cpu": "450m"}}, web(6))
    yield limited("a limit that is not stated", quota, {"hard": {"limits.memory": "9Gi"}}, web(2))
    for scope in ("BestEffort", "NotBestEffort", "Terminating", "NotTerminating"):
        yield limited(f"the scope {scope}", quota, {"hard": {"pods": "1"}, "scopes": [scope]}, web(3))
    first = web(3, strategy=rolling(maxSurge=1, maxUnavailable=0))
    yield limited("no room for a surge", quota, {"hard": {"pods": "3"}}, first, restart(10))
    yield limited("an ordered set", quota, {"hard": {"pods": "1"}}, workload("StatefulSet", "db", replicas=3))
    yield limited("a DaemonSet", quota, {"hard": {"pods": "2"}}, workload("DaemonSet", "agent"))
    for name, item in (
        ("below the minimum", {"type": "Container", "min": {"cpu": "200m"}}),
        ("a maximum is the default limit", {"type": "Container", "max": {"cpu": "1"}}),
        ("above the ratio", {"type": "Container", "default": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "4"}}),
        ("a pod with no limit", {"type": "Pod", "max": {"cpu": "1"}}),
    ):
        yield limited(name, "LimitRange", {"limits": [item]}, web(2))


def outages() -> Iterator[Object]:
    brief = {
        "tolerations": [{"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 20}]
    }

    def lose(name: str, first: Object, looks: Sequence[float], by: str = "zone born", **span: str) -> Object:
        return case(name, [*nodes(1), first], [at(10, outage={"zone": "c"} | span)], looks, by)

    honor = spread("web", nodeTaintsPolicy="Honor")
    yield lose("a dead zone holds the minimum", web(6, brief | spread("web")), [74, 95])
    yield lose("unless taints are honoured", web(6, brief | honor), [74, 95])
    yield lose("the default toleration", web(6, honor), [350, 375])
    yield lose("a return before the eviction", web(6, honor), [100], **{"for": "70s"})
    yield lose("a return after it", web(6, brief | spread("web")), [95, 120], **{"for": "90s"})
    db = workload("StatefulSet", "db", brief | spread("db", nodeTaintsPolicy="Honor"), replicas=3)
    yield lose("a StatefulSet waits for the node", db, [74, 95, 120], "born", **{"for": "90s"})
    yield lose("a DaemonSet's pod stays", workload("DaemonSet", "agent", brief), [95])
    paced = at(10, outage={"zone": "c", "evictionInterval": "10s"})
    yield case(
        "a node every ten seconds", [*nodes(3), web(9, brief | one_a_node("web"))], [paced], [74, 86, 96, 110], "zone"
    )


def skew() -> Iterator[Object]:
    """Set-ups that people report as bugs, and that are Kubernetes at work."""

    def layouts(name: str, manifests: list[Object], events: list[Object], by: str = "zones", **kubelet: Any) -> Object:
        return case(name, manifests, events, [24], by, random=True, **kubelet)

    by_revision = spread("web", matchLabelKeys=["pod-template-hash"])
    even = [*nodes(1), web(6, spread("web"))]
    yield layouts("rollout", even, [restart(6)])
    yield layouts("rollout with uneven start-up", even, [restart(6)], startup=JITTER)
    yield layouts("rollout of one pod a zone", [*nodes(2), web(3, spread("web"))], [restart(6)])
    yield layouts("rollout with matchLabelKeys", [*nodes(1), web(6, by_revision)], [restart(6)])
    yield layouts(
        "rollout with a soft constraint",
        [*nodes(1), web(6, spread("web", HOST, "ScheduleAnyway"))],
        [restart(6)],
        "nodes",
    )
    yield layouts("rollout with slow shutdown", even, [restart(6)], shutdown="5s")
    no_surge = web(6, spread("web"), strategy=rolling(maxSurge=0, maxUnavailable=1))
    yield layouts("rollout with no surge", [*nodes(1), no_surge], [restart(6)])
    yield layouts("rollout with default constraints", [*nodes(2), web(6)], [restart(6)])
    yield layouts("scale-down", [*nodes(4), web(9, spread("web"))], [scale(15, 3)])
    events = [at(5, cordon={"node": "c0"}), restart(7)]
    yield layouts("rollout with a cordoned zone", even, events)


def blocked_zones() -> Iterator[Object]:
    for policy in ("Ignore", "Honor"):
        app = web(6, spread("web", nodeTaintsPolicy=policy))
        manifests = [node("a", "a"), node("b", "b"), node("c", "c", taint="k"), app]
        yield case(f"a tainted zone, {policy}", manifests, [], [6], "zone")
        events = [at(5, cordon={"node": "c0"}), scale(7, 12)]
        yield case(f"a cordoned zone, {policy}", [*nodes(1), app], events, [13], "zone")
        events = [at(5, cordon={"node": "c0"}), at(7, drain={"node": "c0"}), at(13, uncordon={"node": "c0"})]
        yield case(f"a drained zone, {policy}", [*nodes(1), app], events, [13, 20], "zone")
    manifests = [node("a", "a"), node("b", "b"), web(5, spread("web", minDomains=3))]
    yield case("minDomains", manifests, [at(6, apply=[node("c", "c")])], [6, 13], "zones")


FAMILIES = {
    family.__name__.replace("_", "-"): family
    for family in (
        rollouts,
        scale_downs,
        stateful_sets,
        daemon_sets,
        jobs,
        job_policies,
        admission,
        evictions,
        outages,
        blocked_zones,
        skew,
    )
}
