"""Lesions as layers: those to search with, and an indexed study with its lesion outlined."""

from pathlib import Path

import numpy as np
from napari import layers

from .._progress import Progress
from ..errors import InputError
from ..image import Array, Image
from ..io.images import read_image
from ..lesions._case import Case, region_mask, scan_digest
from ._layer_data import as_layer_data
from ._results import WAITING, label_colours, made_by
from ._source import geometry
from ._view import add_images, look_at
from ._workspace import Workspace

SUV_UNITS = ("HU", "SUV")
Opened = dict[tuple[Path, Case], list[layers.Layer]]
"""The layers of each study that has been shown."""


def lesion_layers(workspace: Workspace) -> list[layers.Labels]:
    """The user's Labels layers, and the docks' masks and objects. The background of strokes would pass for a lesion."""
    labels = (layer for layer in workspace.viewer.layers if isinstance(layer, layers.Labels))
    return [
        layer
        for layer in labels
        if not layer.name.endswith((" strokes", WAITING))
        and (not made_by(layer) or layer.name.endswith((" mask", " objects")))
    ]


def likeliest(labels: list[layers.Labels], image: layers.Image | None) -> layers.Labels | None:
    """The top one of those that fill the image's place. Visible ones come first."""
    if image is None:
        return None
    place = image.extent.world
    own = [layer for layer in reversed(labels) if layer.ndim == image.ndim and np.allclose(layer.extent.world, place)]
    return max(own, key=lambda layer: layer.visible, default=None)


def open_case(workspace: Workspace, opened: Opened, name: str, case: Case, path: Path) -> None:
    """Show the study alone, and go to its lesion."""
    viewer, jobs = workspace.viewer, workspace.jobs

    def read(_: Progress) -> tuple[Image, Array | None]:
        image = read_image(path, units=SUV_UNITS if case.in_suv else None)
        if case.scan and case.scan != scan_digest(image):
            raise InputError(f"{path} is not the scan that was indexed as {name}; locate the studies' folder.")
        return image, region_mask(case.region, image.shape) if case.region else None

    def receive(answer: tuple[Image, Array | None]) -> None:
        image, mask = answer
        own = opened[path, case] = [*add_images(viewer, as_layer_data(image, name))]
        if mask is not None:
            outline = layers.Labels(
                mask, name=f"{name} lesion", colormap=label_colours({1: "cyan"}), opacity=1, **geometry(own[0], 3)
            )
            outline.contour = 1
            own.append(viewer.add_layer(outline))
        reveal()

    def reveal() -> None:
        own = opened[path, case]
        for layer in viewer.layers:  # another study's layers would blend into this one
            layer.visible = layer in own
        viewer.reset_view()
        look_at(viewer, own[0], case.centre)
        jobs.say(f"Opened {name} at its lesion. Other layers are hidden.")

    jobs.drop("open")
    if (path, case) in opened and all(layer in viewer.layers for layer in opened[path, case]):
        reveal()
    else:
        jobs.run("open", read, receive, "Opening")
