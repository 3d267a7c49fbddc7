"""Input that is loaded, and the commands that take it."""

from __future__ import annotations

import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Literal

import numpy as np

from zonesim import _native
from zonesim._answers import Answer, Results
from zonesim._native import Error
from zonesim._scoring import DevicePicker, Policy, Scorer

StrPath = str | os.PathLike[str]
Grid = Mapping[str, Iterable[object]]


class SimulationWarning(UserWarning):
    """Something that may make an answer wrong. The scenario's `allowWarnings` silences one by its code."""


class Simulation:
    """Input that has been read and checked. It never changes, and threads may share it.

    Every method raises `Error` on bad input. Other Python threads go on while one runs, and Ctrl-C stops it.
    """

    def __init__(self, loaded: _native.Simulation) -> None:
        self._loaded = loaded

    @classmethod
    def from_text(cls, text: str) -> Simulation:
        """Reads YAML or JSON documents. Files that they name are relative to the working folder."""
        return cls(_native.Simulation.from_text(text))

    @classmethod
    def from_paths(cls, paths: StrPath | Iterable[StrPath]) -> Simulation:
        """Reads YAML or JSON files, or folders of them."""
        return cls(_native.Simulation.from_paths(_several(paths)))

    def set(self, path: str, value: object) -> Simulation:
        """A copy with one field changed, as by `--set PATH=VALUE`.

        Text is read as YAML. Numbers, lists, dicts, paths, timedeltas and None stand for themselves.
        """
        return type(self)(self._loaded.set(path, _as_yaml(value)))

    def run(
        self,
        scorer: Scorer | None = None,
        *,
        pick_device: DevicePicker | None = None,
        events: bool = False,
        out: StrPath | None = None,
    ) -> Results:
        """Simulates once.

        `scorer(pod, nodes)` ranks the nodes in place of the profile's scores, and `pick_device(pod, node, resource)`
        may go with it. Both are called on this thread, and what they raise comes out unchanged. `events` adds that
        table. `out` is a folder for the tables and the report.
        """
        words = ["run", *["--events"] * events]
        return Results(*self._command(words, _policy(scorer, pick_device), out, has_tables=True))

    def explain(self, *, pod: str | None = None, workload: str | None = None, at: object = None) -> Answer:
        """Why a pod is Pending and what would let it fit, or where a workload's next pod would go.

        With neither, it tells of all Pending pods. With `at`, such as "5m", the scenario runs to that time first.
        """
        words = ["explain", "--output=json", *_flags(pod=[pod], workload=[workload], at=[at])]
        return Answer(*self._command(words, None, None, has_tables=False))

    def check(
        self,
        *,
        drills: str | Iterable[str] = (),
        change: StrPath | Iterable[StrPath] = (),
        seeds: int = 3,
        fail_on: Literal["down", "blocked", "degraded", "skewed"] = "degraded",
        out: StrPath | None = None,
    ) -> Answer:
        """Rehearses failures, by default all. `data["findings"]` has what goes down, and the patch that mends it.

        With `change`, those manifests are applied over the input, and only what they make worse is listed.
        """
        changes = [os.fspath(path) for path in _several(change)]
        words = ["check", *_flags(drill=_several(drills), change=changes, seeds=[seeds], fail_on=[fail_on])]
        return Answer(*self._command(words, None, out, has_tables=False))

    def compare(
        self,
        vary: Grid | None = None,
        *,
        seeds: int = 30,
        require: str | Iterable[str] = (),
        scorer: Scorer | None = None,
        pick_device: DevicePicker | None = None,
        out: StrPath | None = None,
    ) -> Answer:
        """Sets the spread modes, or the values in `vary`, against each other on the same seeds.

        `vary` maps paths to values, as `set` takes them. The table "runs" has a row for each run. With a `scorer`,
        the runs take turns.
        """
        words = ["compare", *_study_flags(vary, seeds, require, scorer)]
        return Answer(*self._command(words, _policy(scorer, pick_device), out, has_tables=True))

    def sweep(
        self,
        vary: Grid | None = None,
        *,
        seeds: int = 30,
        require: str | Iterable[str] = (),
        minimize: str | None = None,
        scorer: Scorer | None = None,
        pick_device: DevicePicker | None = None,
        out: StrPath | None = None,
        overwrite: bool = False,
    ) -> Answer:
        """Runs every combination of the values in `vary` on every seed. Its arguments are those of `compare`.

        `minimize` is the figure by which the best passing point is named. A sweep with no scorer resumes from `out`.
        Another sweep there is replaced only with `overwrite`.
        """
        words = ["sweep", *_study_flags(vary, seeds, require, scorer), *_flags(minimize=[minimize])]
        words += ["--overwrite"] * overwrite
        return Answer(*self._command(words, _policy(scorer, pick_device), out, has_tables=True))

    def _command(
        self, words: list[str], policy: Policy | None, out: StrPath | None, *, has_tables: bool
    ) -> tuple[_native.Reply, dict[str, bytes], str | None]:
        is_scratch = out is None and has_tables
        with tempfile.TemporaryDirectory() if is_scratch else nullcontext(out) as folder:
            options = [] if folder is None else [f"--out={os.fspath(folder)}", *["--format=parquet"] * is_scratch]
            reply = self._loaded.command(words + options, policy)
            tables = _read_tables(Path(folder)) if folder is not None else {}
        for warning in reply.warnings:
            warnings.warn(warning, SimulationWarning, stacklevel=3)
        return reply, tables, None if policy is None else policy.name


def _read_tables(folder: Path) -> dict[str, bytes]:
    files = [folder / name for name in json.loads((folder / "zonesim.json").read_bytes())["files"]]
    return {file.stem: file.read_bytes() for file in files if file.suffix == ".parquet"}


def _policy(scorer: Scorer | None, picker: DevicePicker | None) -> Policy | None:
    if scorer is None and picker is not None:
        raise Error("pick_device needs a scorer")
    return None if scorer is None else Policy(scorer, picker)


def _several(given: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def _flags(**given: Iterable[object]) -> list[str]:
    pairs = ((name.replace("_", "-"), value) for name, values in given.items() for value in values)
    return [f"--{name}={_as_yaml(value)}" for name, value in pairs if value is not None]


def _study_flags(vary: Grid | None, seeds: int, require: str | Iterable[str], scorer: Scorer | None) -> list[str]:
    def listed(values: Iterable[object]) -> str:
        return values if isinstance(values, str) else ",".join(map(_as_yaml, values))

    axes = [f"{path}={listed(values)}" for path, values in (vary or {}).items()]
    # On one thread, a scorer that keeps state is asked in the same order every time.
    return _flags(vary=axes, seeds=[seeds], require=_several(require), threads=[None if scorer is None else 1])


def _as_yaml(value: object) -> str:
    def plain(item: object) -> object:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        if isinstance(item, timedelta):
            return f"{item.total_seconds():f}".rstrip("0").rstrip(".") + "s"
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        raise Error(f"a {type(item).__name__} cannot be a value in a scenario")

    value = plain(value) if isinstance(value, timedelta) else value
    return value if isinstance(value, str) else json.dumps(value, default=plain, ensure_ascii=False)
