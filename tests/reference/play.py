"""Plays a zonesim Scenario on the real control plane, in real time.

Many plays share one control plane. Each has a namespace of its own, and nodes of its own that a
node selector keeps its pods on.
"""

from __future__ import annotations

import contextlib
import copy
import math
import random
import time

from control_plane import ApiError, Client, Object, path_of, timestamp
from generate import HOST, ZONE
from kubelet import Conduct

DRAIN_RETRY_SECONDS = 5
HEARTBEAT_SECONDS = 2
REGION = "topology.kubernetes.io/region"
WORKLOAD_KINDS = {kind.lower(): kind for kind in ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")}
SCENARIO_FIELDS = {"apiVersion", "kind", "name", "until", "kubelet", "jobs", "manifests", "events"}


def seconds(duration: str | Object) -> float:
    """Reads `1.5s`, or draws from `{uniform: {min, max}}`."""
    if isinstance(duration, str):
        return float(duration.removesuffix("s"))
    return random.uniform(seconds(duration["uniform"]["min"]), seconds(duration["uniform"]["max"]))


def has_outage(scenario: Object) -> bool:
    return any("outage" in event for event in scenario.get("events", []))


class Play(Conduct):
    def __init__(self, api: Client, namespace: str, scenario: Object, *, heartbeats: bool) -> None:
        if unknown := scenario.keys() - SCENARIO_FIELDS:
            raise SystemExit(f"cannot play the scenario fields {sorted(unknown)}")
        times = {"startupTime": "0s", "shutdownTime": "0s"} | scenario.get("kubelet", {})
        super().__init__(lambda: seconds(times["startupTime"]), lambda: seconds(times["shutdownTime"]))
        self.api, self.namespace, self.scenario = api, namespace, scenario
        self.zones: dict[str, str] = {}  # by node
        self.drains: dict[str, float] = {}  # node -> when to try next
        self.objects: dict[str, Object] = {}
        self.down_until: dict[str, float] = {}  # by node
        self.next_heartbeat = 0.0 if heartbeats else math.inf
        self.start = 0.0

    def fate(self) -> tuple[float, bool]:
        (settings,) = self.scenario["jobs"]
        return seconds(settings["lifetime"]), random.random() < settings.get("failureRate", 0)

    def is_down(self, node: str) -> bool:
        return time.monotonic() < self.down_until.get(node.removeprefix(f"{self.namespace}-"), 0)

    def run(self) -> None:
        self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})
        manifests = self.scenario["manifests"]
        self._apply([obj for obj in manifests if obj["kind"] == "Node"])
        time.sleep(1)  # the scheduler must know every node before the first pod
        self.start = time.monotonic()
        self._apply([obj for obj in manifests if obj["kind"] != "Node"])
        for event in self.scenario.get("events", []):
            self._wait_until(seconds(event["at"]))
            (action,) = event.keys() - {"at"}
            self._do(action, event[action])
        self._wait_until(seconds(self.scenario["until"]))

    def table(self, lives: list[Object]) -> list[Object]:
        """The kubelet's notes as rows of pods.csv, without their empty cells."""
        rows = [{k: round(v - self.start, 3) if k.endswith("_s") else v for k, v in life.items()} for life in lives]
        for row in (row for row in rows if "node" in row):
            row["node"] = row["node"].removeprefix(f"{self.namespace}-")
            row["zone"] = self.zones[row["node"]]
        return rows

    def clean_up(self) -> None:
        for obj in reversed(self.objects.values()):
            with contextlib.suppress(ApiError):  # an event may have deleted it
                self.api.delete(obj)

    def _wait_until(self, moment: float) -> None:
        while (now := time.monotonic()) < self.start + moment:
            for node in [node for node, due in self.drains.items() if due <= now]:
                self._evict_from(node)
            if self.next_heartbeat <= now:
                self._send_heartbeats()
            time.sleep(0.02)

    def _send_heartbeats(self) -> None:
        self.next_heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        ready = {"type": "Ready", "status": "True", "lastHeartbeatTime": timestamp()}
        for node in (node for node in self.zones if not self.is_down(node)):
            self.api.call("PATCH", self._node(node) + "/status", {"status": {"conditions": [ready]}})

    def _do(self, action: str, what: Object) -> None:
        match action, what:
            case "apply", list():
                self._apply(what)
            case "scale", {"workload": str(workload), "replicas": int(replicas)}:
                field = "parallelism" if "job/" in workload else "replicas"
                self.api.call("PATCH", self._workload(workload), {"spec": {field: replicas}})
            case "restart", {"workload": str(workload)}:
                template = {"metadata": {"annotations": {"restartedAt": str(time.time())}}}
                self.api.call("PATCH", self._workload(workload), {"spec": {"template": template}})
            case "label", {"node": str(node)}:
                labels = what.get("set", {}) | dict.fromkeys(what.get("remove", []))
                self.api.call("PATCH", self._node(node), {"metadata": {"labels": labels}})
            case "taint", {"node": str(node)}:
                taints = self.api.call("GET", self._node(node))["spec"].get("taints", [])
                taints = [taint for taint in taints if taint["key"] not in what.get("remove", [])]
                self.api.call("PATCH", self._node(node), {"spec": {"taints": taints + what.get("add", [])}})
            case "cordon" | "uncordon" | "drain", {"node": str(node)}:
                self.api.call("PATCH", self._node(node), {"spec": {"unschedulable": action != "uncordon"}})
                if action == "drain":
                    self.drains[node] = time.monotonic()
            case "outage", {"zone": str(zone)}:
                end = time.monotonic() + seconds(what.get("for", "infs"))
                self.down_until |= {node: end for node, own in self.zones.items() if own == zone}
            case "delete", {"pod": str(pod)}:
                self.api.call("DELETE", f"/api/v1/namespaces/{self.namespace}/pods/{pod.split('/')[-1]}")
            case _:
                raise SystemExit(f"cannot play the event {action}: {what}")

    def _apply(self, objects: list[Object]) -> None:
        for obj in map(self._isolated, objects):
            if path_of(obj) in self.objects:
                # A Job gets a selector that a replacement would lack.
                self.api.call("PATCH" if obj["kind"] == "Job" else "PUT", path_of(obj), obj)
            else:
                self.api.create(obj)
            self.objects[path_of(obj)] = obj

    def _isolated(self, original: Object) -> Object:
        obj, mine = copy.deepcopy(original), {"play": self.namespace}
        metadata = obj["metadata"]
        if obj["kind"] == "Node":
            self.zones[metadata["name"]] = metadata.get("labels", {}).get(ZONE, "")
            metadata["name"] = f"{self.namespace}-{metadata['name']}"
            # The node controller paces evictions by region and zone, so each play has a region too.
            metadata["labels"] = metadata.get("labels", {}) | mine | {HOST: metadata["name"], REGION: self.namespace}
            return obj
        metadata["namespace"] = self.namespace
        metadata.pop("ownerReferences", None)  # its uid is made up; the owner adopts the pod by its labels
        maker = obj["spec"].get("jobTemplate", obj)
        if "containers" in (spec := maker["spec"].get("template", obj)["spec"]):
            spec["nodeSelector"] = spec.get("nodeSelector", {}) | mine
            if "nodeName" in spec:
                spec["nodeName"] = f"{self.namespace}-{spec['nodeName']}"
        return obj

    def _evict_from(self, node: str) -> None:
        pods = f"/api/v1/namespaces/{self.namespace}/pods"
        due = self.drains.pop(node)
        for pod in self.api.call("GET", f"{pods}?fieldSelector=spec.nodeName={self.namespace}-{node}")["items"]:
            name, owners = pod["metadata"]["name"], pod["metadata"].get("ownerReferences", [])
            if all(owner["kind"] != "DaemonSet" for owner in owners):
                eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
                try:
                    self.api.call("POST", f"{pods}/{name}/eviction", eviction)
                except ApiError:  # a budget refused
                    self.drains[node] = due + DRAIN_RETRY_SECONDS

    def _node(self, name: str) -> str:
        return f"/api/v1/nodes/{self.namespace}-{name}"

    def _workload(self, workload: str) -> str:
        kind, name = workload.split("/")[-2:]
        return path_of({"kind": WORKLOAD_KINDS[kind], "metadata": {"name": name, "namespace": self.namespace}})
