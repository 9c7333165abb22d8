"""Which class each object on show has, and shades of the classes' colours that stay clear on the image."""

import numpy as np
from napari import layers
from napari.utils.colormaps.standardize_color import transform_color

from ...crf.result import Result
from ...image import Array
from ...labels import MAX_CLASS, classes_by_value, object_values
from ...objects.measure import object_classes
from .live import LiveLoop

# Luminance and contrast as in WCAG 2, which asks for 3:1 between a graphic and its ground.
_CONTRAST = 3
_LIGHT = 0.33
_DARK = 0.08


def found_classes(loop: LiveLoop) -> tuple[int, ...]:
    """The classes that the objects on show may have. A kept model has its own."""
    kept = loop.outcome.model.object_classes if loop.outcome else ()
    return tuple(sorted({*object_values(loop.options.classes), *kept}))


def class_colours(loop: LiveLoop) -> dict[int, str]:
    """The colour of every class number."""
    classes = classes_by_value(range(1, MAX_CLASS + 1), loop.options.classes)
    return {value: kind.colour for value, kind in classes.items()}


def classes_by_id(result: Result, values: tuple[int, ...]) -> Array:
    """Each object's class among `values`, as uint8, with 0 for the id 0."""
    if len(values) > 1:
        return object_classes(result.objects, result.classes)
    by_id = np.full(int(result.objects.max()) + 1, values[0], np.uint8)  # spares the class of each pixel
    by_id[0] = 0
    return by_id


def blended(colour: str, lightness: float) -> str:
    """The colour, moved towards black at -1 or white at 1."""
    rgb = transform_color(colour)[0, :3]
    mixed = rgb + abs(lightness) * ((lightness > 0) - rgb)
    return "#" + bytes(np.rint(255 * mixed).astype(np.uint8)).hex()


def brightness(image: layers.Image) -> float:
    """The image's usual luminance on screen, from its thumbnail, which has the colour map and contrast applied."""
    luminance = _luminance(image.thumbnail[..., :3] / 255)
    picture = luminance[luminance.any(axis=1)][:, luminance.any(axis=0)]  # napari pads it to a square with black
    return float(np.median(picture)) if picture.size else 0.0


def clear_on(colour: str, ground: float) -> str:
    """The nearest shade that shows as a thin line on a ground of this luminance.

    On middle tones the hue does that, and either shade would be lost in the image's own darks or lights.
    """
    if _DARK < ground < _LIGHT:
        return colour
    for lightness in np.linspace(0, 1 if ground <= _DARK else -1, 21):
        shade = blended(colour, lightness)
        darker, lighter = sorted([float(_luminance(transform_color(shade)[0, :3])), ground])
        if lighter + 0.05 >= _CONTRAST * (darker + 0.05):
            break
    return shade


def _luminance(rgb: Array) -> Array:
    return rgb**2.2 @ np.array([0.2126, 0.7152, 0.0722])
