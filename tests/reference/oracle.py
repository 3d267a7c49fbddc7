"""Puts a question to the real kube-scheduler and reads its whole answer from its log."""

from __future__ import annotations

import json
import re
import time

from control_plane import ControlPlane, Object, path_of, wait_for
from generate import Generator

SETTLE_SECONDS = 0.01  # the scheduler logs an event just before it updates its cache
PLUGIN_SCORE = re.compile(r'"Plugin scored node for pod" .* plugin="(\w+)" node="([^"]+)" score=(-?\d+)')
TOTAL_SCORE = re.compile(r'final score for pod" .* node="([^"]+)" score=(-?\d+)')
BOUND = re.compile(r'"Successfully bound pod to node" .* node="([^"]+)"')
NO_FIT = re.compile(r'"Unable to schedule pod; no fit; waiting" .* err=(".*")')
PREEMPTED = re.compile(r'preempted victim Pod" .* victim="([^"]+)" node="([^"]+)"')
# The post-filter plugins add their own text: a bare "not found" when the pod was refused before any node was tried.
POST_FILTER_TEXT = re.compile(r"(?<=\.) (no new claims to deallocate|preemption:|not found$).*")


def key_of(pod: Object) -> str:
    return f"{pod['metadata'].get('namespace', 'default')}/{pod['metadata']['name']}"


class Oracle:
    """Keeps the API server and the scheduler's cache in step, one change at a time."""

    def __init__(self, plane: ControlPlane, config: Object | None = None) -> None:
        self.api = plane.api
        plane.start_scheduler(config, "--vmodule=schedule_one=10,eventhandlers=4,preemption=4")
        self.log = plane.log_path("kube-scheduler").open()
        self.text = ""
        self.objects: dict[str, Object] = {}
        for namespace in Generator.namespaces():
            if self.api.answers(path_of(namespace)):
                self.api.call("PATCH", path_of(namespace), namespace)
            else:
                self.api.create(namespace)
        time.sleep(5 * SETTLE_SECONDS)

    def add(self, obj: Object) -> None:
        """Creates an object. A pod must name its node; its phase, start time and deletion mark are kept."""
        self._forget_log()
        self.api.create(obj)
        self.objects[path_of(obj)] = obj
        if obj["kind"] == "Node":
            self._await(f'"Add event for node" node="{obj["metadata"]["name"]}"')
        elif obj["kind"] == "Pod":
            self._await(f'"Add event for scheduled pod" pod="{key_of(obj)}"')
            self._restore_lifecycle(obj)
        else:
            if "status" in obj:
                self.api.call("PATCH", path_of(obj) + "/status", {"status": obj["status"]})
            time.sleep(5 * SETTLE_SECONDS)

    def patch_node(self, name: str, patch: Object) -> None:
        self._forget_log()
        self.api.call("PATCH", f"/api/v1/nodes/{name}", patch)
        self._await(f'"Update event for node" node="{name}"')

    def remove(self, obj: Object) -> None:
        self._forget_log()
        del self.objects[path_of(obj)]
        self.api.delete(obj)
        if obj["kind"] == "Node":
            self._await(f'"Delete event for node" node="{obj["metadata"]["name"]}"')
        elif obj["kind"] == "Pod" and not finished(obj):
            self._await(f'scheduled pod" pod="{key_of(obj)}"', after='"Delete event for ')

    def clear(self) -> None:
        for obj in reversed(list(self.objects.values())):
            self.remove(obj)

    def schedule(self, pod: Object) -> Object:
        """Submits an unbound pod; the verdict has the form that `zonesim explain` prints."""
        time.sleep(SETTLE_SECONDS)
        self._forget_log()
        self.api.create(pod)
        self.objects[path_of(pod)] = pod
        mine = f'pod="{key_of(pod)}"'
        outcome = wait_for(f"a verdict on {mine}", lambda: self._outcome(mine))
        if no_fit := NO_FIT.search(outcome):
            verdict: Object = {"feasible": [], "message": POST_FILTER_TEXT.sub("", json.loads(no_fit[1]))}
            if "the target node for the preemption is determined" in self.text:
                verdict["preemption"] = self._preemption(pod)
            return verdict
        self._await(f'"Add event for scheduled pod" {mine}')
        lines = [line for line in self.text.splitlines() if mine in line]
        chosen = next(m[1] for m in map(BOUND.search, lines) if m)
        scores: dict[str, dict[str, int]] = {}
        for m in filter(None, map(PLUGIN_SCORE.search, lines)):
            scores.setdefault(m[2], {})[m[1]] = int(m[3])
        totals = {m[1]: int(m[2]) for m in map(TOTAL_SCORE.search, lines) if m}
        if not totals:  # with one feasible node the scheduler skips scoring
            return {"feasible": [chosen], "best": [chosen]}
        best = sorted(node for node, total in totals.items() if total == max(totals.values()))
        return {"feasible": sorted(totals), "best": best, "scores": scores}

    def await_nomination(self, pod: Object) -> None:
        wait_for("a nomination", lambda: self.api.call("GET", path_of(pod))["status"].get("nominatedNodeName"))
        time.sleep(5 * SETTLE_SECONDS)

    def _preemption(self, pod: Object) -> Object:
        self._await("Async Preemption finished completely")
        hits = list(filter(None, map(PREEMPTED.search, self.text.splitlines())))
        return {"node": hits[0][2], "victims": sorted({m[1] for m in hits})}

    def _restore_lifecycle(self, pod: Object) -> None:
        if finished(pod):
            self.api.call("PATCH", path_of(pod) + "/status", {"status": pod["status"]})
            self._await(f'"Delete event for scheduled pod" pod="{key_of(pod)}"')
        elif "startTime" in pod.get("status", {}):
            self.api.call("PATCH", path_of(pod) + "/status", {"status": pod["status"]})
            self._await(f'"Update event for scheduled pod" pod="{key_of(pod)}"')
        elif "deletionTimestamp" in pod["metadata"]:
            self.api.delete(pod, grace_seconds=3600)
            self._await(f'"Update event for scheduled pod" pod="{key_of(pod)}"')

    def _outcome(self, mine: str) -> str | None:
        self.text += self.log.read()
        whole_lines = self.text[: self.text.rfind("\n") + 1].splitlines()
        return next((x for x in whole_lines if mine in x and (BOUND.search(x) or NO_FIT.search(x))), None)

    def _await(self, words: str, after: str = "") -> None:
        def logged() -> bool:
            self.text += self.log.read()
            return any(words in line and after in line for line in self.text.splitlines())

        wait_for(words, logged, 20)

    def _forget_log(self) -> None:
        self.log.read()
        self.text = ""


def finished(pod: Object) -> bool:
    return pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
