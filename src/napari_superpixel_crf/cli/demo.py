"""`superpixel-crf demo`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from . import options
from .display import progress_bar

_SAVED = ("demo.png", "demo_strokes.tif", "demo.spcrf", "demo_outlines.png")
_OUTLINE_COLOUR = (255, 255, 0)


def demo(
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the sample and its results here, with no window.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Open napari with a sample image, example strokes and the objects found from them."""
    if save is None:
        _open_window()
    else:
        _save(save, overwrite)


def _open_window() -> None:
    # Qt aborts the process where it finds no screen.
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError("There is no screen to open napari on; pass --save DIR to write the demo's results instead.")
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise InputError("napari needs Qt, which is not installed; install this package with its qt extra.")
    from ..plugin.demo import open_demo

    open_demo()


def _save(folder: Path, overwrite: bool) -> None:
    """Train on the sample, and then predict as `superpixel-crf predict` would."""
    import PIL.Image
    from skimage.segmentation import find_boundaries

    from ..batch import output_paths, predict_files
    from ..crf.localizer import Localizer
    from ..files import atomic_path
    from ..io.labels import read_labels
    from ..io.masks import write_labels
    from ..progress import part
    from ..samples import immunohistochemistry

    image_path, strokes_path, model_path, picture_path = inputs = [folder / name for name in _SAVED]
    _, objects_path, *_ = results = output_paths([image_path], folder)
    options.check_outputs([*inputs, *results], [], overwrite)
    sample = immunohistochemistry()
    with atomic_path(image_path) as temporary:
        PIL.Image.fromarray(sample.image.data).save(temporary)
    write_labels(strokes_path, sample.strokes)
    with progress_bar() as progress:
        model = Localizer().fit([sample.image], [sample.strokes], progress=part(progress, 0, 0.7))
        model.save(model_path)
        report = predict_files(model, [image_path], folder, progress=part(progress, 0.7, 1), overwrite=overwrite)
    picture = sample.image.data.copy()
    picture[find_boundaries(read_labels(objects_path), mode="inner")] = _OUTLINE_COLOUR
    with atomic_path(picture_path) as temporary:
        PIL.Image.fromarray(picture).save(temporary)
    typer.echo(f"Found {report.counts[image_path]} objects. Their outlines are drawn in {picture_path}.")
