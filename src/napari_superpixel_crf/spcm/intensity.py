"""From any image to grey levels from 0 to 1, through one window that a whole set of images shares."""

from dataclasses import dataclass

import numpy as np

from .._progress import Progress, silent
from ..errors import InputError
from ..image import Array, Image
from ..regions._window import robust_range, scaled_planes
from ._depth import BitDepth, is_in_other_units
from ._image_sets import Images, Masks, checked_mask, each_image

_LUMA = (0.2125, 0.7154, 0.0721)  # scikit-image's; its `rgb2gray` would also rescale integers
_SAMPLE = 2048  # pixels of each image


@dataclass(frozen=True)
class Window:
    """The grey values that become 0 and 1.

    Attributes
    ----------
    low
        The value that becomes 0, in the units of the images that the window was fitted on.
    high
        The value that becomes 1.
    depth
        The bit depth of those images. The window is rescaled for an image of another.
    channel_names
        Channels with these names are mixed to grey in this order, however they are stored.
    """

    low: float
    high: float
    depth: BitDepth
    channel_names: tuple[str, ...] = ()

    @classmethod
    def fit(cls, images: Images, masks: Masks | None = None, progress: Progress = silent) -> "Window":
        """Find the range of all the images, outliers aside, at the depth that most of them have.

        Parameters
        ----------
        images
            At least one. A 2D array stands for a grey image.
        masks
            For each image, None or an array of its spatial shape that is positive where pixels count.
        progress
            Called with the share that is done, from 0 to 1, and the step's name. It cancels by raising `Cancelled`.

        Returns
        -------
        window : Window
            From the 0.1 to the 99.9 percentile of a seeded sample of the pixels.

        Raises
        ------
        InputError
            If a mask is empty or does not fit, an image's channels differ in unit, or its bit depth cannot be told.
        """
        samples = []
        depths = []
        names: tuple[str, ...] = ()
        for index, image in enumerate(each_image(images, progress, "Finding the intensity window")):
            mask = None if masks is None else masks[index]
            names = names or image.channel_names or ()
            pixels = image.with_channel_order(names).data.reshape(-1, image.n_channels)
            if mask is not None:
                pixels = pixels[checked_mask(mask, image).ravel() > 0]
            chosen = pixels[np.random.default_rng(0).integers(len(pixels), size=_SAMPLE)]
            samples.append(to_grey(Image(chosen[None], -1, channel_units=image.channel_units)).data.ravel())
            depths.append(BitDepth.from_image(image))
        depth = BitDepth.pooled(depths)
        pooled = [values.astype(float) / own.gain_over(depth) for values, own in zip(samples, depths, strict=True)]
        low, high = robust_range(Image(np.array(pooled)))
        return cls(float(low[0]), float(high[0]), depth, names)

    def apply(self, image: Image) -> Array:
        """Turn an image into grey levels, clipped to the window.

        Parameters
        ----------
        image
            A 2D or 3D image with any channels.

        Returns
        -------
        grey : ndarray
            Shape (z, y, x), float32 from 0 to 1. A 2D image is one slice.

        Raises
        ------
        InputError
            If the values lie far outside the window, the channels differ in unit, or the bit depth cannot be told.
        """
        depth = BitDepth.from_image(image)
        gain = depth.gain_over(self.depth)
        mixed = to_grey(image.with_channel_order(self.channel_names))
        grey = scaled_planes(mixed, np.array([self.low * gain]), np.array([self.high * gain]))[0]
        if is_in_other_units(grey, depth, self.high * gain):
            raise InputError(
                f"The image's values lie far outside the dictionary's window, {self.low:.4g} to {self.high:.4g}; "
                "convert it to those units, or fit a dictionary on images like it."
            )
        return np.clip(grey, 0, 1, out=grey)


def to_grey(image: Image) -> Image:
    """Mix the channels: luma of three, or of 8-bit RGBA, and the mean of any other number.

    Parameters
    ----------
    image
        A 2D or 3D image.

    Returns
    -------
    grey : Image
        One channel of floats on the scale of the input. An image of one channel comes back as it is.

    Raises
    ------
    InputError
        If the channels have different units.
    """
    if image.n_channels == 1:
        return image
    if len(set(image.units)) > 1:
        raise InputError(f"Channels in {image.channel_units} cannot be mixed to grey; choose one channel.")
    is_colour = image.n_channels == 3 or (image.n_channels == 4 and image.data.dtype == np.uint8)
    grey = np.zeros(image.shape, np.result_type(image.data.dtype, np.float32))
    with np.errstate(invalid="ignore"):  # opposite infinities leave a gap, which is filled later
        for channel, weight in enumerate(_LUMA if is_colour else [1 / image.n_channels] * image.n_channels):
            grey += image.data[..., channel] * grey.dtype.type(weight)
    return Image(grey, spacing=image.spacing)
