"""The entries in File > Open Sample."""

from .. import samples
from .conversion import LayerData, as_layer_data
from .palette import STYLES


def immunohistochemistry() -> list[LayerData]:
    return with_strokes(samples.immunohistochemistry())


def synthetic_nuclei() -> list[LayerData]:
    return with_strokes(samples.synthetic_nuclei())


def with_strokes(sample: samples.Sample) -> list[LayerData]:
    """The image, and its strokes under the name by which the dock finds them."""
    (image,) = as_layer_data(sample.image, sample.name)
    placement = {key: image[1][key] for key in ("scale", "units")}
    return [image, (sample.strokes, {"name": f"{sample.name} strokes", **placement, **STYLES["strokes"]}, "labels")]
