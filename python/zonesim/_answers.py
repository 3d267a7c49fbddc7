"""What commands give back."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

import pyarrow
import pyarrow.parquet

from zonesim import _native
from zonesim._native import Error


class Answer:
    """What a command found. Printed, it is the text that the command line shows.

    `passed` is False if a requirement is not met, or a check has a finding as bad as `fail_on`. `warnings` says what
    may make the answer wrong, `notes` what is worth knowing, and `assumptions` which defaults are guesses. `scorer`
    is the name of the one that ranked the nodes, or None for the profile's own scores.
    """

    def __init__(self, reply: _native.Reply, parquet: dict[str, bytes], scorer: str | None) -> None:
        self.scorer = scorer
        self.passed: bool = reply.passed
        self.warnings: list[str] = reply.warnings
        self.notes: list[str] = reply.notes
        self.assumptions: list[str] = reply.assumptions
        self._reply, self._parquet = reply, parquet

    @cached_property
    def data(self) -> dict[str, Any]:
        """All of it, as `--output json` gives it."""
        data: dict[str, Any] = json.loads(self._reply.json)
        return data

    def table(self, name: str) -> pyarrow.Table:
        """A table, as in its Parquet file: "pods", "zones", "replicas", "nodes", "machines", "events" or "runs"."""
        if name not in self._parquet:
            advice = ". That one needs `run(events=True)`" if name == "events" else ""
            raise Error(f"there is no table {name!r}. There are: {', '.join(self._parquet) or 'none'}{advice}")
        return pyarrow.parquet.ParquetFile(pyarrow.BufferReader(self._parquet[name])).read()

    def __repr__(self) -> str:
        return self._reply.text


class Results(Answer):
    """A finished run. Its `data` is `summary.json`."""

    def figure(self, name: str) -> float | None:
        """A figure by its dotted name, such as "pending_s.p99" or "deployment/web.max_skew". None stands for null."""
        return self._figures.figure(name)

    def meets(self, condition: str) -> bool:
        """Whether a condition such as "max_skew<=1" holds, as `--require` judges it."""
        return self._figures.meets(condition)

    @property
    def _figures(self) -> _native.Figures:
        if (figures := self._reply.figures) is None:
            raise Error("only a run has figures")
        return figures
