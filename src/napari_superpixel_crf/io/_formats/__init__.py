"""One reader for each kind of image file. A module here that lists its `FORMATS` is found by itself."""

import pkgutil
from importlib import import_module

from .raster import Format


def find_formats() -> list[Format]:
    """Those of every module but the private ones, which are slow to import."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    found = [own for name in names for own in getattr(import_module(f"{__name__}.{name}"), "FORMATS", ())]
    return sorted(found, key=lambda own: -len(own.suffixes))  # so that messages name TIFF first
