"""The potentials of Eq. 1.

The weights in `Settings` are their list: the field `<name>_weight` belongs to the `POTENTIAL` of `<name>.py` here.
"""

from importlib import import_module

from ..settings import Settings
from .potential import Potential

WEIGHTS = {field.removesuffix("_weight"): field for field in Settings.model_fields if field.endswith("_weight")}
"""Each potential's field of `Settings`."""

POTENTIALS: dict[str, type[Potential]] = {name: import_module(f".{name}", __name__).POTENTIAL for name in WEIGHTS}
