"""Images with example strokes, for the demo and napari's sample menu. None needs a download."""

import itertools
from dataclasses import dataclass

import numpy as np
import skimage.data
import skimage.draw
from numpy.typing import ArrayLike
from scipy import ndimage

from .image import Array, Image
from .labels import BACKGROUND, OBJECT

_Line = tuple[tuple[int, int], ...]
"""The (y, x) corners of a stroke."""

# Model-labelled: these show where a user might paint, and are not ground truth.
_IHC_NUCLEI: tuple[_Line, ...] = (
    ((32, 445), (43, 449)),
    ((35, 484), (46, 485)),
    ((112, 421), (108, 428)),
    ((136, 493), (141, 492)),
    ((183, 305), (176, 309)),
    ((196, 9), (188, 12)),
    ((229, 101), (230, 105)),
    ((251, 106), (255, 110)),
    ((255, 366), (268, 368)),
    ((270, 290), (277, 294)),
    ((288, 316), (293, 319)),
    ((289, 354), (294, 360)),
    ((352, 187), (359, 189)),
    ((393, 178), (392, 183)),
    ((408, 357), (411, 361)),
    ((421, 213), (430, 220)),
)
_IHC_BACKGROUND: tuple[_Line, ...] = (
    ((20, 215), (60, 245), (100, 262)),
    ((40, 30), (40, 62)),
    ((100, 325), (150, 352)),
    ((70, 470), (130, 472)),
    ((205, 345), (210, 375), (200, 400)),
    ((290, 135), (298, 150), (312, 185)),
    ((300, 60), (325, 75)),
    ((320, 20), (380, 25)),
    ((335, 222), (335, 245)),
    ((395, 295), (405, 325), (430, 325)),
    ((405, 440), (440, 455)),
    ((450, 395), (490, 400)),
)

_LUNG_FIELD = 3
# Ellipsoids, each drawn over the last: the (z, y, x) centre and radii in mm, then HU and SUV.
_THORAX = (
    ((0, 142, 0), (1e4, 6, 170), 200, 0.0),  # couch
    ((0, 0, 0), (1e4, 122, 172), -100, 0.35),  # fat
    ((0, 0, 0), (1e4, 108, 156), 45, 0.7),  # muscle
    ((0, 0, 0), (1e4, 75, 45), 40, 1.5),  # mediastinum
    ((-10, 5, -80), (130, 82, 54), -820, 0.4),  # right lung
    ((-10, 5, 80), (130, 82, 54), -820, 0.4),  # left lung
    ((-35, -30, 10), (55, 42, 45), 45, 2.0),  # heart
    ((0, 78, 0), (1e4, 17, 17), 450, 1.1),  # spine
)


@dataclass(frozen=True)
class Sample:
    """An image with strokes to train on.

    Attributes
    ----------
    name
        What menus and layers call it.
    image
        The pixels, with their spacing and channels.
    strokes
        uint8, in the image's spatial shape: 0 unpainted, 1 background, 2 object, 3 and up further classes.
    instances
        The true object ids as int32 in the same shape, or None if they are unknown.
    """

    name: str
    image: Image
    strokes: Array
    instances: Array | None = None


def immunohistochemistry() -> Sample:
    """scikit-image's stained colon glands, with strokes on nuclei and on the cytoplasm, stroma and slide.

    Returns
    -------
    sample : Sample
        512 × 512 pixels of uint8 RGB. The strokes are model-labelled, and there are no true objects.
    """
    image = Image(skimage.data.immunohistochemistry(), channel_axis=-1, channel_names=("red", "green", "blue"))
    strokes = np.zeros(image.shape, np.uint8)
    strokes[_brush(image.shape, _IHC_BACKGROUND)] = BACKGROUND
    strokes[_brush(image.shape, _IHC_NUCLEI)] = OBJECT
    return Sample("immunohistochemistry", image, strokes)


