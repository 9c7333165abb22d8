"""Generated slides with two kinds of tissue on glass, and QuPath's annotations of them."""

import json

import numpy as np
import tifffile
from scipy import ndimage

from napari_superpixel_crf import Image, TextureClassifier
from napari_superpixel_crf.labels import PaintClass

LEGEND = (PaintClass(1, "Stroma", "#96c896"), PaintClass(2, "Tumour", "#c80000"))


def stained(truth, seed=0):
    """RGB pixels: 0 is glass, 1 pink fibres and 2 purple specks."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal(truth.shape, np.float32)
    fibres, specks = (ndimage.gaussian_filter(noise, sigma) for sigma in ((1, 5), 2))
    depth = np.choose(truth, [0.1 * noise, fibres / fibres.std(), specks / specks.std()])
    colours = np.float32([[242, 241, 243], [215, 160, 190], [150, 105, 175]])
    return (colours[truth] + 18 * depth[..., np.newaxis]).clip(0, 255).astype(np.uint8)


def layout(shape):
    """A disc of tumour in stroma, with glass on the right."""
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1))
    return np.where(x > 0.8, 0, 1 + (np.hypot(y - 0.5, x - 0.4) < 0.28)).astype(np.uint8)


def trained():
    """At 1 µm per pixel."""
    truth = layout((256, 256))
    image = Image(stained(truth, 1), -1, (1, 1), spacing_unit="µm")
    return TextureClassifier().fit_regions([image], [truth], classes=LEGEND)


def write_slide(path, pixels, microns):
    path.parent.mkdir(parents=True, exist_ok=True)
    size = {"PhysicalSizeX": microns, "PhysicalSizeY": microns}
    tifffile.imwrite(path, pixels, tile=(128, 128), ome=True, metadata=size)
    return path


def write_boxes(path, **boxes):
    """One rectangle, as (left, top, right, bottom), for each class."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [[[x, y], [far, y], [far, low], [x, low], [x, y]]]},
            "properties": {"objectType": "annotation", "classification": {"name": name}},
        }
        for name, (x, y, far, low) in boxes.items()
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_annotated_section(folder):
    """Into the subfolders `sections` and `annotations`."""
    write_slide(folder / "sections" / "a.ome.tif", stained(layout((192, 192)))[..., 1], 1)
    (folder / "annotations").mkdir()
    write_boxes(folder / "annotations" / "a.geojson", Tumour=(50, 70, 110, 130), Stroma=(0, 0, 150, 40))
