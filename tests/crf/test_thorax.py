import numpy as np
import pytest

from napari_superpixel_crf.crf._thorax import Thorax, grid_stride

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
