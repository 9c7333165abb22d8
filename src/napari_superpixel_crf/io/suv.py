"""Supplying or correcting what a PET's SUV is derived from, and keeping that in a small file with the study."""

from ._medical.studies import suv_file
from ._medical.suv_inputs import SuvInputs, read_suv_inputs, write_suv_inputs

__all__ = ["SuvInputs", "read_suv_inputs", "suv_file", "write_suv_inputs"]
