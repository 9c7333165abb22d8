"""Make the guide's screenshots from the bundled samples: python docs/make_images.py (with no screen, use xvfb-run)."""

import os
import sys
import tempfile
from pathlib import Path

os.environ["NAPARI_CONFIG"] = ""  # so that the user's settings are neither read nor changed

import napari
import numpy as np
import PIL.Image
import tifffile
from napari.settings import get_settings

from napari_superpixel_crf.objects.edits import anchors
from napari_superpixel_crf.plugin.demo import PLUGIN, demo_viewer
from napari_superpixel_crf.samples import immunohistochemistry, synthetic_nuclei, thorax_phantom

DOCS = Path(__file__).parent
sys.path.append(str(DOCS.parent / "tests"))
from plugin.window import Window  # noqa: E402
from scans import write_series  # noqa: E402

TISSUE_STROKES = [
    (1, [(60, 40), (110, 110), (150, 190)]),
    (1, [(300, 70), (380, 110), (460, 100)]),
    (1, [(150, 420), (240, 400)]),
    (1, [(350, 290), (440, 350)]),
    (2, [(255, 240), (300, 190), (400, 200), (480, 220)]),
    (2, [(40, 480), (220, 490), (350, 430)]),
]


def shoot(window: Window, tab: str, name: str) -> None:
    tabs = window.dock.tabs
    tabs.setCurrentIndex([tabs.tabText(index).rstrip("*") for index in range(tabs.count())].index(tab))
    window.dock.controller.loop.refresh()
    window.settle()
    picture = PIL.Image.fromarray(window.viewer.window.screenshot(flash=False)).convert("RGB")
    picture.quantize(128, PIL.Image.Quantize.FASTOCTREE).save(DOCS / "images" / f"{name}.png", optimize=True)


def main(folder: Path) -> None:
    (DOCS / "images").mkdir(exist_ok=True)
    window = Window(demo_viewer())
    window.viewer.reset_view()
    shoot(window, "Paint", "paint")
    shoot(window, "Compare", "compare")
    window.viewer.close()

    window = Window(napari.Viewer())
    window.viewer.theme = "light"
    controller = window.dock.controller
    for seed in range(4):
        sample, path = synthetic_nuclei(seed), folder / f"nuclei {seed + 1}.tif"
        tifffile.imwrite(path, sample.image.data[..., 0])
        controller.project.add(path, sample.strokes if seed < 2 else None)
    controller.loop.open(controller.project.entries[0])
    shoot(window, "Objects", "objects")
    controller.proofreading.take_tool("cut")
    controller.proofreading.accept(range(1, 25))
    window.settle()
    controller.review.next()
    shoot(window, "Proofread", "proofread")
    window.viewer.reset_view()
    shoot(window, "Project", "project")
    window.viewer.close()


def tissue() -> None:
    window = Window(napari.Viewer(), "Tissue map")
    controller = window.dock.controller
    window.viewer.add_image(immunohistochemistry().image.data, name="colon")
    window.settle()
    controller.change_class(1, name="Epithelium")
    for value, points in TISSUE_STROKES:
        controller.painting.paint(value)
        window.drag(controller.entry.strokes, *points)
    shoot(window, "Paint", "tissue")
    window.viewer.close()


def pet_ct(study: Path) -> None:
    """The phantom as a DICOM study, whose PET is coarser than its CT and misses the couch."""
    get_settings().application.gui_notification_level = "error"
    sample = thorax_phantom()
    ct, suv = np.moveaxis(sample.image.data, -1, 0)
    write_series(study / "CT", ct, spacing=(4, 3, 3))
    write_series(study / "PET", 1000 * suv[:, :108:2, ::2], "PT", (4, 6, 6))
    window = Window(napari.Viewer())
    window.viewer.open(str(study), plugin=PLUGIN)
    window.settle()
    controller = window.dock.controller
    for point in anchors(sample.instances, [2, 1]):
        controller.clicking.click([point])
        window.settle()
    window.viewer.dims.set_point(0, 4 * point[0])
    controller.clicking.accept()
    shoot(window, "Paint", "pet-ct-suv")
    export = window.dock.objects.export.kind
    export.setCurrentIndex(export.count() - 2)
    shoot(window, "Objects", "pet-ct-table")
    window.viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["SUPERPIXEL_CRF_AUTOSAVE"] = temporary
        main(Path(temporary))
        tissue()
        pet_ct(Path(temporary) / "phantom")
