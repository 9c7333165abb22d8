"""Eq. 1: the weighted sum of the potentials, for one image and one object class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from .._parallel import thread_map
from ..image import Array
from ._experts.mixture import Evidence
from ._potentials import POTENTIALS, WEIGHTS
from ._potentials.potential import Potential, PotentialTraining, Target
from .settings import Settings

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)
"""Building a type's schema takes longer than all the rest of saving or loading a model."""


@dataclass(frozen=True)
class Energy:
    """The potentials' costs are computed when first needed, and kept with the `evidence`."""

    potentials: "Potentials"
    evidence: Evidence
    settings: Settings

    def margin(self) -> Array:
        """Eq. 1's unary terms: each region's cost of background minus its cost of object."""
        margin = np.zeros(len(self.evidence.active))
        for costs in self._unary_costs().values():
            margin += costs[:, 0] - costs[:, 1]
        return margin

    def edge_costs(self) -> Array:
        """Eq. 1's pairwise terms: the cost of giving each edge's two regions different labels."""
        first, *others = self._pairwise_costs().values()
        return sum(others, first)

    def log_odds(self) -> Array:
        """Each region's log odds of being object, by the experts and the potentials that refine them."""
        target = self.potentials.target
        odds = self.evidence.odds[:, self.evidence.column(target.value)]
        for name, potential in self.potentials.by_name.items():
            if self._weight(name):
                odds = potential.refined_odds(odds, self.evidence, target, self.settings)
        return odds

    def charges(self, is_object: Array) -> dict[str, Array]:
        """Each potential's (n, 2) cost of background and of object, with the neighbours labelled as given."""
        graph = self.evidence.superpixels.graph
        charges = {name: np.zeros((graph.n, 2)) for name in self.potentials.by_name}
        for name, edge_costs in self._pairwise_costs().items():
            for here, there in (graph.ends, graph.ends[::-1]):
                charges[name][:, 0] += np.bincount(here, edge_costs * is_object[there], graph.n)
                charges[name][:, 1] += np.bincount(here, edge_costs * ~is_object[there], graph.n)
        return charges | self._unary_costs()

    def _unary_costs(self) -> dict[str, Array]:
        def weighted(name: str) -> Array:
            key = "costs", name, self.potentials.target.value
            return self._weight(name) * self.evidence.remember(key, partial(self._costs, name))

        names = [name for name, own in self.potentials.by_name.items() if not own.is_pairwise and self._weight(name)]
        return dict(zip(names, thread_map(weighted, names), strict=True))

    def _pairwise_costs(self) -> dict[str, Array]:
        names = [name for name, own in self.potentials.by_name.items() if own.is_pairwise]
        return {name: self._weight(name) * self._costs(name) for name in names}

    def _costs(self, name: str) -> Array:
        return self.potentials.by_name[name].costs(self.evidence, self.potentials.target, self.settings)

    def _weight(self, name: str) -> float:
        return float(getattr(self.settings, WEIGHTS[name]))


@dataclass(frozen=True)
class Potentials:
    """What every potential has learned about one object class."""

    target: Target
    by_name: dict[str, Potential]

    @classmethod
    def fit(cls, data: PotentialTraining) -> "Potentials":
        """The potentials are independent, so each is learned on a thread of its own."""
        fitted = thread_map(lambda kind: kind.fit(data), POTENTIALS.values())
        return cls(data.target, dict(zip(POTENTIALS, fitted, strict=True)))

    def to_stored(self) -> dict[str, Any]:
        """The keys of the target and of all potentials, in one object."""
        parts = self.target, *self.by_name.values()
        stored = [adapter(type(part)).dump_python(part, by_alias=True) for part in parts]
        return {key: value for part in stored for key, value in part.items()}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> "Potentials":
        """Each potential takes its own keys."""
        by_name = {name: adapter(kind).validate_python(stored) for name, kind in POTENTIALS.items()}
        return cls(adapter(Target).validate_python(stored), by_name)
