"""The entries in File > Open Sample."""

from .. import samples
from .layer_data import LayerData, as_layer_data
from .palette import STYLES


def immunohistochemistry() -> list[LayerData]:
    return with_strokes(samples.immunohistochemistry())


def synthetic_nuclei() -> list[LayerData]:
    return with_strokes(samples.synthetic_nuclei())


def thorax_phantom() -> list[LayerData]:
    return with_strokes(samples.thorax_phantom())


def with_strokes(sample: samples.Sample) -> list[LayerData]:
    """The image, and its strokes under the name by which the dock finds them."""
    images = as_layer_data(sample.image, sample.name)
    placement = {key: images[0][1][key][-sample.image.ndim :] for key in ("scale", "units")}
    return [*images, (sample.strokes, {"name": f"{sample.name} strokes", **placement, **STYLES["strokes"]}, "labels")]
