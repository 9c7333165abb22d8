"""How the dock's layers look."""

from collections.abc import Iterable
from typing import Any

from ..labels import DEFAULT_CLASSES, PaintClass

_GREEN = "#19e68c"


def label_colours(by_value: dict[int, str]) -> list[str]:
    """Each value's colour, white if it has none. Given a dict, napari would first compile code for two seconds."""
    return ["transparent", *(by_value.get(value, "white") for value in range(1, max([255, *by_value]) + 1))]


def stroke_colours(classes: Iterable[PaintClass]) -> list[str]:
    return label_colours({kind.value: kind.colour for kind in classes})


STYLES: dict[str, dict[str, Any]] = {
    "mask": {"colormap": label_colours({1: _GREEN}), "opacity": 0.35},
    "objects": {"opacity": 0.6, "visible": False},
    "superpixels": {"colormap": label_colours({1: "#909090"}), "opacity": 0.6},
    "outlines": {"face_color": "transparent", "edge_color": _GREEN, "edge_width": 1, "opacity": 1.0},
    "strokes": {"colormap": stroke_colours(DEFAULT_CLASSES), "opacity": 0.8},
}
"""The arguments for each role's layer, from the bottom of the stack to the top. Other roles go above the objects."""
