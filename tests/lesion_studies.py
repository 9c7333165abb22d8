"""Small synthetic PET-CT studies with one ball of a lesion, in memory and on disk."""

from functools import cache
from pathlib import Path

import numpy as np
from pydicom.uid import generate_uid
from scans import write_file, write_series

from napari_superpixel_crf import Image
from napari_superpixel_crf.lesions.index import Case, LesionIndex


def ball_study(radius=12.0, suv=8.0, at=(0, 0, 30), spacing=(4, 4, 4), seed=0):
    """A cylinder of tissue 180 mm wide. `at` is the lesion's offset in mm from its middle."""
    z, y, x = np.meshgrid(
        *(np.arange(-half, half + 1e-6, step) for half, step in zip((40, 100, 100), spacing, strict=True)),
        indexing="ij",
    )
    body = np.hypot(y, x) < 90
    mask = (z - at[0]) ** 2 + (y - at[1]) ** 2 + (x - at[2]) ** 2 <= radius**2
    ct = np.where(body, 40.0 * mask, -1000) + np.random.default_rng(seed).normal(0, 0.1, mask.shape)
    channels = np.stack([ct, np.where(mask, suv, body)], axis=-1).astype(np.float32)
    return Image(channels, -1, spacing, ("HU", "SUV"), spacing_unit="mm"), mask.astype(np.uint8)


@cache
def ball_index():
    """Small and large lesions, with uptakes and places that have nothing to do with their size."""
    random = np.random.default_rng(0)
    cases = {
        f"{size}{number}": Case.of(
            *ball_study(radius + number / 4, 2.0 ** (1 + number), (0, *random.uniform(-45, 45, 2)))
        )
        for size, radius in (("small", 12), ("large", 17))
        for number in range(5)
    }
    return LesionIndex(cases, {name: Path(name) for name in cases})


def by_size(names):
    return {(first, second): first[0] == second[0] for first in names for second in names if first < second}


def write_study(folder):
    """A DICOM CT and PET under a study UID of their own. Returns the path of their mask."""
    mask = np.zeros((8, 24, 24), np.uint8)
    mask[2:6, 6:14, 10:18] = 1
    uid = generate_uid(entropy_srcs=[str(folder)])
    write_series(folder / "CT", 1024 + 60.0 * mask, spacing=(3, 2, 2), RescaleIntercept=-1024, StudyInstanceUID=uid)
    write_series(folder / "PET", 1000 + 7000.0 * mask, "PT", (3, 2, 2), StudyInstanceUID=uid)
    return write_file(folder / "mask.nii.gz", mask, (2, 2, 3))
