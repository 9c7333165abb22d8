"""Synthetic inputs, shared by the benchmarks."""

import math
import sys
from pathlib import Path

import numpy as np
import SimpleITK
import tifffile
from scipy import ndimage

from napari_superpixel_crf import Image
from napari_superpixel_crf.samples import synthetic_nuclei, thorax_phantom

SEED = 4100  # one that no setting was chosen on
PIXELS_PER_NUCLEUS = 2300
TEXTURES = {"fine": 1.5, "coarse": 4.0}
N_TEXTURES, N_STUDIES = 12, 4


def nuclei(shape, index=0):
    return synthetic_nuclei(SEED + index, shape, math.prod(shape) // PIXELS_PER_NUCLEUS)


def crowd(count):
    """Any number of small nuclei, up to 10,000, in an image of the same size."""
    return synthetic_nuclei(SEED, (1536, 1536), count, radius=4.5)


def texture(shape, index):
    """Smooth noise, of each of `TEXTURES` in turn."""
    noise = np.random.default_rng(SEED + index).standard_normal(shape, np.float32)
    field = ndimage.gaussian_filter(noise, list(TEXTURES.values())[index % len(TEXTURES)])
    return Image(np.clip(128 + 40 * field / field.std(), 0, 255).astype(np.uint8))


def write_textures(folder, shape):
    """A folder of class folders."""
    for index in range(N_TEXTURES):
        place = folder / "textures" / list(TEXTURES)[index % len(TEXTURES)]
        place.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(place / f"{index}.tif", texture(shape, index).data[..., 0])
    return folder / "textures"


def write_studies(folder, shape):
    """A folder of PET-CT studies, each with its mask."""
    for index in range(N_STUDIES):
        sample, place = thorax_phantom(SEED + index, shape), folder / "studies" / f"case{index}"
        place.mkdir(parents=True)
        ct, pet = np.moveaxis(sample.image.data, -1, 0)
        for name, voxels in (("ct", ct), ("suv", pet), ("mask", np.uint8(sample.instances > 0))):
            volume = SimpleITK.GetImageFromArray(voxels)
            volume.SetSpacing(sample.image.spacing[::-1])
            SimpleITK.WriteImage(volume, place / f"{name}.nii")
    return folder / "studies"


def write_whole_study(folder, shape):
    """A PET-CT as a scanner gives it, in DICOM and in NIfTI, with its strokes. The PET has a coarser grid."""
    sys.path.append(str(Path(__file__).parents[1]))
    from scans import write_file, write_series

    sample = thorax_phantom(SEED, shape)
    ct, pet = np.moveaxis(sample.image.data, -1, 0)
    ct, pet = ct.astype(np.int16), pet[::2, ::4, ::4]
    steps = np.multiply(sample.image.spacing, (2.5, 1, 1))
    write_series(folder / "dicom" / "CT", ct, spacing=steps.tolist())
    write_series(folder / "dicom" / "PET", 1000 * pet, "PT", (steps * (2, 4, 4)).tolist())
    for name, voxels, spacing in (("ct", ct, steps), ("suv", pet, steps * (2, 4, 4))):
        write_file(folder / "nifti" / f"{name}.nii", voxels, spacing[::-1].tolist())
    np.savez_compressed(folder / "strokes.npz", sample.strokes)


def write_tissue(folder, shape):
    """An image whose halves have two textures, and a stroke in each."""
    halves = [texture((shape[0], shape[1] // 2), index).data[..., 0] for index in range(2)]
    pixels = np.hstack(halves)
    strokes = np.zeros_like(pixels)
    for value, left in enumerate((shape[1] // 8, 5 * shape[1] // 8), 1):
        strokes[shape[0] // 8 : -shape[0] // 8 : 16, left : left + shape[1] // 4] = value
    tifffile.imwrite(folder / "tissue.tif", pixels)
    tifffile.imwrite(folder / "tissue-strokes.tif", strokes)


def write_nuclei(folder, shape):
    """Folders of RGB images, their strokes and their true objects: one field, mirrored in four ways."""
    sample = nuclei(shape)
    grey = sample.image.data / np.float32(sample.image.data.max())
    noise = np.random.default_rng(SEED).integers(0, 8, (*shape, 3), np.uint8)
    stained = (np.float32([240, 215, 230]) - grey * np.float32([170, 190, 100])).astype(np.uint8) + noise
    for name, pixels in (("images", stained), ("strokes", sample.strokes), ("truth", sample.instances)):
        (folder / name).mkdir()
        for index, axes in enumerate([(), 0, 1, (0, 1)]):
            tifffile.imwrite(folder / name / f"{index}.tif", np.flip(pixels, axes))
