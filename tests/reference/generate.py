"""Random, valid Kubernetes objects that exercise the scheduler's rules."""

from __future__ import annotations

import copy
import random
from typing import Any

from control_plane import Object

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
GPU = "nvidia.com/gpu"
EVERYTHING = {"nodes", "resources", "affinity", "spread"}
APPS = ["web", "db", "cache", "batch"]
NODE_LABELS = {"disk": ["ssd", "hdd"], "tier": ["front", "back"], "gen": ["1", "3", "7", "12"]}
NAMESPACES = {"default": {}, "shop": {"team": "red"}, "data": {"team": "blue"}}
IMAGES = {"example.test/api:1.0": 120, "example.test/ml:2.1": 1400, "example.test/db:latest": 430}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Generator:
    """`features` picks the rule families in play: nodes, resources, affinity, spread."""

    def __init__(self, seed: str, features: set[str]) -> None:
        self.rng = random.Random(seed)
        self.features = features
        self.zones = [f"zone-{z}" for z in "abcd"[: self.rng.randint(2, 4)]]
        self.node_names: list[str] = []

    def chance(self, p: float) -> bool:
        return self.rng.random() < p

    def using(self, feature: str, p: float) -> bool:
        return feature in self.features and self.chance(p)

    def some(self, items: list[Any], most: int = 2) -> list[Any]:
        return self.rng.sample(items, self.rng.randint(1, min(most, len(items))))

    @staticmethod
    def namespaces() -> list[Object]:
        return [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
            for name, labels in NAMESPACES.items()
        ]

    def node(self) -> Object:
        rng, name = self.rng, f"node-{len(self.node_names):03}"
        self.node_names.append(name)
        labels = {HOST: name} | {k: rng.choice(v) for k, v in NODE_LABELS.items() if self.chance(0.75)}
        if self.chance(0.93):
            labels[ZONE] = rng.choice(self.zones)
        if self.chance(0.85):
            labels["rack"] = f"r{rng.randint(1, 4)}"
        allocatable = {
            "cpu": rng.choice([f"{rng.randint(3000, 17000)}m", str(rng.choice([4, 8, 16]))]),
            "memory": rng.choice([f"{rng.randint(6_000_000, 40_000_000)}Ki", f"{rng.randint(8, 48)}Gi"]),
            "pods": str(rng.choice([3, 5, 110]) if self.using("resources", 0.3) else 110),
            "ephemeral-storage": f"{rng.randint(5, 60)}G",
        }
        node: Object = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {},
            "status": {"allocatable": allocatable},
        }
        if self.using("resources", 0.5):
            allocatable[GPU] = str(rng.choice([1, 2, 8]))
        if self.using("resources", 0.4):
            node["status"]["images"] = [
                {"names": [image], "sizeBytes": IMAGES[image] * 1_000_000} for image in self.some(list(IMAGES))
            ]
        if self.using("nodes", 0.35):
            node["spec"]["taints"] = [self.taint(key) for key in self.some(["dedicated", "spot"])]
        if self.using("nodes", 0.08):
            node["spec"]["unschedulable"] = True
        return node

    def taint(self, key: str) -> Object:
        effect = self.rng.choice(["NoSchedule", "PreferNoSchedule", "PreferNoSchedule"])
        return {"key": key, "value": self.rng.choice(["a", "b"]), "effect": effect}

    def template(self, *, rules: bool = True) -> Object:
        """A nameless pod; without `rules` it has labels and requests only."""
        rng = self.rng
        labels = {"app": rng.choice(APPS)} | ({"rev": rng.choice("12")} if self.chance(0.8) else {})
        namespace = "default" if self.chance(0.75) else rng.choice(list(NAMESPACES))
        spec: Object = {"terminationGracePeriodSeconds": 0}
        self._add_containers(spec)
        if rules:
            self._add_node_rules(spec)
            self._add_pod_affinity(spec, labels)
            if self.using("spread", 0.7):
                keys = self.some([ZONE, ZONE, HOST, "rack"], 3)
                slots = {(key, rng.choice(["DoNotSchedule", "ScheduleAnyway"])) for key in keys}
                spec["topologySpreadConstraints"] = [self._spread(*slot, labels) for slot in sorted(slots)]
        metadata = {"namespace": namespace, "labels": labels}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}

    def service(self, pod: Object) -> Object:
        app = pod["metadata"]["labels"]["app"]
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": app, "namespace": pod["metadata"]["namespace"]},
            "spec": {"clusterIP": "None", "selector": {"app": app}},
        }

    def _resources(self) -> Object:
        rng = self.rng
        if not self.using("resources", 0.8):
            return {"requests": {"cpu": f"{rng.randint(1, 12)}00m", "memory": f"{rng.randint(128, 3000)}Mi"}}
        amounts = {
            "cpu": rng.choice(["0", "50m", "0.25", "750m", "1", "1.5", "3", "2500m"]),
            "memory": rng.choice(["64Mi", "129e6", "500M", "1.5Gi", "2G", "6Gi", "1073741824"]),
            "ephemeral-storage": rng.choice(["1Gi", "9G"]),
        }
        chosen = {name: amount for name, amount in amounts.items() if self.chance(0.6)}
        resources = {rng.choice(["requests", "requests", "limits"]): chosen}
        if self.chance(0.15):
            resources["limits"] = resources.get("limits", {}) | {GPU: str(rng.randint(1, 2))}
        return resources

    def _add_containers(self, spec: Object) -> None:
        def container(name: str) -> Object:
            image = self.rng.choice([*IMAGES, "example.test/db", "example.test/other:3"])
            return {"name": name, "image": image, "resources": self._resources()}

        spec["containers"] = [container(f"c{i}") for i in range(2 if self.using("resources", 0.35) else 1)]
        if self.using("resources", 0.35):
            spec["initContainers"] = [
                container(f"i{i}") | ({"restartPolicy": "Always"} if self.chance(0.5) else {})
                for i in range(self.rng.randint(1, 3))
            ]
        if self.using("resources", 0.12):
            spec["overhead"] = {"cpu": "250m", "memory": "120Mi"}
        if self.using("nodes", 0.2):
            port = {"containerPort": 80, "hostPort": self.rng.choice([80, 443])}
            extra = self.rng.choice([{}, {}, {"protocol": "UDP"}, {"hostIP": "127.0.0.1"}, {"hostIP": "127.0.0.2"}])
            spec["containers"][0]["ports"] = [port | extra]

    def _node_term(self) -> Object:
        rng = self.rng
        if self.chance(0.08):
            operator = rng.choice(["In", "NotIn"])
            field = {"key": "metadata.name", "operator": operator, "values": [rng.choice(self.node_names)]}
            return {"matchFields": [field]}
        if self.chance(0.03):
            return {}
        return {"matchExpressions": self.node_expressions()}

    def node_expressions(self) -> list[Object]:
        rng = self.rng
        choices = NODE_LABELS | {ZONE: self.zones}
        expressions = []
        for key in self.some(list(choices)):
            numeric = ["Gt", "Lt"] * 2 if key == "gen" else []
            operator = rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist", *numeric])
            expression: Object = {"key": key, "operator": operator}
            if "Exist" not in operator:
                expression["values"] = self.some(choices[key], 1 if operator in ("Gt", "Lt") else 3)
            expressions.append(expression)
        return expressions

    def _add_node_rules(self, spec: Object) -> None:
        rng = self.rng
        affinity: Object = {}
        if self.using("nodes", 0.2):
            key = rng.choice(["disk", "tier"])
            spec["nodeSelector"] = {key: rng.choice(NODE_LABELS[key])}
        if self.using("nodes", 0.4):
            affinity[REQUIRED] = {"nodeSelectorTerms": [self._node_term() for _ in range(rng.randint(1, 3))]}
        if self.using("nodes", 0.5):
            affinity[PREFERRED] = [
                {"weight": rng.randint(1, 100), "preference": self._node_term()} for _ in range(rng.randint(1, 3))
            ]
        if affinity:
            spec["affinity"] = {"nodeAffinity": affinity}
        if self.using("nodes", 0.5):
            spec["tolerations"] = self.some(
                [
                    {"operator": "Exists"},
                    {"key": "dedicated", "operator": "Exists"},
                    {"key": "dedicated", "value": "a"},
                    {"key": "spot", "operator": "Equal", "value": "b", "effect": "NoSchedule"},
                    {"key": "spot", "operator": "Exists", "effect": "PreferNoSchedule"},
                    {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"},
                ]
            )

    def _pod_selector(self, labels: Object, own: float) -> Object:
        if self.chance(own):
            return {"labelSelector": {"matchLabels": {"app": labels["app"]}}}
        operator = self.rng.choice(["In", "In", "NotIn"])
        expression = {"key": "app", "operator": operator, "values": self.some(APPS)}
        unusual: list[Object] = [{}, {"labelSelector": {}}]
        return self.rng.choice([{"labelSelector": {"matchExpressions": [expression]}}] * 10 + unusual)

    def _pod_term(self, labels: Object, keys: list[str]) -> Object:
        term = self._pod_selector(labels, 0.4) | {"topologyKey": self.rng.choice(keys)}
        if self.chance(0.15):
            term["namespaces"] = self.some(list(NAMESPACES))
        if self.chance(0.15):
            term["namespaceSelector"] = self.rng.choice([{}, {"matchLabels": {"team": "red"}}])
        if "labelSelector" in term and self.chance(0.2):
            term[self.rng.choice(["matchLabelKeys", "mismatchLabelKeys"])] = ["rev"]
        return term

    def _add_pod_affinity(self, spec: Object, labels: Object) -> None:
        rng = self.rng
        for kind, keys in (
            ("podAffinity", [ZONE, ZONE, "rack", HOST]),
            ("podAntiAffinity", [HOST, HOST, "rack", ZONE]),
        ):
            rules: Object = {}
            if self.using("affinity", 0.22):
                rules[REQUIRED] = [self._pod_term(labels, keys) for _ in range(rng.choice([1, 1, 1, 2]))]
            if self.using("affinity", 0.35):
                rules[PREFERRED] = [
                    {"weight": rng.randint(1, 100), "podAffinityTerm": self._pod_term(labels, keys)}
                    for _ in range(rng.randint(1, 2))
                ]
            if rules:
                spec.setdefault("affinity", {})[kind] = rules

    def _spread(self, key: str, when: str, labels: Object) -> Object:
        constraint = {"maxSkew": self.rng.choice([1, 1, 2, 3]), "topologyKey": key, "whenUnsatisfiable": when}
        constraint |= self._pod_selector(labels, 0.75)
        if when == "DoNotSchedule" and self.chance(0.25):
            constraint["minDomains"] = self.rng.randint(2, 5)
        if "labelSelector" in constraint and self.chance(0.25):
            constraint["matchLabelKeys"] = ["rev"]
        for policy in ("nodeAffinityPolicy", "nodeTaintsPolicy"):
            if self.chance(0.35):
                constraint[policy] = self.rng.choice(["Honor", "Ignore"])
        return constraint


def stamp(template: Object, name: str, node: str | None = None) -> Object:
    pod = copy.deepcopy(template)
    pod["metadata"]["name"] = name
    if node:
        pod["spec"]["nodeName"] = node
    return pod