def synthetic_nuclei(
    seed: int = 0,
    shape: tuple[int, ...] = (384, 384),
    n_nuclei: int = 60,
    radius: float = 11.0,
    brightness: float = 1.0,
) -> Sample:
    """A simulated 16-bit fluorescence image of nuclei, some touching and some dim, on an uneven background.

    Parameters
    ----------
    seed
        The same seed gives the same sample.
    shape
        Two or three lengths.
    n_nuclei
        The number of nuclei, or fewer if they do not fit. 0 gives an empty field.
    radius
        The typical radius in pixels.
    brightness
        The exposure. It changes the signal and its noise, and leaves the nuclei where they are.

    Returns
    -------
    sample : Sample
        One uint16 channel with pixels of 0.5 µm, strokes in up to eight nuclei and on the background, and the true ids.
    """
    rng = np.random.default_rng(seed)
    instances = _place_ellipsoids(rng, shape, n_nuclei, radius)
    levels = np.concatenate([[0], rng.uniform(120, 400, instances.max())])
    chromatin = 1 + 0.15 * _smooth_noise(rng, shape, radius / 7)
    haze = 60 * np.exp(0.2 * _smooth_noise(rng, shape, 4 * radius))
    photons = ndimage.gaussian_filter(levels[instances] * chromatin.clip(0), 1.0) + haze
    counts = 100 + rng.poisson(brightness * photons) + rng.normal(0, 4, shape)
    pixels = counts.round().clip(0, 2**16 - 1).astype(np.uint16)
    image = Image(pixels, spacing=(0.5,) * len(shape), spacing_unit="µm", channel_names=("nuclei",))
    return Sample("synthetic nuclei", image, _strokes_from_truth(instances), instances)


def thorax_phantom(seed: int = 0, shape: tuple[int, int, int] = (40, 128, 128), n_lesions: int = 2) -> Sample:
    """A synthetic PET-CT of a chest on a couch, 160 mm long and 384 mm wide. It shows no patient.

    The strokes lie on the slice through each lesion: 1 mediastinum and chest wall, 2 lesion, 3 lung field and air.

    Parameters
    ----------
    seed
        Sets the lesions' places, sizes and uptake, and the noise.
    shape
        The (z, y, x) voxel counts.
    n_lesions
        From 0 to 2: one in each lung.

    Returns
    -------
    sample : Sample
        Two float32 channels, CT in HU and PET in SUV, with a spacing in mm, strokes and the true ids.
    """
    rng = np.random.default_rng(seed)
    spacing = np.array([160, 384, 384]) / shape
    z, y, x = np.ix_(*(np.float32((np.arange(n) - (n - 1) / 2) * step) for n, step in zip(shape, spacing, strict=True)))

    def ellipsoid(centre: ArrayLike, radii: ArrayLike) -> Array:
        (cz, cy, cx), (rz, ry, rx) = np.asarray(centre, np.float32), np.asarray(radii, np.float32)
        return ((z - cz) / rz) ** 2 + ((y - cy) / ry) ** 2 + ((x - cx) / rx) ** 2 < 1

    ct = np.full(shape, -1000, np.float32)
    pet = np.zeros(shape, np.float32)
    for centre, radii, density, uptake in _THORAX:
        inside = ellipsoid(centre, radii)
        ct[inside] = density
        pet[inside] = uptake
    instances = np.zeros(shape, np.int32)
    for number, side in enumerate(rng.permutation([-1, 1])[:n_lesions], start=1):
        place = rng.uniform(-40, 40), rng.uniform(-25, 35), side * rng.uniform(72, 90)
        inside = ellipsoid(place, rng.uniform(13, 24) / number**0.3 * rng.uniform(0.85, 1.15, 3))
        ct[inside] = 35
        pet[inside] = rng.uniform(6, 12)
        instances[inside] = number
    is_air = ct < -500
    ct = ndimage.gaussian_filter(ct, 1 / spacing) + 12 * rng.standard_normal(shape, np.float32)
    pet *= 1 + 0.4 * rng.standard_normal(shape, np.float32)
    pet = ndimage.gaussian_filter(pet, 3 / spacing).clip(0)
    image = Image(
        np.stack([ct, pet], axis=-1),
        -1,
        spacing.tolist(),
        ("HU", "SUV"),
        channel_names=("CT", "PET"),
        spacing_unit="mm",
    )
    return Sample("synthetic thorax", image, _thorax_strokes(instances, is_air), instances)


