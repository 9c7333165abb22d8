import gc
import subprocess
import sys
import time
import weakref
from contextlib import suppress

import numpy as np
from napari.components import ViewerModel
from napari.layers import Labels
from napari.utils.colormaps import CyclicLabelColormap

from napari_superpixel_crf._collector import postponed
from napari_superpixel_crf.plugin import garbage
from napari_superpixel_crf.plugin.live import LiveLoop
from napari_superpixel_crf.plugin.palette import label_colours


class Cycle:
    def __init__(self):
        self.itself = self


def test_what_was_set_aside_is_freed_after_another_look():
    dead = weakref.ref(cycle := Cycle())
    garbage.restore()
    garbage.set_aside()
    del cycle
    gc.collect()
    assert dead() is not None
    garbage.look_again()
    gc.collect()
    assert dead() is None and gc.get_freeze_count()
    garbage.restore()
    assert not gc.get_freeze_count()


def test_deleting_a_layer_or_closing_hides_nothing_from_the_collector():
    viewer = ViewerModel()
    viewer.add_labels(np.zeros((2, 2), np.uint8))
    dead = weakref.ref(cycle := Cycle())
    loop = LiveLoop(viewer)
    loop.tick()
    assert gc.get_freeze_count()
    del cycle
    viewer.layers.clear()
    while loop.busy:
        loop.tick()
        time.sleep(0.001)
    gc.collect()
    assert dead() is None
    loop.close()
    assert not gc.get_freeze_count()


def test_postponing_collection_ends_even_with_an_error():
    with suppress(ImportError), postponed():
        was_enabled = gc.isenabled()
        raise ImportError
    assert not was_enabled and gc.isenabled()


def test_colours_need_no_compiling():
    layer = Labels(np.zeros((2, 2), np.uint8), colormap=label_colours({2: "red", 255: "blue"}))
    assert isinstance(layer.colormap, CyclicLabelColormap)
    expected = [[0, 0, 0, 0], [1, 1, 1, 1], [1, 0, 0, 1], [0, 0, 1, 1]]
    assert layer.colormap.map(np.uint8([0, 1, 2, 255])).tolist() == expected


def test_the_controllers_load_no_library_that_can_wait():
    plugin = "napari_superpixel_crf.plugin"
    late = {"zarr", "matplotlib", "sklearn", "SimpleITK", "scipy.optimize"}
    code = f"import sys, {plugin}.controller, {plugin}.spcm.workspace; assert not {late} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
