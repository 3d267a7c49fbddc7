"""A real Kubernetes control plane on loopback: etcd, kube-apiserver and kube-scheduler.

No kubelet runs, so nodes and pods are only API objects. The binaries come from the
folder in $KUBE_BIN, or else from PATH (see README.md).
"""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

Object = dict[str, Any]
T = TypeVar("T")

LOOPBACK = "127.0.0.1"
MOST_IDLE_SECONDS = 60  # the API server closes a connection that has been idle for 90
# kind -> (API prefix, plural, namespaced)
RESOURCES = {
    "Node": ("/api/v1", "nodes", False),
    "Namespace": ("/api/v1", "namespaces", False),
    "Pod": ("/api/v1", "pods", True),
    "Service": ("/api/v1", "services", True),
    "PersistentVolume": ("/api/v1", "persistentvolumes", False),
    "PersistentVolumeClaim": ("/api/v1", "persistentvolumeclaims", True),
    "ResourceQuota": ("/api/v1", "resourcequotas", True),
    "LimitRange": ("/api/v1", "limitranges", True),
    "StorageClass": ("/apis/storage.k8s.io/v1", "storageclasses", False),
    "CSINode": ("/apis/storage.k8s.io/v1", "csinodes", False),
    "CronJob": ("/apis/batch/v1", "cronjobs", True),
    "PriorityClass": ("/apis/scheduling.k8s.io/v1", "priorityclasses", False),
    "ReplicaSet": ("/apis/apps/v1", "replicasets", True),
    "Deployment": ("/apis/apps/v1", "deployments", True),
    "StatefulSet": ("/apis/apps/v1", "statefulsets", True),
    "DaemonSet": ("/apis/apps/v1", "daemonsets", True),
    "Job": ("/apis/batch/v1", "jobs", True),
    "PodDisruptionBudget": ("/apis/policy/v1", "poddisruptionbudgets", True),
}


class ApiError(RuntimeError):
    """The API server refused a request."""


