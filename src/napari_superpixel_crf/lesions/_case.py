"""What an index keeps of one study."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError
from ..image import Array, Image
from ..objects._suv import has_suv
from ._descriptor import describe_lesion
from ._lesion import THUMBNAIL_SIDE, Lesion, key_slices, thumbnail
from .table import lesion_table

_FIGURES = {
    "suv_max": "SUVmax {} g/mL",
    "suv_peak": "SUVpeak {} g/mL",
    "suv_mean": "SUVmean {} g/mL",
    "volume_ml": "Volume {} mL",
    "tlg": "TLG {} g",
}


@dataclass(frozen=True, eq=False)
class Case:
    """What is kept of a study. Only pixels go into it, and nothing from a file's header.

    Attributes
    ----------
    histograms
        1D arrays by name, which each sum to 1.
    centre
        The (z, y, x) index of the lesion's voxel that is nearest its centroid.
    thumbnail
        Shape (128, 128, 3), uint8 RGB: the lesion's central slice.
    slices
        Shape (5, 2, y, x), uint8: CT and PET on axial slices through the lesion, in pixels of 2.5 mm. The baselines
        read them.
    in_suv
        Whether the PET was in SUV. If not, it was divided by its mean over the body.
    measures
        The lesion's row of `lesion_table`, less what is not known: without SUV, only ``volume_ml``.
    scan
        A digest of the CT's middle slice, which tells studies of one name apart. Empty in files of version 1.
    region
        The (z, y, x) corner of the lesion's box in the study, and its mask there. None in files of version 1.
    """

    histograms: dict[str, Array]
    centre: tuple[int, ...]
    thumbnail: Array
    slices: Array
    in_suv: bool
    measures: dict[str, float] = field(default_factory=dict)
    scan: str = ""
    region: tuple[tuple[int, ...], Array] | None = None

    def figures(self, keys: Iterable[str] = _FIGURES) -> list[str]:
        """Put the measures into words.

        Parameters
        ----------
        keys
            Which of them, as columns of `lesion_table`.

        Returns
        -------
        lines : list
            A line for each that is known, with its unit.
        """
        lines = [_FIGURES[key].format(_rounded(self.measures[key])) for key in keys if key in self.measures]
        if (coverage := self.measures.get("pet_coverage", 1)) < 1:
            lines.append(f"PET covers {100 * coverage:.0f} %")
        return ["PET not in SUV"] * (not self.in_suv) + (lines or ["Not measured"])

    @classmethod
    def of(cls, image: Image, objects: Array, position: bool = True) -> Case:
        """Describe a study by its most prominent lesion.

        Parameters
        ----------
        image
            The study: a volume with a CT channel in HU and a PET channel. A spacing without a unit is taken as mm.
        objects
            A mask or numbered lesions, in the study's (z, y, x) shape. The one with the largest total uptake is
            described.
        position
            Whether the lesion's place in the body counts.

        Returns
        -------
        case : Case
            The lesion's histograms and pictures.

        Raises
        ------
        InputError
            If the study lacks a CT or a PET, or the mask is empty or does not fit.
        """
        lesion = Lesion.most_prominent(image, np.asarray(objects))
        centre = tuple(lesion.centre.tolist())
        histograms = describe_lesion(lesion, position)
        pictures = thumbnail(lesion), key_slices(lesion, position)
        corner = lesion.voxels.min(axis=0)
        inside = np.zeros(lesion.voxels.max(axis=0) - corner + 1, bool)
        inside[tuple((lesion.voxels - corner).T)] = True
        region = tuple(corner.tolist()), inside
        checked = image.with_suv_checked()
        measures = _measure(region_mask(region, image.shape), checked)
        return cls(histograms, centre, *pictures, has_suv(checked), measures, scan_digest(image), region)


def region_mask(region: tuple[tuple[int, ...], Array], shape: tuple[int, ...]) -> Array:
    """A `Case.region` as labels in its study's shape."""
    corner, inside = region
    mask = np.zeros(shape, np.uint8)
    box = mask[tuple(slice(start, start + size) for start, size in zip(corner, inside.shape, strict=True))]
    if box.shape != inside.shape:
        raise InputError("The indexed lesion lies outside this scan; remove the study, and add it again.")
    box[inside] = 1
    return mask


def digest(content: bytes) -> str:
    """Stands for the content without showing it."""
    return hashlib.sha256(content).hexdigest()[:24]


def scan_digest(image: Image) -> str:
    """Of the CT's middle slice."""
    ct = image.data[..., image.units.index("HU") if "HU" in image.units else 0]
    return digest(ct[len(ct) // 2].astype("<f4").tobytes())


def _measure(mask: Array, image: Image) -> dict[str, float]:
    if not has_suv(image):
        return {"volume_ml": int(mask.sum()) * math.prod(image.spacing_mm) / 1000} if image.spacing_mm else {}
    table = lesion_table(mask, image)
    return {key: float(table[key][0]) for key in (*_FIGURES, "pet_coverage") if np.isfinite(table[key][0])}


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def case_to_content(case: Case) -> dict[str, Any]:
    """The keys, here and in `LesionIndex.save`, are the file format."""
    return {
        "histograms": case.histograms,
        "centre": case.centre,
        "thumbnail": case.thumbnail,
        "slices": case.slices,
        "in_suv": case.in_suv,
        "measures": case.measures,
        "scan": case.scan,
        "region": case.region,
    }


def case_from_content(stored: dict[str, Any]) -> Case:
    z, y, x = map(int, stored["centre"])
    picture = stored["thumbnail"].reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3)
    slices = stored["slices"]
    if slices.ndim != 4 or slices.shape[1] != 2 or not slices.size or not picture.dtype == slices.dtype == np.uint8:
        raise ValueError("the pictures have the wrong shape or type")
    measures = {key: float(value) for key, value in stored.get("measures", {}).items()}
    scan = str(stored.get("scan", ""))
    if (region := stored.get("region")) is not None:
        corner, inside = region
        region = tuple(map(int, corner)), inside.astype(bool)
        if len(corner) != 3 or inside.ndim != 3 or min(corner) < 0:
            raise ValueError("the region is no box in a volume")
    return Case(dict(stored["histograms"]), (z, y, x), picture, slices, bool(stored["in_suv"]), measures, scan, region)
