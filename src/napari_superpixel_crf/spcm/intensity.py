"""From any image to grey levels from 0 to 1, through one window that a whole set of images shares."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..image import Array, Image, as_image
from ..progress import Progress, silent
from ..regions.window import robust_range, scaled_planes
from .depth import Depth

Images = Sequence[Image | ArrayLike]
Masks = Sequence[ArrayLike | None]

_LUMA = (0.2125, 0.7154, 0.0721)
_SAMPLE = 2048  # pixels of each image
_BEYOND_UNIT = 100
# In windows. An image this far off is in other units, not merely bright.
_FARTHEST_MEDIAN, _FARTHEST_WHOLE = 50, 20


def to_grey(image: Image) -> Image:
    """Luma of three channels, or of 8-bit RGBA; the mean of any other number."""
    if image.n_channels == 1:
        return image
    if len(set(image.channel_units or ())) > 1:
        raise InputError(f"Channels in {image.channel_units} cannot be mixed to grey; choose one channel.")
    is_colour = image.n_channels == 3 or (image.n_channels == 4 and image.data.dtype == np.uint8)
    grey = np.zeros(image.shape, np.result_type(image.data.dtype, np.float32))
    with np.errstate(invalid="ignore"):  # opposite infinities leave a gap, which is filled later
        for channel, weight in enumerate(_LUMA if is_colour else [1 / image.n_channels] * image.n_channels):
            grey += image.data[..., channel] * grey.dtype.type(weight)
    return Image(grey, spacing=image.spacing)


def checked_mask(mask: ArrayLike, image: Image) -> Array:
    """The mask as an array, which has the image's shape and marks something."""
    mask = np.asarray(mask)
    if mask.shape != image.shape:
        raise InputError(f"The mask has shape {mask.shape} and the image {image.shape}; give a mask of that shape.")
    if not (mask > 0).any():
        raise InputError("The mask is empty; mark the region to describe, or give no mask.")
    return mask


def is_in_other_units(scaled: Array, depth: Depth, high: float) -> bool:
    """Whether an image cannot be meant for a window that ends at `high`, and is 0 to 1 in its `scaled` values."""
    least, most = scaled.min(), scaled.max()
    # Floats do not say what white is, so a picture from 0 to 1 is not stretched to a window of floats.
    too_dark = depth.white == 1 and high > _BEYOND_UNIT and least < most
    median = np.median(scaled.ravel()[:: 1 + scaled.size // _SAMPLE])
    return bool(too_dark or abs(median) > _FARTHEST_MEDIAN or max(least, -most) > _FARTHEST_WHOLE)


@dataclass(frozen=True)
class Window:
    """The grey values that become 0 and 1, in images of this depth.

    Channels with the `channel_names` are mixed to grey in that order, however they are stored.
    """

    low: float
    high: float
    depth: Depth
    channel_names: tuple[str, ...] = ()

    @classmethod
    def fit(cls, images: Images, masks: Masks | None = None, progress: Progress = silent) -> "Window":
        """The range of all the images, outliers aside, at the depth that most of them have."""
        samples, depths = [], []
        names: tuple[str, ...] = ()
        for index in range(len(images)):
            progress(index / len(images), "Finding the intensity window")
            image, mask = as_image(images[index]), None if masks is None else masks[index]
            names = names or image.channel_names or ()
            pixels = image.with_channel_order(names).data.reshape(-1, image.n_channels)
            if mask is not None:
                pixels = pixels[checked_mask(mask, image).ravel() > 0]
            chosen = pixels[np.random.default_rng(0).integers(len(pixels), size=_SAMPLE)]
            samples.append(to_grey(Image(chosen[None], -1, channel_units=image.channel_units)).data.ravel())
            depths.append(Depth.of(image))
        depth = Depth.of_all(depths)
        pooled = [values.astype(float) / own.gain_over(depth) for values, own in zip(samples, depths, strict=True)]
        low, high = robust_range(Image(np.array(pooled)))
        return cls(float(low[0]), float(high[0]), depth, names)

    def apply(self, image: Image) -> Array:
        """The image as a (Z, Y, X) float32 grey volume, clipped to the window."""
        depth = Depth.of(image)
        gain = depth.gain_over(self.depth)
        mixed = to_grey(image.with_channel_order(self.channel_names))
        grey = scaled_planes(mixed, np.array([self.low * gain]), np.array([self.high * gain]))[0]
        if is_in_other_units(grey, depth, self.high * gain):
            raise InputError(
                f"The image's values lie far outside the dictionary's window, {self.low:.4g} to {self.high:.4g}; "
                "convert it to those units, or fit a dictionary on images like it."
            )
        return np.clip(grey, 0, 1, out=grey)
