import numpy as np
import pytest
from skimage.measure import regionprops
from skimage.segmentation import clear_border

from napari_superpixel_crf import Image, InputError
from napari_superpixel_crf.objects.measure import measure
from napari_superpixel_crf.samples import synthetic_nuclei


@pytest.mark.parametrize(
    ("shape", "spacing"), [((70, 90), (0.5, 0.5)), ((70, 90), (2, 0.3)), ((20, 30, 40), (2, 1, 0.5))]
)
def test_measurements_agree_with_scikit_image(shape, spacing):
    objects = synthetic_nuclei(1, shape, n_nuclei=14, radius=6).instances * 3
    pixels = np.random.default_rng(0).integers(0, 256, (*shape, 2), np.uint8)
    table = measure(objects, Image(pixels, -1, spacing, channel_names=("a", "b"), spacing_unit="µm"))
    regions = regionprops(objects, pixels[..., 1], spacing=spacing)
    for column, name in {
        "id": "label",
        "pixels": "num_pixels",
        "area" if len(shape) == 2 else "volume": "area",
        "diameter": "equivalent_diameter_area",
        "major_axis": "axis_major_length",
        "minor_axis": "axis_minor_length",
        **{f"{statistic}_b": f"intensity_{statistic}" for statistic in ("mean", "std", "min", "max")},
    }.items():
        np.testing.assert_allclose(table[column], [region[name] for region in regions], rtol=1e-6, err_msg=column)
    np.testing.assert_allclose(np.transpose([table[a] for a in "zyx"[-len(shape) :]]), [r.centroid for r in regions])
    np.testing.assert_array_equal(table["sum_a"], [pixels[objects == i, 0].sum() for i in table["id"]])
    np.testing.assert_array_equal(table["touches_edge"], ~np.isin(table["id"], clear_border(objects)))
    assert set(table["unit"]) == {"µm"}
    if spacing == (0.5, 0.5):
        np.testing.assert_allclose(table["perimeter"], [region.perimeter_crofton for region in regions])


@pytest.mark.parametrize("spacing", [(1, 1), (1.5, 0.5), (1, 1, 1), (2, 0.7, 0.7)])
def test_a_ball_has_its_known_border(spacing):
    grid = np.meshgrid(*(np.arange(-22, 22, step) for step in spacing), indexing="ij")
    ball = np.linalg.norm(grid, axis=0) < 20
    table = measure(ball, Image(ball, spacing=spacing))
    border, roundness = ("perimeter", "circularity") if ball.ndim == 2 else ("surface", "sphericity")
    assert table[border] == pytest.approx(2 * np.pi * 20 if ball.ndim == 2 else 4 * np.pi * 400, rel=0.02)
    assert table[roundness] == pytest.approx(1, abs=0.03)


def test_no_objects_give_the_same_columns_with_no_rows():
    image = Image(np.ones((4, 4)))
    empty = measure(np.zeros((4, 4), int), image)
    assert list(empty) == list(measure(np.ones((4, 4), int), image))
    assert {len(column) for column in empty.values()} == {0}


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_pixel_spoils_only_its_own_object(value):
    table = measure(np.array([[1, 1, 2, 2]]), Image([[value, 1, 2, 4]]))
    np.testing.assert_array_equal(table["mean_channel_1"], [value, 3])


def test_channels_of_one_name_stay_apart():
    table = measure(np.ones((1, 1), int), Image([[[3, 5]]], -1, channel_names=("a", "a")))
    assert (table["mean_channel_1"], table["mean_channel_2"]) == (3, 5)


def test_objects_of_another_image_are_refused():
    with pytest.raises(InputError, match="shape"):
        measure(np.ones((3, 4), int), Image(np.ones((4, 3))))
