"""Reading a DICOM SEG or RTSTRUCT as the labels of a scan."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..._files import reading
from ...errors import InputError
from ...geometry import Geometry
from ...image import Array
from ..records import PRODUCT
from . import medical_module
from .rtstruct import rtstruct_contents
from .seg import seg_contents
from .structures import Contents, Drawing, check_same, chosen, painted, source_headers, unvalidated
from .studies import standard_array
from .volumes import Volume, resample


def read_structures(path: Path, geometry: Geometry | None, rois: Sequence[str]) -> Array:
    """The id of each chosen structure in its voxels, in the standard order. All of our own files' are lesions."""
    if geometry is None:
        raise InputError(f"{path} places its labels in a patient; give it with the scan that it was drawn on.")
    with unvalidated(), reading(path, "DICOM SEG or RTSTRUCT"):
        dataset = medical_module("pydicom").dcmread(path, force=True)
        contents = _contents(dataset)
        sources = source_headers(geometry)
        studies, frames = ([own.get(uid) for _, own in sources] for uid in ("StudyInstanceUID", "FrameOfReferenceUID"))
        check_same(path, "study", [dataset.get("StudyInstanceUID")], studies)
        structures = contents.structures
        if dataset.get("Manufacturer") != PRODUCT or (rois and structures):
            structures = chosen(path, structures, rois)
        numbers = [structure.number for structure in structures]
        check_same(path, "frame of reference", map(contents.frames.get, numbers), frames)
        referenced = next((grid for grid, own in sources if own.get("SeriesInstanceUID") in contents.series), None)
        drawing = contents.draw(numbers, geometry, referenced) if numbers else Drawing(geometry, {})
    volume = Volume(painted(structures, drawing), drawing.grid)
    return standard_array(resample(volume, geometry, nearest=True), geometry)


def _contents(dataset: Any) -> Contents:
    if dataset.Modality not in ("SEG", "RTSTRUCT"):
        raise InputError(f"{dataset.filename} is DICOM, but no SEG or RTSTRUCT; give one of those as labels.")
    return seg_contents(dataset) if dataset.Modality == "SEG" else rtstruct_contents(dataset)
