"""The kinds of evidence that the local potential can learn from. A new expert takes a file, and a place here."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from ..settings import Settings
from .expert import Expert
from .filters import FilterExpert
from .paper import ColourExpert, ScanExpert
from .pretrained import PretrainedExpert
from .stain import StainExpert

EXPERTS: dict[str, tuple[type[Expert], ...]] = {
    "multiscale": (StainExpert, FilterExpert),
    "colour": (ColourExpert,),
    "pet-ct": (ScanExpert,),
}
"""The experts for each value of the setting `features`. The first gives the regions' appearance."""

ALL_EXPERTS = (*(kind for kinds in EXPERTS.values() for kind in kinds), PretrainedExpert)

if TYPE_CHECKING:
    AnyExpert = Expert
else:  # loading picks from the union by `kind`
    AnyExpert = reduce(or_, ALL_EXPERTS)


def experts_for(settings: Settings) -> tuple[type[Expert], ...]:
    """The experts that a model with these settings trains."""
    return EXPERTS[settings.features] + (PretrainedExpert,) * settings.pretrained
