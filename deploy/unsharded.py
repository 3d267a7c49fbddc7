"""What both checks compare a recipe with: the same sweep in one process."""

from __future__ import annotations

import argparse
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SCENARIO = ROOT / "analysis/burst.yaml"
GRID = ["--vary=elastic.failureRate=0,0.1,0.3", "--seeds=30"]  # as in sweep-job.yaml
SHARDS = 4
UNMET = "--require=max_skew<=1"


def binary_argument(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/zonesim")
    binary: Path = parser.parse_args().binary.resolve()
    if not binary.exists():
        parser.error(f"{binary} not found: run `cargo build --release`")
    return binary


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"{what}: {found}, not {wanted}")


def compare(zonesim: Path, merged: Path, *flags: str) -> None:
    whole = merged.with_name("whole")
    sweep = subprocess.run([zonesim, "sweep", SCENARIO, *GRID, *flags, "--out", whole], stdout=subprocess.DEVNULL)
    expect("the unsharded sweep's exit status", sweep.returncode, 1 if UNMET in flags else 0)
    for name in ("runs.csv", "runs.parquet"):
        if (merged / name).read_bytes() != (whole / name).read_bytes():
            raise SystemExit(f"{name} differs from the unsharded sweep's")
    runs = len((whole / "runs.csv").read_bytes().splitlines()) - 1
    print(f"{runs} runs in {SHARDS} shards: runs.csv and runs.parquet equal the unsharded sweep's, byte for byte")