def binary(name: str) -> str:
    path = shutil.which(name, path=os.environ.get("KUBE_BIN"))
    if path is None:
        raise SystemExit(f"{name} not found: set KUBE_BIN as README.md describes")
    return path


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def wait_for(what: str, probe: Callable[[], T | None], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if result := probe():
            return result
        time.sleep(0.005)
    raise TimeoutError(f"gave up waiting for {what}")


def timestamp() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def path_of(obj: Object, *, named: bool = True) -> str:
    prefix, plural, namespaced = RESOURCES[obj["kind"]]
    scope = f"/namespaces/{obj['metadata'].get('namespace', 'default')}" if namespaced else ""
    return f"{prefix}{scope}/{plural}" + (f"/{obj['metadata']['name']}" if named else "")


class Client:
    """One keep-alive connection to a loopback server with a self-signed certificate."""

    def __init__(self, port: int, token: str) -> None:
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self.connection = http.client.HTTPSConnection(LOOPBACK, port, context=context, timeout=300)
        self.token, self.last_used = token, time.monotonic()

    def text(self, method: str, path: str, body: Any = None) -> str:
        if time.monotonic() - self.last_used > MOST_IDLE_SECONDS:
            self.connection.close()
        self.last_used = time.monotonic()
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        try:
            self.connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = self.connection.getresponse()
            payload = response.read().decode()
        except (OSError, http.client.HTTPException):
            self.connection.close()
            raise
        if response.status >= 300:
            raise ApiError(f"{method} {path}: {response.status} {payload[:600]}")
        return payload

    def call(self, method: str, path: str, body: Any = None) -> Object:
        return dict(json.loads(self.text(method, path, body)))

    def watch(self, path: str) -> Iterator[Object]:
        """Every change under `path`, until the server stops."""
        self.connection.timeout = None
        with contextlib.suppress(OSError, http.client.HTTPException):
            headers = {"Authorization": f"Bearer {self.token}"}
            self.connection.request("GET", f"{path}?watch=1&resourceVersion=0&timeoutSeconds=86400", None, headers)
            yield from (json.loads(line) for line in self.connection.getresponse() if line.endswith(b"\n"))

    def answers(self, path: str) -> bool:
        try:
            self.text("GET", path)
        except (OSError, http.client.HTTPException, ApiError):
            return False
        return True

    def create(self, obj: Object) -> Object:
        return self.call("POST", path_of(obj, named=False), obj)

    def delete(self, obj: Object, grace_seconds: int = 0) -> None:
        options = {"gracePeriodSeconds": grace_seconds, "propagationPolicy": "Background"}
        self.call("DELETE", path_of(obj), options)


class ControlPlane:
    """Use as a context manager: leaving it stops every process that it started."""

    def __init__(self, *, priority_classes: bool = False) -> None:
        self.priority_classes = priority_classes  # if not, pods state `spec.priority` themselves
        self.folder = Path(tempfile.mkdtemp(prefix="control-plane-"))
        self.kubeconfig = self.folder / "kubeconfig"
        self.port, self.token = free_port(), secrets.token_hex(16)
        self.api = self.client()
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.scheduler_port = 0

    def __enter__(self) -> ControlPlane:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the servers are stopped
        try:
            self._start_api_server(self._start_etcd())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self.processes)):
            self.stop(name)
        shutil.rmtree(self.folder, ignore_errors=True)

    def client(self) -> Client:
        return Client(self.port, self.token)

    def log_path(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def stop(self, name: str) -> None:
        if process := self.processes.pop(name, None):
            process.kill()
            process.wait()

    def start_scheduler(self, config: Object | None = None, *flags: str) -> None:
        """(Re)starts kube-scheduler; `config` is a KubeSchedulerConfiguration."""
        self.stop("kube-scheduler")
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            **(config or {}),
            "leaderElection": {"leaderElect": False},
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 5000, "burst": 5000},
        }
        (self.folder / "scheduler.json").write_text(json.dumps(settings))
        self.scheduler_port = free_port()
        self._spawn(
            "kube-scheduler",
            f"--config={self.folder}/scheduler.json",
            f"--bind-address={LOOPBACK}",
            f"--secure-port={self.scheduler_port}",
            "--authorization-always-allow-paths=/metrics,/readyz",
            *flags,
        )
        scheduler = Client(self.scheduler_port, "")
        wait_for("kube-scheduler", lambda: scheduler.answers("/readyz"), 600)

    def start_controllers(self, *, heartbeats: bool = False) -> None:
        """Without `heartbeats` from the nodes, their silence must not count as failure."""
        patience = ["--node-monitor-grace-period=1000h", "--node-startup-grace-period=1000h"]
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
            "--controllers=deployment,replicaset,statefulset,daemonset,job,cronjob,disruption,resourcequota,"
            "garbagecollector,podgc,nodelifecycle,taint-eviction-controller",
            *([] if heartbeats else patience),
        )

    def _spawn(self, name: str, *flags: str) -> None:
        with self.log_path(name).open("wb") as log:
            self.processes[name] = subprocess.Popen(
                [binary(name), *flags], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _start_etcd(self) -> str:
        client_url, peer_url = (f"http://{LOOPBACK}:{free_port()}" for _ in range(2))
        self._spawn(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={client_url}",
            f"--advertise-client-urls={client_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
        )
        return client_url

    def _start_api_server(self, etcd_url: str) -> None:
        key, tokens = self.folder / "signing.key", self.folder / "tokens.csv"
        subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True, capture_output=True)
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        server = {"server": f"https://{LOOPBACK}:{self.port}", "insecure-skip-tls-verify": True}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "local", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": self.token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
            "current-context": "local",
        }
        self.kubeconfig.write_text(json.dumps(kubeconfig))
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={etcd_url}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            f"--cert-dir={self.folder}/certs",
            f"--token-auth-file={tokens}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--service-account-issuer=https://{LOOPBACK}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            "--enable-priority-and-fairness=false",
            # These would need controllers, or objects beyond the pods and nodes under test.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,RuntimeClass,StorageObjectInUseProtection"
            + ("" if self.priority_classes else ",Priority"),
        )
        wait_for("kube-apiserver", lambda: self.api.answers("/readyz"), 120)
        wait_for("the default namespace", lambda: self.api.answers("/api/v1/namespaces/default"))
