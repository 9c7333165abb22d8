import numpy as np
import pytest

from napari_superpixel_crf import InputError
from napari_superpixel_crf.spcm.descriptor import Descriptor
from napari_superpixel_crf.spcm.search import DescriptorSet


def descriptor(matrix):
    return Descriptor(np.sum(matrix, axis=0), np.array(matrix, float), "id", "toy")


PURE, MIXED, EVEN = map(descriptor, ([[1, 0], [0, 0]], [[0, 0.5], [0.5, 0]], [[0.25, 0.25], [0.25, 0.25]]))
SET = DescriptorSet(["mixed", "püre", "even"], [MIXED, PURE, EVEN])


def test_a_saved_set_finds_the_nearest(tmp_path):
    SET.save(tmp_path / "set.npz")
    assert DescriptorSet.load(tmp_path / "set.npz").nearest(PURE, 9) == [("püre", 0), ("even", 1.5), ("mixed", 2)]


def test_a_lone_superpixel_is_nearest_to_its_own_class():
    assert SET.nearest(Descriptor(np.array([1.0, 0]), np.zeros((2, 2)), "id", "toy"), 1) == [("püre", 0)]


def test_the_table_has_the_histogram_and_the_upper_triangle():
    table = SET.table()
    assert list(table)[3:] == ["hist_1", "hist_2", "spcm_1_1", "spcm_1_2", "spcm_2_2"]
    assert table["spcm_1_2"].tolist() == [0.5, 0, 0.25]


@pytest.mark.parametrize("change", [{"names": np.array([{}] * 3)}, {"matrices": np.ones((3, 2, 5))}, {"names": ["a"]}])
def test_a_damaged_or_pickled_set_is_refused(tmp_path, change):
    SET.save(tmp_path / "set.npz")
    with np.load(tmp_path / "set.npz") as saved:
        np.savez(tmp_path / "bad.npz", **{**saved, **change})
    with pytest.raises(InputError, match="damaged"):
        DescriptorSet.load(tmp_path / "bad.npz")


def test_the_files_keys_stay_as_released(tmp_path):
    SET.save(tmp_path / "set.npz")
    with np.load(tmp_path / "set.npz") as saved:
        assert list(saved) == ["names", "histograms", "matrices", "dictionary_id", "dictionary_name"]
