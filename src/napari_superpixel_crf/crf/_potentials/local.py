"""The local potential (Eq. 2): the mixture of experts' probability for each region."""

from dataclasses import dataclass

from ..._learning.svm import columns
from ...image import Array
from .._experts.mixture import Evidence
from ..settings import Settings
from .potential import Potential, Target


@dataclass(frozen=True)
class LocalPotential(Potential):
    """The experts have done its learning."""

    def costs(self, evidence: Evidence, target: Target, settings: Settings) -> Array:
        return local_costs(evidence.proba[:, evidence.column(target.value)])


def local_costs(proba: Array) -> Array:
    """Eq. 2: the (n, 2) cost of background and of object."""
    return columns([proba, 1 - proba])


POTENTIAL = LocalPotential
