"""What a scorer is given, and how its answers go back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from zonesim import _native
from zonesim._native import Error


@dataclass(frozen=True, slots=True)
class Pod:
    """The pod that is being placed.

    `requests` has each resource that it asks for, in millicores, bytes or the resource's own unit. `now` is the
    simulated time in seconds.
    """

    name: str
    namespace: str
    requests: dict[str, int]
    labels: dict[str, str]
    priority: int
    now: float


class Nodes:
    """The nodes that passed the filters, before the pod is added. There is at least one.

    Everything here has one entry or row for each, in the same order. It can be read only until the scorer returns,
    but the arrays are yours to keep.
    """

    def __init__(self, lent: _native.Nodes) -> None:
        self._lent = lent

    def __len__(self) -> int:
        return self._lent.count()

    @cached_property
    def names(self) -> list[str]:
        """Their names."""
        return self._lent.names()

    def label(self, key: str) -> list[str | None]:
        """The value of one label, or None where a node lacks it."""
        return self._lent.label(key)

    def allocatable(self, resource: str) -> NDArray[np.int64]:
        """What each has, in the units of `Pod.requests`. "pods" is a resource too."""
        return np.frombuffer(self._lent.allocatable(resource), np.int64)

    def free(self, resource: str) -> NDArray[np.int64]:
        """What each has, less what its pods request."""
        return np.frombuffer(self._lent.free(resource), np.int64)

    def devices(self, resource: str) -> NDArray[np.int64]:
        """What is free on each device of one of the scenario's `devices`, with -1 where a node has no more."""
        cells, shape = self._lent.devices(resource)
        return np.frombuffer(cells, np.int64).reshape(shape)

    def pod_requests(self, resource: str) -> NDArray[np.int64]:
        """What each pod on a node requests, with -1 where it has no more. A pod has one column for all resources."""
        cells, shape = self._lent.pod_requests(resource)
        return np.frombuffer(cells, np.int64).reshape(shape)


Scorer = Callable[[Pod, Nodes], ArrayLike]
"""Gives one number for each node. The highest wins."""

DevicePicker = Callable[[Pod, Nodes, str], "int | np.integer[Any] | None"]
"""Given the winning node alone and a resource, gives the column of `devices` that the pod's share takes.

None is the fullest device that fits.
"""


class Policy:
    """A scorer and its picker, as the extension calls them."""

    def __init__(self, scorer: Scorer, picker: DevicePicker | None) -> None:
        named = getattr(scorer, "func", scorer)  # Looks through functools.partial.
        self.name: str = getattr(named, "__name__", type(named).__name__)
        self._scorer, self._picker = scorer, picker

    def score(self, fields: tuple[Any, ...], nodes: _native.Nodes) -> bytes:
        given = self._scorer(Pod(*fields), Nodes(nodes))
        try:
            scores = np.asarray(given)
            if scores.ndim == 1 and scores.dtype.kind in "biufO":
                return scores.astype(np.float64).tobytes()
        except (TypeError, ValueError, OverflowError):
            pass
        raise Error(f"the scorer `{self.name}` has to give one number for each node, and gave {given!r:.200}")

    @property
    def pick_device(self) -> Callable[[tuple[Any, ...], _native.Nodes, str], int | None] | None:
        if (picker := self._picker) is None:
            return None

        def pick(fields: tuple[Any, ...], node: _native.Nodes, resource: str) -> int | None:
            device = picker(Pod(*fields), Nodes(node), resource)
            if device is None:
                return None
            if isinstance(device, int | np.integer) and 0 <= int(device) < 2**31:
                return int(device)
            raise Error(f"pick_device has to give a device's index or None, and gave {device!r:.200}")

        return pick
