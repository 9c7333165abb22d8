import gc
import subprocess
import sys

import numpy as np
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from napari_superpixel_crf.plugin._results import label_colours


def test_the_dock_leaves_the_collector_of_the_process_alone(request):
    unfrozen = []
    request.getfixturevalue("painted")
    assert gc.isenabled() and any(tracked is unfrozen for tracked in gc.get_objects())


def test_colours_need_no_compiling():
    layer = Labels(np.zeros((2, 2), np.uint8), colormap=label_colours({2: "red", 255: "blue"}))
    assert isinstance(layer.colormap, CyclicLabelColormap)
    expected = [[0, 0, 0, 0], [1, 1, 1, 1], [1, 0, 0, 1], [0, 0, 1, 1]]
    assert layer.colormap.map(np.uint8([0, 1, 2, 255])).tolist() == expected


def test_the_controllers_load_no_library_that_can_wait():
    plugin = "napari_superpixel_crf.plugin"
    late = {"zarr", "matplotlib", "sklearn", "SimpleITK", "scipy.optimize"}
    code = f"import sys, {plugin}.controller, {plugin}._subject; assert not {late} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
