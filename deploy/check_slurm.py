#!/usr/bin/env python3
"""Runs slurm-sweep.sh end to end on a private one-node Slurm on loopback, and checks the merged result.

Needs root, and Debian's slurm-wlm and munge. It uses neither the machine's Slurm configuration nor its munge key.
"""

from __future__ import annotations

import contextlib
import ipaddress
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/reference"))

from control_plane import LOOPBACK, free_port, wait_for
from unsharded import GRID, ROOT, SCENARIO, SHARDS, UNMET, binary_argument, compare, expect

RECIPE = ROOT / "deploy/slurm-sweep.sh"


def configuration(folder: Path, host: str, address: str) -> str:
    return f"""
ClusterName=zonesim
SlurmctldHost={host}({address})
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MaxArraySize={SHARDS}
MailProg=/bin/true
NodeName={host} NodeAddr={address} CPUs=2
PartitionName=main Nodes={host} Default=YES State=UP
"""


@contextlib.contextmanager
def daemon(folder: Path, *command: str) -> Iterator[None]:
    log = folder / f"{command[0]}.log"
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file) as process:
        try:
            yield
        except BaseException:
            print(f"--- {log.name}\n{log.read_text()[-2000:]}", file=sys.stderr)
            raise
        finally:
            process.terminate()


def output(*command: object) -> str:
    return subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def sweep(zonesim: Path, out: Path, status: int, *flags: str) -> None:
    merge = output(RECIPE, SHARDS, out, SCENARIO, *GRID, *flags)
    wait_for("the jobs", lambda: not output("squeue", "--noheader"), 300)
    if f"ExitCode={status}:0" not in output("scontrol", "show", "job", merge).split():
        raise SystemExit("".join(f"--- {log.name}\n{log.read_text()}" for log in sorted(out.glob("logs/*"))))
    jobs = output("scontrol", "show", "jobs").split()
    expect("the jobs' restarts", {word for word in jobs if word.startswith("Restarts=")}, {"Restarts=0"})
    compare(zonesim, out / "merged", *flags)


def main() -> None:
    zonesim = binary_argument(__doc__)
    host = socket.gethostname().split(".")[0]
    address = socket.gethostbyname(host)  # where the daemons will listen
    if not ipaddress.ip_address(address).is_loopback:
        raise SystemExit(f"{host} resolves to {address}; map it to {LOOPBACK} in /etc/hosts, to keep Slurm on loopback")
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as daemons:
        folder = Path(scratch)
        folder.chmod(0o711)  # munged insists that its socket can be reached
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        (folder / "slurm.conf").write_text(configuration(folder, host, address))
        os.environ.update(SLURM_CONF=str(folder / "slurm.conf"), ZONESIM=str(zonesim))
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        daemons.enter_context(daemon(folder, "munged", "--foreground", f"--socket={folder}/munge.socket", *files))
        wait_for("munged", (folder / "munge.socket").exists, 10)
        daemons.enter_context(daemon(folder, "slurmctld", "-D"))
        daemons.enter_context(daemon(folder, "slurmd", "-D"))
        wait_for("an idle node", lambda: output("sinfo", "--noheader", "--format=%t") == "idle")

        print(output("sbatch", "--version"))
        sweep(zonesim, folder / "my results", 0)
        sweep(zonesim, folder / "unmet", 1, UNMET)
        too_many = subprocess.run([RECIPE, str(SHARDS + 1), folder / "too many", SCENARIO], capture_output=True)
        expect("the exit status past MaxArraySize", too_many.returncode, 1)
        expect("the jobs submitted past MaxArraySize", output("squeue", "--noheader").splitlines(), [])
        print(f"Past MaxArraySize: {too_many.stderr.decode().strip()}")


if __name__ == "__main__":
    main()
