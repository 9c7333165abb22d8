"""Scans with a patient geometry: DICOM, NIfTI and NRRD."""