def _brush(shape: tuple[int, ...], lines: tuple[_Line, ...]) -> Array:
    painted = np.zeros(shape, bool)
    for line in lines:
        for start, end in itertools.pairwise(line):
            painted[skimage.draw.line(*start, *end)] = True
    return ndimage.binary_dilation(painted, iterations=2)


def _smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], sigma: float) -> Array:
    """Noise with a standard deviation of about 1, which varies over `sigma` pixels."""
    spectrum = ndimage.fourier_gaussian(np.fft.fftn(rng.normal(size=shape)), sigma)
    noise = np.fft.ifftn(spectrum).real
    return noise / np.sqrt(np.mean(noise**2))


def _place_ellipsoids(rng: np.random.Generator, shape: tuple[int, ...], count: int, radius: float) -> Array:
    """Drop ellipsoids at random, and keep those that at most graze an earlier one."""
    instances = np.zeros(shape, np.int32)
    placed = 0
    for _ in range(20 * count):
        centre = rng.uniform(0, shape)
        radii = radius * rng.uniform(0.75, 1.25, len(shape))
        rotation = np.linalg.qr(rng.normal(size=(len(shape), len(shape))))[0]
        reach = radii.max() + 1
        box = tuple(slice(max(int(c - reach), 0), min(int(c + reach), n)) for c, n in zip(centre, shape, strict=True))
        offsets = np.moveaxis(np.mgrid[box], 0, -1) - centre
        inside = np.linalg.norm(offsets @ rotation / radii, axis=-1) < 1
        free = inside & (instances[box] == 0)
        if free.sum() > 0.95 * inside.sum():
            placed += 1
            instances[box][free] = placed
        if placed == count:
            break
    return instances


def _strokes_from_truth(instances: Array) -> Array:
    """Dabs in the first eight nuclei, and three lines across the background that stop short of any nucleus."""
    strokes = np.zeros(instances.shape, np.uint8)
    for row in np.linspace(0, instances.shape[-2], 5)[1:-1].astype(int):
        strokes[..., row : row + 3, :] = BACKGROUND
    strokes[ndimage.binary_dilation(instances > 0, iterations=2)] = 0
    for number, box in enumerate(ndimage.find_objects(instances, max_label=8), start=1):
        if box is not None:
            depth = ndimage.distance_transform_edt(np.pad(instances[box] == number, 1))[(slice(1, -1),) * len(box)]
            strokes[box][depth > 0.5 * depth.max()] = OBJECT
    return strokes


def _thorax_strokes(instances: Array, is_air: Array) -> Array:
    """Each lesion's middle slice has a dab in it, and three lines across the chest that stop short of every edge."""
    strokes = np.zeros(instances.shape, np.uint8)
    boxes = ndimage.find_objects(instances)
    for z in [(box[0].start + box[0].stop) // 2 for box in boxes] or [len(instances) // 2]:
        rows = (np.array([0.38, 0.5, 0.62]) * instances.shape[1]).astype(int)
        clear = ~ndimage.binary_dilation(instances[z] > 0, iterations=3)
        for value, side in ((BACKGROUND, ~is_air[z]), (_LUNG_FIELD, is_air[z])):
            strokes[z, rows] += np.uint8(value) * (
                (ndimage.binary_erosion(side) & clear)[rows] & (strokes[z, rows] == 0)
            )
        strokes[z][ndimage.binary_erosion(instances[z] > 0)] = OBJECT
    return strokes
