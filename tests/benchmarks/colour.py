"""The time and memory of our colour conversion beside scikit-image's: `python tests/benchmarks/colour.py`."""

import time
import tracemalloc
from functools import partial

import numpy as np
from skimage import color

from napari_superpixel_crf.regions._colour import _in_spans, rgb_to_lab, rgb_to_luv

SIDE = 2048
CONVERSIONS = {
    "Lab, ours in spans": rgb_to_lab,
    "Lab, scikit-image in spans": partial(_in_spans, convert=partial(color.rgb2lab, channel_axis=0)),
    "Lab, scikit-image whole": partial(color.rgb2lab, channel_axis=0),
    "Luv, ours in spans": rgb_to_luv,
    "Luv, scikit-image in spans": partial(_in_spans, convert=partial(color.rgb2luv, channel_axis=0)),
    "Luv, scikit-image whole": partial(color.rgb2luv, channel_axis=0),
}


def cpu_seconds(convert, planes):
    start = time.process_time()
    convert(planes)
    return time.process_time() - start


def peak_bytes(convert, planes):
    tracemalloc.start()
    convert(planes)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


if __name__ == "__main__":
    planes = np.random.default_rng(0).random((3, 1, SIDE, SIDE), np.float32)
    for name, convert in CONVERSIONS.items():
        seconds = min(cpu_seconds(convert, planes) for _ in range(3))
        print(f"{name:27} {seconds:5.2f} s of CPU {peak_bytes(convert, planes) / 1e6:5.0f} MB")
