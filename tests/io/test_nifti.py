import nibabel
import numpy as np
import pytest

from napari_superpixel_crf import InputError, read_image
from napari_superpixel_crf.io.masks import read_labels, write_labels

RAMP = np.arange(4 * 5 * 6, dtype=np.int16).reshape(4, 5, 6)
QFORM = np.diag([2.0, 3, 4, 1])
SFORM = np.array([[0, -3, 0, 20], [2, 0, 0, -7], [0, 0, 4, 5], [0, 0, 0, 1.0]])
TILTED = np.array([[2, 0, 0, 1], [0, 3, 2, 2], [0, 0, 4, 3], [0, 0, 0, 1.0]])


def save(path, voxels=RAMP, sform=SFORM, codes=(1, 1), kind=nibabel.Nifti1Image, unit="mm"):
    volume = kind(voxels, None)
    volume.set_qform(QFORM, codes[0])
    volume.set_sform(sform, codes[1])
    volume.header.set_xyzt_units(unit)
    nibabel.save(volume, path)
    return path


@pytest.mark.parametrize("kind", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize(("sform", "codes"), [*((SFORM, (1, code)) for code in range(5)), (TILTED, (0, 2))])
def test_a_mask_lands_where_the_sform_or_else_the_qform_puts_its_scan(tmp_path, kind, sform, codes):
    image = read_image(save(tmp_path / "a.nii.gz", sform=sform, codes=codes, kind=kind))
    write_labels(mask := tmp_path / "b.nii.gz", image.data[..., 0], geometry=image.geometry)
    np.testing.assert_allclose(nibabel.load(mask).affine, sform if codes[1] else QFORM, atol=1e-5)
    np.testing.assert_array_equal(nibabel.load(mask).dataobj, RAMP)
    np.testing.assert_array_equal(read_labels(mask, image.geometry), image.data[..., 0])
    assert np.prod(image.spacing) == pytest.approx(24)


def test_a_tilted_pet_is_fused_by_position(tmp_path):
    save(tmp_path / "ct.nii", np.zeros((4, 12, 6), np.int16), QFORM)
    places = nibabel.affines.apply_affine(TILTED, np.moveaxis(np.indices((9, 20, 9)), 0, -1) - 4)
    shifted = TILTED @ nibabel.affines.from_matvec(np.eye(3), [-4] * 3)
    save(tmp_path / "pet.nii", places[..., 1].astype(np.float32), shifted)
    np.testing.assert_allclose(read_image(tmp_path).data[:5, ::-1, 1, 1], [3.0 * np.arange(12)] * 5, atol=1e-3)


@pytest.mark.parametrize(("unit", "length"), [("micron", 1e-3), ("meter", 1e3), ("unknown", 1)])
def test_units(tmp_path, unit, length):
    assert read_image(save(tmp_path / "a.nii", sform=QFORM, unit=unit)).spacing == pytest.approx(
        np.array([4, 3, 2]) * length
    )


def test_variants_hold_the_same_voxels(tmp_path):
    expected = read_image(save(tmp_path / "a.nii", sform=QFORM)).data
    scaled = nibabel.Nifti1Image(RAMP * 0.5 + 7, QFORM, dtype=np.int16)
    swapped = nibabel.Nifti1Image(RAMP, QFORM, nibabel.Nifti1Header(endianness=">"))
    vectors = nibabel.Nifti1Image(np.stack([RAMP] * 3, -1)[..., None, :], QFORM)
    colour = nibabel.Nifti1Image(np.rec.fromarrays([RAMP.astype("u1")] * 3, names="R,G,B"), QFORM)
    one_frame = nibabel.Nifti1Image(RAMP[..., None], QFORM)
    for volume in (scaled, swapped, vectors, colour, one_frame):
        nibabel.save(volume, tmp_path / "b.nii")
        data, wanted = read_image(tmp_path / "b.nii").data, expected * 0.5 + 7 if volume is scaled else expected
        np.testing.assert_allclose(data, np.repeat(wanted, 3 if volume in (vectors, colour) else 1, -1), atol=0.01)
    with pytest.raises(InputError, match="4 axes"):
        read_image(save(tmp_path / "c.nii", np.stack([RAMP] * 2, -1)))


@pytest.mark.parametrize(
    ("error", "cause"),
    [(MemoryError(), "memory ran out"), (OSError(12, ""), "memory ran out"), (ImportError("zstd"), "not installed")],
)
def test_only_damage_is_called_damage(tmp_path, monkeypatch, error, cause):
    def load(*_, **__):
        raise error

    save(tmp_path / "a.nii")
    monkeypatch.setattr(nibabel, "load", load)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / "a.nii")


@pytest.mark.parametrize("name", ["ct_mask", "ct_masks", "pet_masks"])
def test_labels_named_after_a_scan_are_no_second_scan(tmp_path, name):
    for stem in ("ct", "pet", name):
        save(tmp_path / f"{stem}.nii.gz")
    assert read_image(tmp_path).channel_names == ("CT", "PET")
