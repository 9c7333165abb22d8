"""Time SPCM: describing an image beside scikit-image, or the paper's whole grid on a folder of class folders."""

import argparse
import time
from pathlib import Path

import numpy as np
from skimage import data, graph, measure, segmentation

from napari_superpixel_crf import SuperpixelDictionary, read_image
from napari_superpixel_crf.spcm.evaluation import evaluate_grid
from napari_superpixel_crf.spcm.plots import save_accuracy_plot


def with_scikit_image(grey, size):
    """No entropy, gradient or classes: less work than `describe` does."""
    grey = grey / 255
    regions = segmentation.slic(grey, grey.size // size**2, 0.1**0.5, channel_axis=None)
    rows = [
        (r.intensity_mean, r.intensity_std, r.area, r.extent, r.perimeter) for r in measure.regionprops(regions, grey)
    ]
    return rows, graph.RAG(regions, connectivity=1)


def cpu_seconds(function, *arguments):
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def time_describing():
    grey = data.gravel()
    for size in (8, 16, 32):
        ours = cpu_seconds(SuperpixelDictionary(size).fit([grey]).describe, grey)
        theirs = cpu_seconds(with_scikit_image, grey, size)
        print(f"Sz {size}: {1000 * ours:.1f} ms, scikit-image {1000 * theirs:.0f} ms, {theirs / ours:.0f}x")


def time_grid(folder, plot):
    wall, cpu = time.perf_counter(), time.process_time()
    files = sorted(folder.glob("*/*"))
    result = evaluate_grid([read_image(file) for file in files], np.array([file.parent.name for file in files]))
    print(result.summary)
    print(f"{time.process_time() - cpu:.0f} s CPU, {time.perf_counter() - wall:.0f} s wall")
    if plot:
        save_accuracy_plot(result, plot)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    if options.folder:
        time_grid(options.folder, options.plot)
    else:
        time_describing()
