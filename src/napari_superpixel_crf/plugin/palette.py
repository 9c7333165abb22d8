"""What the values in the dock's layers mean, and how they look."""

from typing import Any, NamedTuple

from ..annotation import BACKGROUND, OBJECT

OTHER = 3
LOST, GAINED, AGREED = 1, 2, 3


class StrokeClass(NamedTuple):
    name: str
    colour: str
    help: str


CLASSES = {
    BACKGROUND: StrokeClass("Background", "#2f9bff", "What lies around the objects. For cells: the cytoplasm."),
    OBJECT: StrokeClass("Object", "#ffb000", "What you want to find. For cells: the nuclei."),
    OTHER: StrokeClass("Other", "#ff5fa2", "Optional: a second kind of background. For cells: the bare slide."),
}


def _colours(by_value: dict[int, str]) -> dict[int | None, str]:
    return {0: "transparent", None: "white"} | by_value


STYLES: dict[str, dict[str, Any]] = {
    "mask": {"colormap": _colours({1: "#19e68c"}), "opacity": 0.35},
    "objects": {"opacity": 0.6, "visible": False},
    "difference": {"colormap": _colours({LOST: "#ff2bd6", GAINED: "#ffee00", AGREED: "#ffffff55"}), "opacity": 0.9},
    "superpixels": {"colormap": _colours({1: "#909090"}), "opacity": 0.6},
    "outlines": {"face_color": "transparent", "edge_color": "#19e68c", "edge_width": 1, "opacity": 1.0},
    "strokes": {"colormap": _colours({value: kind.colour for value, kind in CLASSES.items()}), "opacity": 0.8},
}
"""The arguments for each role's layer, from the bottom of the stack to the top."""
