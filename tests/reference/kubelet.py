"""A stand-in for every kubelet: it starts bound pods, ends a Job's and removes deleted ones, and notes when."""

from __future__ import annotations

import contextlib
import math
import sched
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from control_plane import ApiError, ControlPlane, Object, path_of, timestamp

FINISHED = ("Succeeded", "Failed")
OUTAGE_POLL_SECONDS = 0.5


def running(pod: Object, restarts: int) -> Object:
    now = timestamp()
    conditions = [{"type": t, "status": "True", "lastTransitionTime": now} for t in ("PodScheduled", "Ready")]
    started = {"ready": True, "state": {"running": {"startedAt": now}}, "restartCount": restarts}
    containers = [{"name": c["name"], "image": c["image"]} | started for c in pod["spec"]["containers"]]
    return {"phase": "Running", "startTime": now, "conditions": conditions, "containerStatuses": containers}


def exited(pod: Object, code: int) -> Object:
    """The Job controller counts its back-off from `finishedAt`."""
    ended = {"ready": False, "state": {"terminated": {"exitCode": code, "finishedAt": timestamp()}}}
    containers = [{"name": c["name"], "image": c["image"]} | ended for c in pod["spec"]["containers"]]
    return {"phase": "Failed" if code else "Succeeded", "containerStatuses": containers}


def is_of_job(pod: Object) -> bool:
    return any(owner["kind"] == "Job" for owner in pod["metadata"].get("ownerReferences", []))


class Conduct:
    """How a namespace's pods and nodes behave. As it stands, no node fails and no pod finishes."""

    def __init__(self, startup: Callable[[], float], shutdown: Callable[[], float]) -> None:
        self.startup, self.shutdown = startup, shutdown

    def fate(self) -> tuple[float, bool]:
        """The lifetime of a Job's pod, and whether it ends in failure."""
        return math.inf, False

    def is_down(self, node: str) -> bool:
        return False


class Kubelet:
    """Works in the background until the control plane stops."""

    def __init__(self, plane: ControlPlane, conduct_in: Callable[[str], Conduct]) -> None:
        self.api, self.conduct_in = plane.client(), conduct_in
        self.timers = sched.scheduler()
        self.lives: dict[str, dict[str, Object]] = defaultdict(dict)  # namespace -> uid -> what befell the pod
        self.watcher = threading.Thread(target=self._watch, args=[plane], daemon=True)
        self.watcher.start()
        threading.Thread(target=self._act, daemon=True).start()

    def _watch(self, plane: ControlPlane) -> None:
        for event in plane.client().watch("/api/v1/pods"):
            self._notice(event["object"], gone=event["type"] == "DELETED")

    def _notice(self, pod: Object, *, gone: bool) -> None:
        now, metadata = time.monotonic(), pod["metadata"]
        namespace = metadata["namespace"]
        conduct = self.conduct_in(namespace)
        life = self.lives[namespace].setdefault(metadata["uid"], {"pod": metadata["name"], "submitted_s": now})
        if "ended_s" in life:
            return
        if gone or "deletionTimestamp" in metadata or pod["status"]["phase"] in FINISHED:
            life["ended_s"] = now
            if grace := metadata.get("deletionGracePeriodSeconds"):
                self._later(min(conduct.shutdown(), grace), pod, lambda: self._remove(pod))
        elif "nodeName" in pod["spec"] and "node" not in life:
            life |= {"node": pod["spec"]["nodeName"], "scheduled_s": now}
            self._later(conduct.startup(), pod, lambda: self._start(pod, life, 0))
        elif pod["status"]["phase"] == "Running":
            life.setdefault("running_s", now)

    def _later(self, seconds: float, pod: Object, action: Callable[[], None]) -> None:
        """A node that is down does nothing until it is back."""

        def attempt() -> None:
            if self.conduct_in(pod["metadata"]["namespace"]).is_down(pod["spec"]["nodeName"]):
                self._later(OUTAGE_POLL_SECONDS, pod, action)
            else:
                action()

        self.timers.enter(seconds, 0, attempt)

    def _act(self) -> None:
        while True:
            with contextlib.suppress(ApiError, OSError):  # the pod may have gone, or the control plane
                self.timers.run(blocking=False)
            time.sleep(0.01)

    def _report(self, pod: Object, status: Object) -> None:
        self.api.call("PATCH", path_of(pod) + "/status", {"status": status})

    def _start(self, pod: Object, life: Object, restarts: int) -> None:
        if "ended_s" not in life:
            self._report(pod, running(pod, restarts))
            if is_of_job(pod):
                lifetime, fails = self.conduct_in(pod["metadata"]["namespace"]).fate()
                self._later(lifetime, pod, lambda: self._finish(pod, life, restarts, fails=fails))

    def _finish(self, pod: Object, life: Object, restarts: int, *, fails: bool) -> None:
        if fails and pod["spec"]["restartPolicy"] == "OnFailure":
            self._start(pod, life, restarts + 1)
        elif "ended_s" not in life:
            self._report(pod, exited(pod, int(fails)))

    def _remove(self, pod: Object) -> None:
        if is_of_job(pod):
            self._report(pod, exited(pod, 137))  # as a kubelet does for a container that it had to stop
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self.api.call("DELETE", path_of(pod), options)
