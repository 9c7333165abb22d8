"""Small synthetic DICOM series and NIfTI or NRRD files."""

import numpy as np
import SimpleITK as sitk
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, PositronEmissionTomographyImageStorage, generate_uid

NAME, BIRTH_DATE = "Quixote^Alonso", "19470929"
# 70 kg, and 140 MBq one half-life before the scan: 1000 Bq/mL is SUV 1.
DRUG = {"RadionuclideTotalDose": 140e6, "RadionuclideHalfLife": 3600, "RadiopharmaceuticalStartTime": "100000"}
PET = {"Units": "BQML", "DecayCorrection": "START", "PatientWeight": 70, "PatientSize": 1.75, "PatientSex": "M"}
TIMES = {"SeriesDate": "20240301", "SeriesTime": "110000", "AcquisitionTime": "110000"}


def write_series(
    folder, stored, modality="CT", spacing=(3, 2, 1), origin=(0, 0, 0), axes=(1, 0, 0, 0, 1, 0), drug=None, **tags
):
    """`spacing` is (z, y, x), and `origin` (x, y, z). A function gives a tag for each slice, and None leaves it out."""
    folder.mkdir(parents=True, exist_ok=True)
    series = generate_uid(entropy_srcs=[str(folder), modality, str(tags.get("SeriesNumber"))])
    normal = np.cross(axes[:3], axes[3:])
    paths = []
    for index, number in enumerate(np.random.default_rng(0).permutation(len(stored)).tolist()):
        data = Dataset()
        data.file_meta = FileMetaDataset()
        data.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        data.SOPClassUID = CTImageStorage if modality == "CT" else PositronEmissionTomographyImageStorage
        data.set_pixel_data(stored[index].astype(np.int16), "MONOCHROME2", 16)
        data.update(
            {"PatientName": NAME, "PatientBirthDate": BIRTH_DATE, "PatientID": "1", "SeriesDescription": NAME}
            | {"Modality": modality, "StudyInstanceUID": "1.2.3", "SeriesInstanceUID": series, "InstanceNumber": number}
            | {"ImagePositionPatient": (origin + index * spacing[0] * normal).astype(float).tolist()}
            | {"ImageOrientationPatient": list(axes), "PixelSpacing": list(spacing[1:])}
            | {"RescaleSlope": 1, "RescaleIntercept": 0}
        )
        if modality == "PT":
            data.RadiopharmaceuticalInformationSequence = [item := Dataset()]
            item.update(DRUG | (drug or {}))
        for key, value in ((PET | TIMES if modality == "PT" else {}) | tags).items():
            if value is not None:
                setattr(data, key, value(index) if callable(value) else value)
        paths.append(folder / f"{series[-8:]}{number}")
        data.save_as(paths[-1], enforce_file_format=True)
    return paths


def write_file(path, stored, spacing=(1, 2, 3), origin=(0, 0, 0), direction=None):
    """Here both `spacing` and `origin` are (x, y, z)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    volume = sitk.GetImageFromArray(stored)
    volume.SetSpacing(spacing)
    volume.SetOrigin(origin)
    volume.SetDirection(np.ravel(np.eye(3) if direction is None else direction).tolist())
    sitk.WriteImage(volume, path)
    return path


def write_study(folder):
    """A DICOM CT, stored from head to feet, with a coarser PET and the mask of a hot block that is off centre."""
    mask = np.zeros((8, 32, 32), np.uint8)
    mask[1:5, 6:18, 14:26] = 1
    ct = np.random.default_rng(0).normal(1024, 5, mask.shape) + 60 * mask
    place = {"origin": (40, -7, 100), "axes": (-1, 0, 0, 0, 1, 0)}
    write_series(folder / "CT", ct, spacing=(3, 2, 2), RescaleIntercept=-1024, **place)
    write_series(folder / "PET", 1000 + 7000.0 * mask[:, ::2, ::2], "PT", (3, 4, 4), (39, -6, 100), place["axes"])
    return write_file(folder / "mask.nii.gz", mask, (2, 2, 3), place["origin"], np.diag([-1.0, 1, -1]))
