import numpy as np
import pytest

from napari_superpixel_crf import InputError
from napari_superpixel_crf.spcm.descriptor import Descriptor
from napari_superpixel_crf.spcm.plots import save_descriptor_plot


def test_a_descriptor_is_plotted_whatever_its_dictionary_is_called(tmp_path):
    descriptor = Descriptor(np.full(2, 0.5), np.eye(2) / 2, "id", r"$\bad$")
    save_descriptor_plot(descriptor, tmp_path / "plot.svg")
    assert r"$\bad$" in (tmp_path / "plot.svg").read_text()
    with pytest.raises(InputError, match="figure format"):
        save_descriptor_plot(descriptor, tmp_path / "plot.doc")
