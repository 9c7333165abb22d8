"""Lesions that are outlined on the CT's grid, and measured or thresholded on the PET's."""

import pickle

import numpy as np
import pytest
import SimpleITK as sitk
from scans import write_file
from scipy import ndimage
from scipy.spatial.transform import Rotation

from napari_superpixel_crf import Image, Localizer, read_image
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.io.counts import count_objects
from napari_superpixel_crf.io.exports import object_table
from napari_superpixel_crf.io.lazy import open_lazily
from napari_superpixel_crf.io.masks import read_labels
from napari_superpixel_crf.lesions.table import lesion_table, study_totals
from napari_superpixel_crf.objects.measure import measure
from napari_superpixel_crf.objects.thresholds import USUAL_THRESHOLDS, Threshold, threshold_outline
from napari_superpixel_crf.project import Entry, Project, load_project, save_project
from napari_superpixel_crf.regions._window import scaled_planes

RADIUS = 10 * (3 / (4 * np.pi)) ** (1 / 3)
TILTED = Rotation.from_euler("xyz", (11, -17, 29), degrees=True).as_matrix()
SWAPPED = np.array([[0.0, -1, 0], [0, 0, 1], [-1, 0, 0]])
GRIDS = [(np.eye(3), np.eye(3)), (SWAPPED, np.diag([-1.0, 1, -1])), (TILTED, np.eye(3)), (SWAPPED, TILTED)]


def grid(shape, spacing, direction):
    """Arguments of `write_file` for a grid around the origin, and its voxels' positions by ITK."""
    origin = -direction @ ((np.array(shape[::-1]) - 1) / 2 * spacing) + 0.13
    place = spacing, origin.tolist(), direction
    points = sitk.PhysicalPointSource(sitk.sitkVectorFloat64, shape[::-1], place[1], spacing, direction.ravel())
    return place, sitk.GetArrayFromImage(points)


class Study:
    def __init__(self, folder, directions=GRIDS[0], ct_spacing=(1.3, 1.4, 1.9), pet_slices=20):
        self.folder = folder
        self.ct_place, self.ct_points = grid((24, 32, 34), ct_spacing, directions[0])
        self.pet_place, self.points = grid((pet_slices, 18, 19), (4.1, 4.3, 3.3), directions[1])
        noise = np.random.default_rng(0).uniform(0.8, 1.2, self.points.shape[:3])
        self.suv = (noise * (1 + 11 * np.exp(-np.square(self.points - (2, -3, 1)).sum(-1) / 70))).astype(np.float32)
        write_file(folder / "ct.nrrd", np.full(self.ct_points.shape[:3], -20, np.int16), *self.ct_place)
        write_file(folder / "pet_suv.nrrd", self.suv, *self.pet_place)
        self.image = read_image(folder)

    def outlined(self, stored):
        """The mask as the image has it, and on the PET's stored grid by ITK."""
        path = write_file(self.folder / "mask.nrrd", stored.astype(np.uint8), *self.ct_place)
        pet = sitk.ReadImage(self.folder / "pet_suv.nrrd")
        moved = sitk.Resample(sitk.ReadImage(path), pet, sitk.Transform(), sitk.sitkNearestNeighbor)
        return read_labels(path, self.image.geometry), sitk.GetArrayFromImage(moved) > 0

    def ball(self, centre, radius):
        return np.linalg.norm(self.ct_points - centre, axis=-1) < radius


def row(objects, image):
    return {name: column[0] for name, column in lesion_table(objects, image).items()}


def test_the_reference_values_of_ibsis_digital_phantom():
    # Zwanenburg et al., Radiology 295 (2020), CC BY 4.0
    slices = "14411 14611 41641 44641  14411 11611 11311 44611  14411 11111 11911 11611  14411 11111 11111 11611"
    values = np.array(list(slices.replace(" ", "")), float).reshape(4, 4, 5)
    mask = np.ones(values.shape, int)
    mask[1, 2, 0] = mask[2, 2, 2] = mask[2:, 0, 3:] = 0
    found = row(mask, Image(values, None, (2, 2, 2), ("SUV",), spacing_unit="mm"))
    assert (found["suv_max"], round(found["suv_mean"], 2), round(found["suv_peak_ibsi"], 1)) == (6, 2.15, 3.1)
    assert found["volume_ml"] == pytest.approx(0.592)


