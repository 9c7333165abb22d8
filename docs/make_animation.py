"""Make the README's animation in a real window: python docs/make_animation.py (with no screen, use xvfb-run).

The strokes and corrections are model-labelled. Frames have fixed lengths, so the animation says nothing of speed.
"""

import os
import tempfile

import numpy as np
import PIL.Image
from make_images import DOCS, Window, napari
from matplotlib import font_manager
from PIL import ImageDraw, ImageFont
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QDockWidget, QWidget

from napari_superpixel_crf.labels import BACKGROUND, OBJECT
from napari_superpixel_crf.samples import immunohistochemistry

LEFT = Qt.MouseButton.LeftButton
SIZE = (1040, 680)
CROP = np.s_[200:456, 256:512]
STROKES = [
    ("Paint a few objects", OBJECT, [(54, 110), (68, 111)]),
    ("Paint a few objects", OBJECT, [(88, 60), (93, 63)]),
    ("Paint a few objects", OBJECT, [(166, 51), (168, 56)]),
    ("Paint a few objects", OBJECT, [(160, 86), (161, 91)]),
    ("Paint some background", BACKGROUND, [(20, 100), (42, 121), (74, 123), (104, 122), (112, 146), (145, 168)]),
    ("Each stroke updates the result", BACKGROUND, [(168, 34), (195, 55), (196, 76), (225, 85)]),
]
CORRECTIONS = [
    ("Cut what is joined", "cut", [(57, 30), (56, 41), (55, 52)]),
    ("Merge what is split", "merge", [(54, 138), (63, 143), (73, 148)]),
    ("Draw what is missing", "draw", [(189, 83), (186, 92), (188, 102), (196, 102), (200, 92), (196, 83)]),
    ("Delete what is false", "delete", [(68, 86), (68, 86)]),
    ("Accept what is right", "accept", [(167, 53), (159, 71), (160, 88), (175, 91), (186, 113)]),
]
ARROW = np.array([(0, 0), (0, 17), (4, 13), (7, 20), (10, 19), (7, 12), (12, 12)])
FONT = ImageFont.truetype(font_manager.findfont("DejaVu Sans:bold"), 20)


class Film:
    """Drives the window, and keeps a frame after each move, with the pointer and a caption drawn in."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.main = window.frame.window()
        self.caption = ""
        self.pointer = self.main.rect().center()
        self.frames: list[PIL.Image.Image] = []
        self.milliseconds: list[int] = []

    def shoot(self, milliseconds: int) -> None:
        self.window.turn()
        frame = PIL.Image.fromarray(self.window.viewer.window.screenshot(flash=False)).convert("RGB")
        pen = ImageDraw.Draw(frame)
        canvas = self.window.canvas
        place = canvas.mapTo(self.main, QPoint(canvas.width() // 2, canvas.height() - 24))
        left, top, right, bottom = pen.textbbox((place.x(), place.y()), self.caption, FONT, "mm")
        pen.rounded_rectangle((left - 12, top - 8, right + 12, bottom + 8), 6, "black")
        pen.text((place.x(), place.y()), self.caption, "white", FONT, "mm")
        pen.polygon((ARROW + np.array([self.pointer.x(), self.pointer.y()])).ravel().tolist(), "white", "black")
        self.frames.append(frame)
        self.milliseconds.append(milliseconds)

    def glide(self, widget: QWidget, place: QPoint) -> None:
        start, end = self.pointer, widget.mapTo(self.main, place)
        for share in (0.4, 0.8, 1.0):
            self.pointer = start + (end - start) * share
            self.shoot(70)

    def click(self, widget: QWidget, place: QPoint | None = None, hold: int = 400) -> None:
        place = widget.rect().center() if place is None else place
        self.glide(widget, place)
        QTest.mouseClick(widget, LEFT, pos=place)
        self.window.settle()
        self.shoot(hold)

    def show_tab(self, title: str) -> None:
        bar = self.window.dock.tabs.tabBar()
        self.click(bar, bar.tabRect([bar.tabText(index) for index in range(bar.count())].index(title)).center())

    def drag(self, *pixels: tuple[float, float], hold: int = 200) -> None:
        canvas = self.window.canvas
        places = [self.window.place(self.window.viewer.layers[0], pixel) for pixel in pixels]
        self.glide(canvas, places[0])
        QTest.mousePress(canvas, LEFT, pos=places[0])
        for place in places[1:]:
            QTest.mouseMove(canvas, place)
            self.pointer = canvas.mapTo(self.main, place)
            self.shoot(120)
        QTest.mouseRelease(canvas, LEFT, pos=places[-1])
        self.window.settle()
        self.shoot(hold)

    def save(self, name: str) -> None:
        """One palette for all frames and no dithering, so that a frame stores only what has changed."""
        sheet = PIL.Image.fromarray(np.vstack(self.frames[:: len(self.frames) // 8]))
        palette = sheet.quantize(255, PIL.Image.Quantize.FASTOCTREE)
        first, *others = (frame.quantize(palette=palette, dither=PIL.Image.Dither.NONE) for frame in self.frames)
        first.save(DOCS / "images" / name, save_all=True, append_images=others, duration=self.milliseconds, loop=0)


def open_window() -> Window:
    """With only the canvas and the dock, which stay legible at a README's width."""
    window = Window(napari.Viewer())
    for other in window.frame.window().findChildren(QDockWidget):
        other.setVisible(other is window.frame)
    window.viewer.window.resize(*SIZE)
    window.viewer.add_image(immunohistochemistry().image.data[CROP], name="colon")
    window.settle()
    window.viewer.reset_view(margin=0)
    return window


def paint(film: Film) -> None:
    brushes = film.window.dock.painting.grid.brushes
    for caption, value, pixels in STROKES:
        film.caption = caption
        if not brushes[value].isChecked():
            film.click(brushes[value])
        film.drag(*pixels, hold=200 if value == OBJECT else 1000)


def proofread(film: Film) -> None:
    film.caption = "Proofread"
    film.show_tab("Proofread")
    for caption, tool, pixels in CORRECTIONS:
        film.caption = caption
        film.click(film.window.dock.proofread.tools[tool])
        film.drag(*pixels, hold=1000)
    film.caption = "Every object is measured"
    film.show_tab("Objects")
    film.shoot(2500)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["SUPERPIXEL_CRF_AUTOSAVE"] = temporary
        film = Film(open_window())
        paint(film)
        proofread(film)
        film.save("paint-and-proofread.gif")
        film.window.viewer.close()
