"""Time the docks in a real window, on synthetic images: python tests/benchmarks/dock.py

The image is 1024 x 1344 unless a row names a size, and the two crowds share a larger one. A stroke runs from the mouse
release to the end of the turn of the event loop that puts a new mask in its layer. At 4096² that is the sketch around
the stroke, and the whole mask comes with "the rest of the result". A stall is the longest turn of the event loop, less
the time that the canvas spent drawing, which is long where there is no graphics card. With no screen, use xvfb-run.
A dock is open when it is first painted. Until it is idle, it adds its layers and prepares the image.
The output is a Markdown table, in seconds.
"""

import argparse
import os
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import napari
import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QOpenGLWidget

from napari_superpixel_crf import Image
from napari_superpixel_crf.objects.edits import anchors
from napari_superpixel_crf.plugin._layer_data import as_layer_data
from napari_superpixel_crf.plugin._view import add_images
from napari_superpixel_crf.samples import Sample, synthetic_nuclei, thorax_phantom

sys.path.append(str(Path(__file__).parents[1]))
from benchmarks import inputs
from benchmarks.tables import print_heading, print_row
from plugin.window import PLUGIN, Window, as_from_menu
from tissue_slides import layout, stained

HEADINGS = (
    "Action",
    "Median",
    "Longest",
    "CPU, all threads",
    "Longest stall",
    "Longest stall, CPU of the window's thread",
)


def clocks():
    return np.array([time.perf_counter(), time.thread_time()])


def moment():
    return np.array([time.perf_counter(), time.process_time()])


class TimedWindow(Window):
    """Starts with no dock, so that opening one can be timed."""

    def __init__(self, viewer):
        self.viewer, self.dock = viewer, None
        self.seconds, self.work, self.stalls = defaultdict(list), defaultdict(list), defaultdict(list)
        self._name, self._start, self._drawing = None, moment(), np.zeros(2)
        viewer.window.resize(1366, 740)
        (frame,) = (widget for widget in QApplication.topLevelWidgets() if widget.findChild(QOpenGLWidget))
        self.canvas = frame.findChild(QOpenGLWidget)
        draw = self.canvas.paintGL

        def timed_draw():
            start = clocks()
            draw()
            self._drawing += clocks() - start

        type(self.canvas).paintGL = lambda canvas: timed_draw()

    def blocking(self, call):
        """Count a call on the window's thread as a stall."""
        self._drawing, start = np.zeros(2), clocks()
        answer = call()
        self.stalls[self._name].append(clocks() - start - self._drawing)
        return answer

    def turn(self):
        self.blocking(super().turn)

    def release(self, position):
        self._start = moment()
        self.blocking(partial(super().release, position))

    @contextmanager
    def timing(self, name):
        self._name, self._start = name, moment()
        yield
        seconds, work = moment() - self._start
        self.seconds[name].append(seconds)
        self.work[name].append(work)
        self._name = None

    def open(self, title):
        """The first dock of a process also imports the plugin. One that is open only takes up the image."""
        if self.dock is not None:
            self.settle()
            return
        name = f"{title} dock" + " again" * (f"{title} dock: open" in self.seconds)
        with self.timing(f"{name}: open"):
            add = partial(self.viewer.window.add_plugin_dock_widget, PLUGIN, title)
            self.frame, self.dock = self.blocking(partial(as_from_menu, add))
            self.turn()
        with self.timing(f"{name}: then until idle"):
            self.settle()

    def command(self, name, call, *arguments):
        jobs = self.dock.controller.jobs
        with self.timing(name):
            self.blocking(partial(call, *arguments))
            self.until(lambda: not jobs.is_working and jobs.next_tick != 0)
        self.settle()
        assert not jobs.failed, jobs.message

    def update(self, name, action):
        """Time the way to the next mask, and the pause after it. A drag counts from its release."""
        controller = self.dock.controller
        before = controller.outcome
        layers = controller.entry.layers
        with patch.object(layers, "show", wraps=layers.show) as show, self.timing(name):
            action()
            self.until(lambda: show.called or controller.outcome is not before)
        with self.timing(f"{name}: then the rest of the result"):
            self.until(lambda: controller.outcome is not before)
        with self.timing(f"{name}: pause, then outlines and table"):
            self.settle()

    def show(self, image):
        self.viewer.layers.clear()
        layer = self.viewer.add_image(image.data.squeeze(), name=f"image {len(self.seconds)}")
        self.turn()
        return layer

    def report(self):
        print_heading(*HEADINGS)
        for name, seconds in self.seconds.items():
            figures = (np.median(seconds), max(seconds), np.median(self.work[name]), *np.max(self.stalls[name], axis=0))
            print_row(name, *(f"{figure:.3f}" for figure in figures))


