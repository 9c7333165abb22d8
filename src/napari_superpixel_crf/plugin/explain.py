"""From a result to pictures and numbers that explain it. Nothing here touches a layer."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from .._progress import Progress
from ..crf.result import Result
from ..image import Array
from ..uncertainty import where_to_paint

POTENTIALS = ("local", "smooth", "contrast", "interest")
PROBABILITY, INTEREST_REGIONS, PAINT_NEXT = "probability", "interest regions", "paint next"


@dataclass(frozen=True)
class Charges:
    """What each potential charged each superpixel for being background (column 0) and object (column 1)."""

    regions: Array
    costs: dict[str, Array]

    def at(self, pixel: tuple[int, ...]) -> dict[str, Array]:
        """The two costs of the superpixel at `pixel` by potential, then their "total". Empty outside the image."""
        if not all(0 <= at < size for at, size in zip(pixel, self.regions.shape, strict=True)):
            return {}
        charged = {name: costs[self.regions[pixel]] for name, costs in self.costs.items()}
        return charged | {"total": np.sum(list(charged.values()), axis=0)}

    def pull(self, potential: str) -> Array:
        """At each pixel, the cost of background minus the cost of object: above 0 the potential favours object."""
        costs = self.costs[potential]
        return (costs[:, 0] - costs[:, 1]).astype(np.float32)[self.regions]


def explain(result: Result, value: int, roles: Collection[str], progress: Progress) -> tuple[Charges, dict[str, Array]]:
    """The charges for the object class `value`, and the data of a layer for each of `roles`."""
    explanation = result.explanation
    charges = Charges(explanation.regions, explanation.costs(value))
    others = {
        PROBABILITY: lambda: result.probability,
        INTEREST_REGIONS: lambda: explanation.interest_regions(value)[explanation.regions],
        PAINT_NEXT: lambda: where_to_paint(result),
    }
    pictures = {}
    for done, role in enumerate(roles):
        progress(done / len(roles), "Explaining")
        pictures[role] = charges.pull(role) if role in POTENTIALS else others[role]()
    return charges, pictures