@pytest.mark.parametrize("directions", GRIDS)
@pytest.mark.parametrize("centre", [(2, -3, 1), (9, -3, 1)], ids=["middle", "hottest at the rim"])
def test_every_column_agrees_with_brute_force(tmp_path, directions, centre):
    study = Study(tmp_path, directions)
    ball = study.ball(centre, 9)
    objects, own = study.outlined(ball)
    found = row(objects, study.image)
    values, points = study.suv[own], study.points[own]
    volume = ball.sum() * 1.3 * 1.4 * 1.9 / 1000
    ibsi = max(study.suv[np.linalg.norm(study.points - point, axis=-1) <= RADIUS].mean() for point in points)
    expected = {"suv_max": values.max(), "suv_mean": values.mean(), "volume_ml": volume, "suv_peak_ibsi": ibsi}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-5)
    assert found["tlg"] == pytest.approx(volume * values.mean(), rel=1e-5)
    assert found["suv_max"] > study.image.data[objects > 0, 1].max()
    assert [found[f"suv_max_lps_{axis}"] for axis in "xyz"] == pytest.approx(points[values.argmax()], abs=1e-4)
    for table in (lesion_table(objects, study.image), measure(objects, study.image)):
        centroid = [table[f"centroid_lps_{axis}"][0] for axis in "xyz"]
        assert centroid == pytest.approx(study.ct_points[ball].mean(axis=0), abs=1e-4)

    cube = np.random.default_rng(0).uniform(-RADIUS, RADIUS, (60_000, 3))
    sphere = np.rint(cube[np.linalg.norm(cube, axis=1) <= RADIUS] / (3.3, 4.3, 4.1)).astype(int)
    peak = max(study.suv[tuple((voxel + sphere).T)].mean() for voxel in np.argwhere(own & (study.suv > 6)))
    assert found["suv_peak"] == pytest.approx(peak, rel=0.01)


@pytest.mark.parametrize("directions", GRIDS[::3])
def test_a_lesion_smaller_than_a_pet_voxel_has_that_voxels_value(tmp_path, directions):
    study = Study(tmp_path, directions)
    beside = study.points.reshape(-1, 3)[study.suv.argmax()] + directions[1] @ (1.2, 1.2, 0)
    distances = np.linalg.norm(study.ct_points - beside, axis=-1)
    objects, own = study.outlined(distances == distances.min())
    found = row(objects, study.image)
    assert not own.any()
    assert found["suv_max"] == found["suv_mean"] == study.suv.max()


def test_the_pets_voxels_go_wherever_the_image_goes(tmp_path):
    study = Study(tmp_path, GRIDS[3])
    objects, _ = study.outlined(study.ball((2, -3, 1), 8))
    (box,) = ndimage.find_objects(objects)
    inner = tuple(slice(span.start - 2, span.stop - 2) for span in box)
    (tmp_path / "pet_suv.nrrd").rename(tmp_path / "pet.nrrd")
    lazy = pickle.loads(pickle.dumps(open_lazily(tmp_path).with_units(("HU", "SUV"))))
    save_project(Project((Entry("a", pixels=(study.image.cropped(box),)),)), tmp_path / "a.spcrfproj")
    views = [
        (objects[box], load_project(tmp_path / "a.spcrfproj").entries[0].read()[0]),
        (objects, read_image(tmp_path).with_units(("HU", "SUV"))),
        (objects, study.image.with_channel_order(("PET", "CT"))),
        (objects, study.image.with_pixel_size(PixelSize(study.image.spacing, "mm"))),
        (objects, pickle.loads(pickle.dumps(study.image))),
        (objects[box], study.image.cropped((slice(2, None),) * 3).cropped(inner)),
        (objects[box], lazy.read(box)),
    ]
    expected = dict(list(row(objects, study.image).items())[:14])
    for own, image in views:
        assert dict(list(row(own, image).items())[:14]) == pytest.approx(expected)


@pytest.mark.parametrize("directions", GRIDS)
@pytest.mark.parametrize("threshold", USUAL_THRESHOLDS, ids=str)
def test_a_thresholds_outline_measures_back_the_same(tmp_path, directions, threshold):
    study = Study(tmp_path, directions)
    click = np.argwhere(study.outlined(study.ball((6, 1, 3), 1.5))[0])[0]
    level = {"40 % of SUVmax": 0.4 * study.suv.max(), "SUV 2.5": 2.5, "SUV 4": 4}[str(threshold)]
    pieces = ndimage.label(study.suv >= level, np.ones((3, 3, 3)))[0]
    values = study.suv[pieces == pieces.ravel()[study.suv.argmax()]]
    found = row(threshold_outline(study.image, click, threshold), study.image)
    assert (found["suv_max"], found["suv_mean"]) == pytest.approx((values.max(), values.mean()), rel=1e-6)
    assert found["volume_ml"] == pytest.approx(values.size * 4.1 * 4.3 * 3.3 / 1000, abs=0.002)