def paint(window, layer, sample, name, repeats):
    """Give the layer the sample's strokes, and then paint on nuclei that have none."""
    strokes = window.viewer.layers[f"{layer.name} strokes"]
    window.update(f"{name}, first mask", partial(setattr, strokes, "data", sample.strokes.copy()))
    for number in np.setdiff1d(sample.instances, [0, *sample.instances[sample.strokes > 0]])[:repeats]:
        centre = np.argwhere(sample.instances == number).mean(axis=0)
        window.update(f"{name}, stroke", partial(window.drag, layer, centre - 2, centre + 2, settle=False))
    print(f"- {name}: {window.dock.controller.outcome.summary}")


def localize(window, folder, repeats):
    sample = inputs.nuclei((1024, 1344))
    layer = window.show(sample.image)
    window.open("Localize")
    dock = window.dock
    paint(window, layer, sample, "Nuclei", repeats)
    for _ in range(repeats):
        window.update("Toggle", partial(window.click, dock.potentials.contrast, settle=False))
    for mode in ("difference", "four panes", "off"):
        window.command(f"Comparison: {mode}", dock.compare.comparer.set_mode, mode)
    window.command("Table: sort", dock.objects.table.sortByColumn, 2, Qt.SortOrder.DescendingOrder)
    window.command("Table: go to a row", dock.controller.objects.select, [5], 5)
    window.update("Delete an object", dock.controller.objects.delete)
    for kind, name in (("objects", "a.tif"), ("table", "a.csv"), ("rois", "a.zip"), ("geojson", "a.geojson")):
        window.command(f"Export {kind}", dock.controller.export, kind, folder / name)
    window.command("Project: save", dock.controller.files.save, folder / "a.spcrfproj")
    window.command("Project: open, to the mask", dock.controller.files.open, folder / "a.spcrfproj")


def large(window, folder, repeats):
    """Nuclei 70 pixels wide, as a 40x objective shows them."""
    sample = synthetic_nuclei(shape=(1024, 1344), n_nuclei=40, radius=35)
    layer = window.show(sample.image)
    window.open("Localize")
    paint(window, layer, sample, "Large nuclei", repeats)
    for _ in range(repeats):
        window.update("Large nuclei, toggle", partial(window.click, window.dock.potentials.contrast, settle=False))


def wide(window, folder, repeats):
    """The larger image is the smaller one four times."""
    sample = inputs.nuclei((2048, 2048))
    pad = partial(np.pad, pad_width=(0, 2048))
    larger = Sample(
        "", Image(pad(sample.image.data[..., 0], mode="symmetric")), pad(sample.strokes), pad(sample.instances)
    )
    for own, count in ((sample, repeats), (larger, min(repeats, 2))):
        layer = window.show(own.image)
        window.open("Localize")
        paint(window, layer, own, f"{own.image.shape[0]}²", count)


