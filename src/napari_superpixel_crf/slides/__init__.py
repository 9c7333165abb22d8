"""Applying a model to an image larger than memory, in overlapping tiles."""

from ._run import FORMATS, check_tileable, is_tileable, predict_slide, slide_paths

__all__ = ["FORMATS", "check_tileable", "is_tileable", "predict_slide", "slide_paths"]
