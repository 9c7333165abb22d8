from functools import cache

import numpy as np
import pytest

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.crf._channels import UNFAMILIAR
from napari_superpixel_crf.crf._pet_ct import Thorax, grid_stride
from napari_superpixel_crf.crf._prepared import PreparedImage
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.evaluation import evaluate
from napari_superpixel_crf.io.exports import object_table, with_units
from napari_superpixel_crf.labels import Annotation
from napari_superpixel_crf.objects._scores import Counts, count_lesions, pixel_accuracy
from napari_superpixel_crf.samples import thorax_phantom


@cache
def phantom(seed, n_lesions=2):
    return thorax_phantom(seed, (20, 96, 96), n_lesions)


@cache
def model():
    return Localizer("pet-ct").fit([phantom(0).image], [phantom(0).strokes])


def like(image, data, units=("HU", "SUV")):
    return Image(data, -1, image.spacing[1 - data.ndim :], units, spacing_unit="mm")


def test_finds_another_patients_lesions_and_leaves_other_slices_empty():
    sample = phantom(1)
    result = model().predict(sample.image)
    assert count_lesions(result.objects, sample.instances) == Counts(2, 0, 0)
    assert pixel_accuracy(result.mask, sample.instances) > 0.7
    assert not result.mask[~sample.instances.any(axis=(1, 2))].any()
    assert not result.notices
    assert (result.classes[sample.image.data[..., 0] < -700] == 3).mean() > 0.95


def test_a_scan_with_no_lesion_stays_empty():
    assert not model().predict(phantom(2, 0).image).mask.any()


def test_regions_lie_in_one_slice_and_only_lesions_are_interest_regions():
    sample = phantom(1)
    explanation = model().predict(sample.image).explanation
    assert sum(len(np.unique(plane)) for plane in explanation.regions) == explanation.regions.max() + 1
    costs = explanation.costs(2)["interest"]
    assert costs[:, 0].any()
    assert not costs[:, 1].any()


def test_uptake_outside_the_thorax_is_found_only_if_searched_or_painted():
    sample, spot = phantom(0), np.s_[8:12, 45:51, 7:10]
    data = sample.image.data.copy()
    data[spot] = 35, 9
    image = like(sample.image, data)
    assert not model().predict(image).mask[spot].any()
    everywhere = Localizer("pet-ct", search_area="everywhere").fit([sample.image], [sample.strokes])
    assert everywhere.predict(image).mask[spot].mean() > 0.5
    strokes = np.zeros(image.shape, np.uint8)
    strokes[spot] = 2
    assert model().predict(image, strokes).mask[spot].all()


def test_the_notice_reaches_the_result_and_the_evaluation():
    sample = phantom(1)
    data = sample.image.data.copy()
    data[..., 0] = 30
    image = like(sample.image, data)
    notice, unfamiliar = model().predict(image).notices
    assert unfamiliar == UNFAMILIAR
    scores = evaluate(model(), [(image, Annotation((1 + (sample.instances > 0)).astype(np.uint8), sample.instances))])
    assert scores.notices == {notice: 1, unfamiliar: 1}
    assert scores.lesions["full"].hits == 2


def test_the_smallest_width_is_in_millimetres():
    counts = [
        model().with_settings(model().settings.changed(smallest_width=width)).predict(phantom(1).image).objects.max()
        for width in (10, 70)
    ]
    assert counts == [2, 0]


def test_channels_are_known_by_their_units_and_one_slice_is_enough():
    sample = phantom(0)
    z = (sample.strokes == 2).sum(axis=(1, 2)).argmax()
    image = like(sample.image, sample.image.data[z, ..., ::-1], ("SUV", "HU"))
    found = Localizer("pet-ct").fit([image], [sample.strokes[z]]).predict(image)
    assert pixel_accuracy(found.mask, sample.instances[z]) > 0.7


@pytest.mark.parametrize("units", [None, ("HU", ""), ("SUV", "SUV")])
def test_other_units_are_refused(units):
    sample = phantom(0)
    with pytest.raises(InputError, match="CT in HU and PET in SUV"):
        Localizer("pet-ct").fit([like(sample.image, sample.image.data, units)], [sample.strokes])


