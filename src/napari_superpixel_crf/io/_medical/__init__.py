"""Scans with a patient geometry: DICOM, NIfTI and NRRD."""

from typing import Any

from .._formats.raster import optional_module


def medical_module(name: str) -> Any:
    """Import one of the libraries of the extra `medical`."""
    return optional_module(name, "medical", "NIfTI, NRRD and DICOM")
