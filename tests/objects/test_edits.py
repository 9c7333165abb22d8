import numpy as np
import pytest
from skimage.measure import label

from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf.errors import InputError
from napari_superpixel_crf.objects.edits import Edits, _divide, anchors

ROW = np.array([[1, 1, 0, 2, 2, 2, 2, 0, 3]] * 3)


def ball(shape, centre, radius, spacing=None):
    steps = spacing or (1,) * len(shape)
    return (
        sum(((axis - at) * step) ** 2 for axis, at, step in zip(np.indices(shape), centre, steps, strict=True))
        < radius**2
    )


def test_worked_example():
    edits = Edits().delete([(0, 0)]).split([(1, 3), (1, 6)]).merge([(1, 6), (2, 8)])
    assert edits.undo().undo().apply(ROW)[0].tolist() == [0, 0, 0, 2, 2, 2, 2, 0, 3]
    assert edits.undo().apply(ROW)[0].tolist() == [0, 0, 0, 2, 2, 4, 4, 0, 3]
    assert edits.apply(ROW)[0].tolist() == [0, 0, 0, 2, 2, 3, 3, 0, 3]
    assert Edits().undo() == Edits()


def test_edits_follow_places_when_objects_are_renumbered_and_reshaped():
    edits = Edits().delete(anchors(ROW, [3])).merge(anchors(ROW, [1, 2]))
    retrained = np.array([[7, 7, 7, 0, 5, 5, 5, 1, 1]] * 3)
    assert edits.apply(retrained)[0].tolist() == [5, 5, 5, 0, 5, 5, 5, 0, 0]


def test_an_edit_with_nothing_to_act_on_changes_nothing():
    edits = Edits().delete([(0, 2)]).merge([(0, 2), (0, 0)]).merge([(0, 2), (1, 2)]).split([(0, 0), (0, 3), (0, 7)])
    assert np.array_equal(edits.apply(ROW), ROW)
    assert not edits.apply(ROW * 0).any()


@pytest.mark.parametrize("shape", [(24, 30), (5, 12, 12), (1, 20, 20)])
@pytest.mark.parametrize("seed", range(5))
def test_random_edits_agree_with_editing_the_pixels_one_step_at_a_time(shape, seed):
    rng = np.random.default_rng(seed)
    objects = label(rng.integers(0, 3, shape), connectivity=1)
    objects.flags.writeable = False
    edits, expected, top = Edits(), objects.copy(), objects.max()
    for kind in rng.choice(["delete", "merge", "split", "split"], 30):
        ids, sizes = np.unique(expected[expected > 0], return_counts=True)
        if kind == "split":
            inside = expected == rng.choice(ids[sizes > 2])
            seeds = rng.permutation(np.argwhere(inside))[:3]
            edits = edits.split(seeds)
            found = edits.apply(objects)
            assert found[tuple(seeds.T)].tolist() == [expected[tuple(seeds[0])], top + 1, top + 2]
            assert set(found[inside]) == set(found[tuple(seeds.T)])
            expected[inside], top = found[inside], top + 2
        else:
            chosen = rng.choice(ids, 2, replace=False)
            edits = getattr(edits, kind)(anchors(expected, chosen))
            expected[np.isin(expected, chosen)] = 0 if kind == "delete" else chosen.min()
        assert np.array_equal(edits.apply(objects), expected)


@pytest.mark.parametrize("seeds", [[(25, 22), (25, 48)], [(15, 12), (27, 50)], [(25, 33), (25, 52)]])
def test_a_split_falls_at_the_waist(seeds):
    large, small = ball((50, 64), (25, 22), 20), ball((50, 64), (25, 48), 10)
    parts = _divide(large | small, np.array(seeds), (1, 1))
    assert (parts[large & ~small] == 1).mean() > 0.99
    assert (parts[small & ~large] == 2).mean() > 0.97


def test_a_split_of_thick_slices_falls_at_the_waist():
    shape, spacing = (20, 40, 40), (3, 1, 1)
    large, small = ball(shape, (6, 20, 20), 17, spacing), ball(shape, (14, 20, 20), 10, spacing)
    found = Edits().split([(6, 20, 20), (14, 20, 20)]).apply((large | small).astype(int), spacing)
    assert (found[large & ~small] == 1).mean() > 0.99
    assert (found[small & ~large] == 2).mean() > 0.97


def test_without_a_waist_a_split_falls_midway():
    disc = ball((41, 41), (20, 20), 18)
    parts = _divide(disc, np.array([(20, 18), (20, 33)]), (1, 1))
    assert np.array_equal(parts, disc * np.where(np.arange(41) <= 25, 1, 2))


def test_an_anchor_lies_deep_inside_even_a_ring():
    ring = ball((41, 41), (20, 20), 18) & ~ball((41, 41), (20, 20), 10)
    (point,) = anchors(ring.astype(int), [1])
    assert 13 < np.hypot(point[0] - 20, point[1] - 20) < 15


def test_edits_survive_an_archive(tmp_path):
    edits = Edits().delete(np.array([[1, 2, 3]])).split([(0, 0, 0), (4, 5, 6)])
    write_archive(tmp_path / "edits", "edits", 1, edits.to_content())
    assert Edits.from_content(read_archive(tmp_path / "edits", "edits", 1)) == edits


@pytest.mark.parametrize(
    "act",
    [
        lambda: Edits().delete([]),
        lambda: Edits().delete((1, 2)),
        lambda: Edits().delete([(-1, 2)]),
        lambda: Edits().delete([(0.5, 2)]),
        lambda: Edits().merge([(1, 2), (1, 2)]),
        lambda: Edits().delete([(3, 0)]).apply(ROW),
        lambda: Edits().delete([(0, 0, 0)]).apply(ROW),
        lambda: anchors(ROW, [4]),
        lambda: anchors(ROW, [0]),
        lambda: Edits.from_content({}),
        lambda: Edits.from_content({"steps": [{"kind": "paint", "points": [[0, 0]]}]}),
        lambda: Edits.from_content({"steps": [{"kind": "merge", "points": [[0, 0], [1]]}]}),
    ],
)
def test_bad_edits_are_refused(act):
    with pytest.raises(InputError):
        act()