def tissue(window, folder, repeats):
    truth = layout((2048, 2048))
    layer = window.show(Image(stained(truth), -1))
    window.open("Tissue map")
    strokes = window.viewer.layers[f"{layer.name} tissue strokes"]
    line = np.zeros_like(truth)
    line[1024:1034] = truth[1024:1034]
    window.update("Tissue 2048², first map", partial(setattr, strokes, "data", line))
    places = np.random.default_rng(inputs.SEED).permutation(np.argwhere(truth[::64, ::64] == strokes.selected_label))
    for place in 64 * places[:repeats]:
        window.update("Tissue 2048², stroke", partial(window.drag, layer, place, place + 8, settle=False))


def pet(window, folder, repeats):
    sample = thorax_phantom(inputs.SEED, (100, 256, 256))
    add_images(window.viewer, as_layer_data(sample.image, "study"))
    window.open("Localize")
    controller = window.dock.controller
    window.command("PET: take the Click tool", controller.proofreading.take_tool, "click")
    centre = np.argwhere(sample.instances == 1).mean(axis=0)
    for _ in range(repeats):
        window.command("PET 100 x 256 x 256, threshold click", controller.clicking.click, [centre])
        assert "SUVmax" in controller.message, controller.message
        controller.clicking.discard()


def crowds(window, folder, repeats):
    for count in (100, 10_000):
        sample = inputs.crowd(count)
        layer = window.show(sample.image)
        window.open("Localize")
        paint(window, layer, sample, f"{count:,} nuclei", repeats)
        proofread(window, f"{count:,} nuclei", repeats)


def proofread(window, name, repeats):
    """An edit is in its layers when its command returns."""
    tools = window.dock.controller.proofreading
    tools.take_tool("accept")
    window.settle()
    ids = np.unique(tools.objects())[1:][: 4 * repeats]
    for places in np.reshape(anchors(tools.objects(), ids), (-1, 4, 2)):
        across = np.add(places[2], [(-15, 0), (15, 0)])
        around = np.add(places[3], [(-6, -6), (-6, 6), (6, 6), (6, -6)])
        for tool, path in (("accept", places[:1]), ("delete", places[1:2]), ("cut", across), ("draw", around)):
            with window.timing(f"{name}, {tool}"):
                window.blocking(partial(tools.use, tool, path))
            window.settle()
    window.command(f"{name}, next doubtful object", window.dock.controller.review.next)
    with window.timing(f"{name}, image done"):
        window.blocking(partial(tools.set_done, True))
    window.settle()
    with window.timing(f"{name}, delete when all are locked"):
        window.blocking(partial(tools.delete, ids[:1]))
    tools.reset()
    window.settle()


def spcm(window, folder, repeats):
    window.show(inputs.texture((1024, 1344), 0))
    window.open("SPCM")
    controller = window.dock.controller
    window.command("SPCM: fit and describe", controller.describing.describe)
    window.command(
        "SPCM: list 12 files of 256 x 256", controller.collection.use_files, inputs.write_textures(folder, (256, 256))
    )
    window.command("SPCM: search", controller.describing.search)
    window.command("SPCM: train", controller.classifying.train)
    window.command("SPCM: classify", controller.classifying.classify_image)


def lesions(window, folder, repeats):
    window.open("Lesions")
    controller = window.dock.controller
    window.command("Lesions: index 4 studies", controller.index_folder, inputs.write_studies(folder, (40, 128, 128)))
    window.command("Lesions: query", controller.query_case, "case0")
    window.command("Lesions: open a hit", controller.open_hit, "case1")


PARTS = {part.__name__: part for part in (localize, large, wide, tissue, pet, crowds, spcm, lesions)}


def main(folder):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--repeats", type=int, default=4)
    arguments = parser.parse_args()
    window = TimedWindow(napari.Viewer())
    for name in arguments.parts:
        PARTS[name](window, folder, arguments.repeats)
        window.viewer.window.remove_dock_widget(window.dock)
        window.dock = None
        window.viewer.layers.clear()
    window.report()
    window.viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["SUPERPIXEL_CRF_AUTOSAVE"], tempfile.TemporaryDirectory() as files:
        main(Path(files))
