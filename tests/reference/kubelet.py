"""A stand-in for every kubelet: it starts bound pods and removes deleted ones, and notes when."""

from __future__ import annotations

import contextlib
import sched
import threading
import time
from collections import defaultdict
from collections.abc import Callable

from control_plane import ApiError, ControlPlane, Object, path_of

Delay = Callable[[str], float]  # seconds, given the pod's namespace


def running(pod: Object) -> Object:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    conditions = [{"type": t, "status": "True", "lastTransitionTime": now} for t in ("PodScheduled", "Ready")]
    started = {"ready": True, "state": {"running": {"startedAt": now}}}
    containers = [{"name": c["name"], "image": c["image"]} | started for c in pod["spec"]["containers"]]
    return {"phase": "Running", "startTime": now, "conditions": conditions, "containerStatuses": containers}


class Kubelet:
    """Works in the background until the control plane stops."""

    def __init__(self, plane: ControlPlane, startup: Delay, shutdown: Delay) -> None:
        self.api, self.startup, self.shutdown = plane.client(), startup, shutdown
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
        life = self.lives[namespace].setdefault(metadata["uid"], {"pod": metadata["name"], "submitted_s": now})
        if "ended_s" in life:
            return
        if gone or "deletionTimestamp" in metadata:
            life["ended_s"] = now
            if grace := metadata.get("deletionGracePeriodSeconds"):
                self.timers.enter(min(self.shutdown(namespace), grace), 0, self._remove, (pod,))
        elif "nodeName" in pod["spec"] and "node" not in life:
            life |= {"node": pod["spec"]["nodeName"], "scheduled_s": now}
            self.timers.enter(self.startup(namespace), 0, self._start, (pod, life))
        elif pod["status"]["phase"] == "Running":
            life.setdefault("running_s", now)

    def _act(self) -> None:
        while True:
            with contextlib.suppress(ApiError, OSError):  # the pod may have gone, or the control plane
                self.timers.run(blocking=False)
            time.sleep(0.01)

    def _start(self, pod: Object, life: Object) -> None:
        if "ended_s" not in life:
            self.api.call("PATCH", path_of(pod) + "/status", {"status": running(pod)})

    def _remove(self, pod: Object) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self.api.call("DELETE", path_of(pod), options)
