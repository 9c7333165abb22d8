"""Applying a model to an image larger than memory, in overlapping tiles, and training on parts of one."""

from ..io.pyramids import FORMATS
from ._annotated import Regions, annotated_regions
from ._run import check_tileable, is_tileable, predict_slide, slide_paths
from ._tissue import map_slide, tissue_paths

__all__ = [
    "FORMATS",
    "Regions",
    "annotated_regions",
    "check_tileable",
    "is_tileable",
    "map_slide",
    "predict_slide",
    "slide_paths",
    "tissue_paths",
]
