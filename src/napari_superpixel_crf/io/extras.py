"""The readers that are installed only with an extra."""

from importlib import import_module
from typing import Any

from ..errors import InputError


def medical_module(name: str) -> Any:
    return _optional(name, "medical", "NIfTI, NRRD and DICOM")


def microscopy_module(name: str) -> Any:
    return _optional(name, "microscopy", "CZI, ND2 and LIF")


def _optional(name: str, extra: str, formats: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        command = f'pip install "napari-superpixel-crf[{extra}]"'
        raise InputError(f"{formats} files need {name.partition('.')[0]}; install it with: {command}") from error
