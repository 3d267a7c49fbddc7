"""Times whole runs of the zonesim binary: input read, and every result file written."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
SCENARIO = {"apiVersion": "zonesim/v1", "kind": "Scenario"}


class RunFailed(RuntimeError):
    """The run failed, took too long or did not do its work."""


@dataclass
class Cost:
    seconds: float
    mebibytes: float
    counts: dict[str, int]  # pods by phase, or a study's `runs`


@dataclass
class Timer:
    binary: Path
    repeats: int
    timeout: float

    @staticmethod
    def add_arguments(parser: argparse.ArgumentParser, repeats: int) -> None:
        parser.add_argument("--binary", type=Path, default=ROOT / "target/release/zonesim")
        parser.add_argument("--repeats", type=int, default=repeats, help="each time is the best of this many")
        parser.add_argument("--timeout", type=float, default=120, help="seconds for one run")
        parser.add_argument("--scale", type=float, default=1, help="multiplies every size; 0.1 makes a quick trial")

    def best(self, *args: object, **wanted: int) -> Cost:
        return min((self.once(*args, **wanted) for _ in range(self.repeats)), key=lambda cost: cost.seconds)

    def once(self, *args: object, **wanted: int) -> Cost:
        """A fast run counts only if it did the work: `wanted` holds some of its counts."""
        if not self.binary.exists():
            raise SystemExit(f"{self.binary} not found: run `cargo build --release`")
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
            out = Path(folder, "out")
            start = time.perf_counter()
            command = [str(word) for word in (self.binary, *args, "--out", out)]
            child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
            watchdog = threading.Timer(self.timeout, child.kill)
            watchdog.start()
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            watchdog.cancel()
            if seconds >= self.timeout:
                raise RunFailed(f"stopped after {self.timeout:g} s")
            if child.returncode:
                errors.seek(0)
                raise RunFailed(f"exit status {child.returncode}: {errors.read()[-400:].strip()}")
            counts = read_counts(out)
        if not wanted.items() <= counts.items():
            raise RunFailed(f"expected {wanted}, got {counts}")
        return Cost(seconds, usage.ru_maxrss / 1024, counts)


def read_counts(out: Path) -> dict[str, int]:
    if (out / "runs.csv").exists():
        return {"runs": len((out / "runs.csv").read_bytes().splitlines()) - 1}
    return dict(json.loads((out / "summary.json").read_text())["pods"])


def write_scenario(folder: Path, **fields: Any) -> Path:
    with tempfile.NamedTemporaryFile("w", suffix=".json", dir=folder, delete=False) as file:
        json.dump(SCENARIO | fields, file)
    return Path(file.name)
