"""What a potential is: one term of Eq. 1, for one object class."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

from pydantic import ConfigDict, Field, with_config

from ...image import Array
from .._experts.expert import CrossValidation, Expert
from .._experts.mixture import Evidence
from .._training import RegionSamples, Training
from ..settings import Settings


@dataclass(frozen=True)
class Target:
    """An object class: its number, and its objects' width in the finest pixel step of the first training image."""

    value: Annotated[int, Field(alias="value")]
    width: Annotated[float, Field(alias="width")]


@dataclass(frozen=True)
class PotentialTraining:
    """What a potential may learn from.

    `evidence` has an entry for each training image. `validations` and `region_samples` have one for each expert.
    `dropped` holds the classes that the first pass removes.
    """

    training: Training
    evidence: list[Evidence]
    validations: Sequence[CrossValidation]
    region_samples: list[RegionSamples | None]
    dropped: Array | None
    target: Target
    settings: Settings


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True)
class Potential(ABC):
    """A frozen dataclass of what the potential has learned, which may be nothing.

    Each field gives its key in the file as `Field(alias=...)`. All potentials share one object there, so their keys
    must differ. Files from before a potential existed load with its fields' defaults.
    """

    is_pairwise: ClassVar[bool] = False

    @classmethod
    def fit(cls, data: PotentialTraining) -> Self:
        """Learn from the painted images. The potentials do so side by side."""
        return cls()

    @abstractmethod
    def costs(self, evidence: Evidence, target: Target, settings: Settings) -> Array:
        """Each region's (n, 2) cost of background and of object, without the weight. It is computed once for an image.

        A pairwise potential gives the (E,) cost of cutting each edge, for every cut anew. If that is negative, the cut
        is not exact. Pass any statistic of the whole image through `evidence.superpixels.whole`, or tiles disagree.
        """

    def refined_odds(self, odds: Array, evidence: Evidence, target: Target, settings: Settings) -> Array:
        """The regions' log odds, with this potential's say in them. They give `Result.probability`."""
        return odds

    def is_sound(self, experts: Sequence[Expert]) -> bool:
        """Whether the arrays that it was loaded with fit these experts."""
        return True
