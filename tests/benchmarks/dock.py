"""Time the dock in a real window, on a synthetic 1024 x 1344 image: python tests/benchmarks/dock.py

A latency runs from the mouse release to the end of the turn of the event loop that puts the new mask in its layer.
A stall is one turn of the event loop. It is given with and without the time that the canvas spent drawing, which is
long where there is no graphics card. With no screen, use xvfb-run.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import napari
import numpy as np

from napari_superpixel_crf.samples import synthetic_nuclei

sys.path.append(str(Path(__file__).parents[1]))
from plugin.window import Window


class TimedWindow(Window):
    def __init__(self, viewer):
        self.phase, self.seconds, self._drawing = "opening", defaultdict(list), 0.0
        super().__init__(viewer)
        draw = self.canvas.paintGL

        def timed_draw():
            start = time.perf_counter()
            draw()
            self._drawing += time.perf_counter() - start

        type(self.canvas).paintGL = lambda canvas: timed_draw()

    def turn(self):
        self._drawing, start = 0.0, time.perf_counter()
        super().turn()
        seconds = time.perf_counter() - start
        if self.phase != "opening":
            self.seconds[f"stall, {self.phase}"].append(seconds)
            self.seconds[f"stall without drawing, {self.phase}"].append(seconds - self._drawing)

    def time_update(self, name, action):
        """`action` returns the moment from which to count."""
        controller, self.phase = self.dock.controller, name
        before, start = controller.outcome, action()
        self.until(lambda: controller.outcome is not before)
        self.seconds[f"latency, {name}"].append(time.perf_counter() - start)
        self.phase = f"pause after {name}"
        self.settle()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nuclei", type=int, default=600)
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    sample = synthetic_nuclei(shape=(1024, 1344), n_nuclei=arguments.nuclei)
    viewer = napari.Viewer()
    image = viewer.add_image(sample.image.data[..., 0], name="X")
    window = TimedWindow(viewer)

    def first_strokes():
        viewer.layers["X strokes"].data = sample.strokes.copy()
        return time.perf_counter()

    def stroke():
        centre = np.argwhere(sample.instances == next(numbers)).mean(axis=0)
        return window.drag(image, centre - 2, centre + 2, settle=False)

    def toggle():
        start = time.perf_counter()
        window.click(window.dock.potentials.contrast, settle=False)
        return start

    numbers = iter(np.setdiff1d(sample.instances, [0, *sample.instances[sample.strokes > 0]]))
    window.time_update("first mask", first_strokes)
    for action in (stroke, toggle):
        for _ in range(arguments.repeats):
            window.time_update(action.__name__, action)
    print(window.dock.controller.message, f"\n{'seconds':<48}median  longest")
    for name, seconds in sorted(window.seconds.items()):
        print(f"{name:<48}{np.median(seconds):6.3f}  {max(seconds):7.3f}")
    viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["SUPERPIXEL_CRF_AUTOSAVE"]:
        main()
