"""How the dock's layers look."""

from collections.abc import Iterable
from typing import Any

from ..classes import DEFAULT_CLASSES, PaintClass

_GREEN = "#19e68c"


def label_colours(by_value: dict[int, str]) -> dict[int | None, str]:
    return {0: "transparent", None: "white"} | by_value


def stroke_colours(classes: Iterable[PaintClass]) -> dict[int | None, str]:
    return label_colours({kind.value: kind.colour for kind in classes})


STYLES: dict[str, dict[str, Any]] = {
    "mask": {"colormap": label_colours({1: _GREEN}), "opacity": 0.35},
    "objects": {"opacity": 0.6, "visible": False},
    "superpixels": {"colormap": label_colours({1: "#909090"}), "opacity": 0.6},
    "outlines": {"face_color": "transparent", "edge_color": _GREEN, "edge_width": 1, "opacity": 1.0},
    "strokes": {"colormap": stroke_colours(DEFAULT_CLASSES), "opacity": 0.8},
}
"""The arguments for each role's layer, from the bottom of the stack to the top. Other roles go above the objects."""
