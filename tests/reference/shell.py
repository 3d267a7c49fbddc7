#!/usr/bin/env python3
"""Runs a command against the real scheduler and controllers, with KUBECONFIG set for kubectl.

A stand-in kubelet marks each bound pod Running and Ready after --startup seconds, and
removes each deleted pod after --shutdown seconds. Create the nodes with `kubectl create`,
each with its `status.allocatable`. Nodes never fail, and pods never finish.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys

from control_plane import ControlPlane
from kubelet import Conduct, Kubelet


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--startup", type=float, default=0.5)
    parser.add_argument("--shutdown", type=float, default=0)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="for example: bash experiment.sh")
    args = parser.parse_args()
    words = args.command[1:] if args.command[:1] == ["--"] else args.command
    with ControlPlane(priority_classes=True) as plane:
        plane.start_scheduler()
        plane.start_controllers()
        path = os.pathsep.join(filter(None, [os.environ.get("KUBE_BIN"), os.environ["PATH"]]))
        kubectl = {"KUBECONFIG": str(plane.kubeconfig), "KUBECACHEDIR": str(plane.folder / "cache"), "PATH": path}
        Kubelet(plane, lambda _: Conduct(lambda: args.startup, lambda: args.shutdown))
        return subprocess.call(words or ["bash"], env=os.environ | kubectl)


if __name__ == "__main__":
    sys.exit(main())
