"""The kinds of evidence that the local potential can learn from. A new expert takes a file, and a place here."""

from .expert import Expert
from .filters import FilterExpert
from .paper import ColourExpert, ScanExpert
from .stain import StainExpert

AnyExpert = StainExpert | FilterExpert | ColourExpert | ScanExpert

EXPERTS: dict[str, tuple[type[Expert], ...]] = {
    "multiscale": (StainExpert, FilterExpert),
    "colour": (ColourExpert,),
    "pet-ct": (ScanExpert,),
}
"""The experts for each value of the setting `features`. The first says how regions look."""