def test_slices_thicker_than_the_pets_keep_a_thresholds_maximum_and_nearly_its_volume(tmp_path):
    study = Study(tmp_path, ct_spacing=(1.3, 1.4, 5))
    found = row(threshold_outline(study.image, (12, 14, 18)), study.image)
    assert found["suv_max"] == study.suv.max()
    assert found["volume_ml"] == pytest.approx((study.suv >= 0.4 * study.suv.max()).sum() * 0.0582, rel=0.05)


def test_a_percentage_is_of_the_lesions_maximum_and_does_not_run_into_hotter_uptake():
    def outlined(profile, threshold=USUAL_THRESHOLDS[0], at=1):
        image = Image(np.array([profile], float), channel_units=("SUV",))
        return np.flatnonzero(threshold_outline(image, (0, at), threshold)).tolist()

    assert outlined([1, 3.5, 8, 7, 10, 4, 1, 50]) == [2, 3, 4, 5]
    assert outlined([1, 3.5, 8, 7, 50, 1], Threshold(4)) == [2, 3, 4]
    for arguments, message in [
        (([1, 3.5, 8, 7, 50, 1],), "runs into hotter uptake"),
        (([1, 2, 1, 9], Threshold(2.5)), "reaches only SUV 2"),
        (([1, np.nan, 9],), "does not reach"),
        (([1, 9], Threshold(4), -1), "outside the image"),
    ]:
        with pytest.raises(InputError, match=message):
            outlined(*arguments)
    with pytest.raises(InputError, match="runs through 27 litres"):
        threshold_outline(Image(np.ones((3, 3, 3)), None, (100,) * 3, ("SUV",), spacing_unit="mm"), (1, 1, 1))
    for value in (0, -1, np.nan, 101):
        with pytest.raises(InputError, match="no threshold"):
            Threshold(value, is_percentage=True)


def test_what_the_pet_does_not_reach_has_no_suv(tmp_path):
    study = Study(tmp_path, pet_slices=7)
    image = study.image
    reached = np.abs(study.ct_points[..., 2] - 0.13) < 3.5 * 3.3
    np.testing.assert_array_equal(image.not_covered, ~reached)
    assert image.notices == ("The PET covers 50 % of the scan; no lesion is found or measured in the rest.",)
    objects = np.zeros(image.shape, int)
    objects[10:14, 12:18, 14:20], objects[3:9, 2:8, 2:8], objects[:3, 20:26, 20:26] = 1, 2, 3
    table = lesion_table(objects, image)
    assert table["pet_coverage"].tolist() == [1, 0.5, 0]
    assert table["at_pet_edge"].tolist() == [False, True, True]
    ending_there = row((objects == 2) & reached, image)
    assert (ending_there["pet_coverage"], ending_there["at_pet_edge"]) == (1, True)
    assert 0.8 < table["suv_mean"][1] < 1.2
    assert np.isnan([table[name][2] for name in ("suv_max", "suv_mean", "suv_peak", "tlg", "suv_max_lps_z")]).all()
    volumes = np.array([4, 3]) * 36 * 1.3 * 1.4 * 1.9 / 1000
    assert study_totals(table) == pytest.approx(
        {"tmtv_ml": volumes.sum(), "total_tlg_g": volumes @ table["suv_mean"][:2], "lesions_not_covered": 2}
    )


@pytest.mark.parametrize("is_mask", [True, False])
def test_what_the_pet_does_not_reach_is_neither_learned_from_nor_searched(tmp_path, is_mask):
    study = Study(tmp_path, pet_slices=7)
    image = study.image
    labels = 1 + study.ball((2, -3, 1), 8).astype(np.uint8)
    labels[:, :, 1::2] *= is_mask
    misleading = np.where(image.not_covered, 2 * (labels > 0), labels)
    models = [Localizer().fit([image], [own]) for own in (labels, misleading)]
    result, other = (model.predict(image) for model in models)
    np.testing.assert_array_equal(result.probability, other.probability)
    assert result.objects[12, 14, 18]
    assert not result.probability[image.not_covered].any()
    assert image.notices[0] in result.notices
    table = object_table(image, result)
    counts = count_objects(table, image, models[0].assay)
    assert (counts["tmtv_ml"], counts["total_tlg_g"]) == (table["volume_ml"].sum(), table["tlg"].sum())
    assert (counts["pet_coverage"], table["suv_stated_by"][0]) == (0.5, "file name")


def test_the_model_sees_no_edge_where_the_pet_ends():
    suv = np.random.default_rng(0).uniform(1, 2, (3, 4, 5))
    widths = (7, 1), (0, 2), (3, 0)
    image = Image(np.pad(suv, widths, constant_values=np.nan), channel_units=("SUV",))
    planes = scaled_planes(image, np.zeros(1), np.ones(1))
    np.testing.assert_allclose(planes[0], np.pad(suv, widths, "symmetric"), rtol=1e-6)
