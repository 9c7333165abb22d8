"""The kinds of evidence that the local potential can learn from. A new expert takes a file, and a place here."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING

from .expert import Expert
from .filters import FilterExpert
from .paper import ColourExpert, ScanExpert
from .stain import StainExpert

EXPERTS: dict[str, tuple[type[Expert], ...]] = {
    "multiscale": (StainExpert, FilterExpert),
    "colour": (ColourExpert,),
    "pet-ct": (ScanExpert,),
}
"""The experts for each value of the setting `features`. The first gives the regions' appearance."""

ALL_EXPERTS = tuple(kind for kinds in EXPERTS.values() for kind in kinds)

if TYPE_CHECKING:
    AnyExpert = Expert
else:  # loading picks from the union by `kind`
    AnyExpert = reduce(or_, ALL_EXPERTS)