def test_a_saved_model_and_a_slab_give_the_same_mask(tmp_path):
    image = phantom(1).image
    mask = model().predict(image).mask
    model().save(tmp_path / "lesions.spcrf")
    assert (Localizer.load(tmp_path / "lesions.spcrf").predict(image).mask == mask).all()
    slab = PreparedImage(like(image, image.data[2:]), model().survey(image), (2, 0, 0))
    assert (model().predict(slab).mask == mask[2:]).all()


def test_the_object_table_has_lesion_columns_only_with_suv():
    image = phantom(1).image
    result = model().predict(image)
    table = with_units(object_table(image, result), image)
    np.testing.assert_allclose(table["volume (mL)"] * 1000, table["volume (mm³)"])
    np.testing.assert_allclose(table["suv_max (SUV)"], table["max_PET (SUV)"])
    assert "tlg" not in object_table(like(image, image.data, None), result)


SPACING = (5.0, 3.0, 3.0)
Z, Y, X = np.ix_(np.arange(30) * 5.0 - 75, np.arange(120) * 3.0 - 180, np.arange(120) * 3.0 - 180)


def column(y, x, height, width):
    return np.broadcast_to(((Y - y) / height) ** 2 + ((X - x) / width) ** 2 < 1, (30, 120, 120))


def ball(z, y, x, radius):
    return (Z - z) ** 2 + (Y - y) ** 2 + (X - x) ** 2 < radius**2


BODY, RIGHT, LEFT = column(0, 0, 120, 165), column(0, -75, 75, 50), column(0, 75, 75, 50)


def chest(lungs=RIGHT | LEFT):
    ct = np.where(lungs, -820.0, np.where(BODY, 30, -1000))
    ct[:, 105:115] = -880  # a mattress
    return ct


def find(ct, pet=None):
    return Thorax.find(ct, np.zeros(ct.shape) if pet is None else pet, SPACING)


def test_keeps_lungs_and_mediastinum_but_not_the_outer_wall():
    thorax = find(chest())
    assert (thorax.lung != (RIGHT | LEFT)).sum() < 0.01 * thorax.lung.sum()
    assert thorax.kept[RIGHT | LEFT | column(0, 0, 70, 40)].all()
    assert not thorax.kept[~column(0, 0, 112, 158)].any()
    assert not thorax.notices


@pytest.mark.parametrize("angle", np.linspace(0, 2 * np.pi, 6, endpoint=False))
def test_a_tumour_against_the_wall_is_kept_without_uptake(angle):
    tumour = ball(0, 75 * np.sin(angle), 75 + 50 * np.cos(angle), 35) & LEFT
    assert find(chest((RIGHT | LEFT) & ~tumour)).kept[tumour].all()


def test_a_hot_tumour_through_the_wall_is_kept_and_a_hot_spot_outside_is_not():
    tumour, outside = ball(0, 0, 130, 28), ball(0, 0, -155, 8)
    kept = find(chest((RIGHT | LEFT) & ~tumour), 8.0 * (tumour | outside)).kept
    assert kept[tumour].all()
    assert not kept[outside].any()


def test_the_side_of_a_collapsed_lung_is_kept():
    assert find(chest(RIGHT)).kept[LEFT].all()


@pytest.mark.parametrize(
    "ct",
    [
        chest(False),
        np.where(ball(0, 0, 0, 40), -1000, chest(False)),
        chest()[:, :, :90],
        np.full((1, 1, 1), -1000.0),
        np.zeros((3, 9, 9)),
    ],
    ids=["limb", "bowel gas", "cropped lung", "air", "water"],
)
def test_without_a_whole_lung_everything_is_kept_with_a_notice(ct):
    thorax = find(ct)
    assert thorax.kept.all()
    assert "skipped" in thorax.notices[0]


def test_points_are_looked_up_on_the_thinned_grid():
    spacing = (5.0, 1.0, 1.0)
    assert grid_stride(spacing) == (1, 2, 2)
    ct = chest().repeat(3, 1).repeat(3, 2)[:4, ::2, ::2]
    points = np.array([[1, 180, 180], [1, 180, 290], [1, 180, 340], [1, 359, 359]])
    assert Thorax.find(ct, 0 * ct, spacing).keeps(points).tolist() == [True, True, False, False]
