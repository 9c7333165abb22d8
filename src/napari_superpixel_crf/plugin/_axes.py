"""What the axes of a layer are, as letters: T, C, Z, Y and X, and 1 for an axis of length 1, which is none of them."""

from itertools import permutations

import numpy as np
from napari import layers

from ..errors import InputError

UNUSED = "1"
_ORDER = UNUSED + "CTZYX"
_FEW_CHANNELS = 16
_WORDS = {"row": "Y", "col": "X", "column": "X", "plane": "Z", "slice": "Z", "depth": "Z", "frame": "T"}


def layer_shape(layer: layers.Image | layers.Labels) -> tuple[int, ...]:
    """The shape at full resolution, without colour."""
    return tuple(layer.data.shape[: layer.ndim])


def axis_choices(layer: layers.Image) -> list[str]:
    """What the layer's axes could be. The first is the default: as they are labelled, or else a volume."""
    shape = layer_shape(layer)
    used = [axis for axis, length in enumerate(shape) if length > 1]
    if len(used) < 2:
        used = [len(shape) - 2, len(shape) - 1]

    def spread(letters: str) -> str:
        places = dict(zip(used, letters, strict=True))
        return "".join(places.get(axis, UNUSED) for axis in range(len(shape)))

    found = ["".join(leading) + "YX" for leading in permutations("ZTC", len(used) - 2)]
    found.sort(key=lambda axes: (axes != in_order(axes), "C" in axes))
    if len(used) == 3 and shape[used[-1]] <= _FEW_CHANNELS:
        found.append("YXC")
    by_place = "".join("CTZYX"[axis - len(shape)] for axis in used) if len(shape) <= 5 else ""
    first = [_labelled([str(layer.axis_labels[axis]) for axis in used]), by_place * by_place.endswith("YX")]
    return list(dict.fromkeys(map(spread, filter(None, first + found))))


def chosen_axes(layer: layers.Image | None, wanted: str) -> str:
    """The `wanted` axes if the layer can have them, or else its default. Empty if there is no way to read it."""
    choices = [] if layer is None else axis_choices(layer)
    return wanted if wanted in choices else next(iter(choices), "")


def check_axes(layer: layers.Image, axes: str) -> None:
    if not axes:
        raise InputError(f"{layer.name} has {layer.ndim} axes; split it into layers with 5 or fewer.")


def in_order(axes: str) -> str:
    """With channels first, strokes and results span the last axes, and napari repeats them along the others."""
    return "".join(sorted(axes, key=_ORDER.index))


def painted_axes(axes: str) -> str:
    """Those that strokes have."""
    return axes.replace("C", "").replace(UNUSED, "")


def reorder(layer: layers.Image | layers.Labels, axes: str) -> None:
    """Put a layer with these axes `in_order`. Its pixels are not copied."""
    order = sorted(range(len(axes)), key=lambda axis: _ORDER.index(axes[axis]))
    labels = tuple(layer.axis_labels[axis] if axes[axis] == UNUSED else axes[axis] for axis in order)
    if order != sorted(order):
        moved = {name: [getattr(layer, name)[i] for i in order] for name in ("scale", "translate", "units")}
        order += range(layer.ndim, len(layer.data.shape))  # colour
        layer.data = (
            [np.transpose(level, order) for level in layer.data]
            if layer.multiscale
            else np.transpose(layer.data, order)
        )
        for name, value in moved.items():
            setattr(layer, name, value)
    layer.axis_labels = labels


def differ_by_unused_axes(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    return first != second and [n for n in first if n > 1] == [n for n in second if n > 1]


def _labelled(labels: list[str]) -> str:
    """The letters that these labels stand for, or "". Of the two axes in the plane, the first counts as the rows."""
    letters = [_WORDS.get(label.lower().removesuffix("s"), label[:1].upper()) for label in labels]
    plane = [axis for axis, letter in enumerate(letters) if letter not in ("T", "C", "Z")]
    if len(plane) != 2 or not (plane[0] == len(labels) - 2 or {letters[axis] for axis in plane} == {"Y", "X"}):
        return ""
    letters[plane[0]], letters[plane[1]] = "YX"
    return "".join(letters) if len(set(letters)) == len(letters) else ""
