"""The synthetic data behind tests/released. Run at a release, `python released_files.py DIR` writes its files."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import tifffile
from lesion_studies import ball_study, by_size
from scipy import ndimage

from napari_superpixel_crf import Image, Localizer, SuperpixelDictionary, TextureClassifier
from napari_superpixel_crf.crf.settings import PRESETS
from napari_superpixel_crf.geometry import Geometry
from napari_superpixel_crf.labels import DEFAULT_CLASSES, PaintClass
from napari_superpixel_crf.lesions.index import Case, LesionIndex
from napari_superpixel_crf.objects.edits import Edits
from napari_superpixel_crf.project import Entry, Marks, Project, save_project
from napari_superpixel_crf.samples import synthetic_nuclei, thorax_phantom
from napari_superpixel_crf.spcm.search import DescriptorSet

GRAINS = {"coarse": 4.0, "fine": 1.0}
RADII = {"small0": 10, "small1": 11, "large0": 18, "large1": 19}
CLASSES = (DEFAULT_CLASSES[0], PaintClass(2, "Noyau é", "#123456", "N", is_object=True))
EDITS = Edits().delete([(3, 4)]).merge([(10, 10), (20, 20)]).split([(30, 30), (34, 36)])
GRID = Geometry((4, 3, 2), (1.0, 2.0, 3.0), (5.0, 6.0, 7.0), fused=Geometry((2, 2, 2), (2.0, 3.0, 3.0)))


def sample(preset, seed):
    return thorax_phantom(seed, (32, 96, 96)) if preset == "pet-ct" else synthetic_nuclei(seed, (192, 192), 16)


def texture(name, seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(64, 64)), GRAINS[name])
    return Image((128 + 40 * noise / noise.std()).clip(0, 255).astype(np.uint8))


def small_nuclei():
    return synthetic_nuclei(2, (96, 96), 5)


def scan():
    voxels = np.arange(48, dtype=np.float32).reshape(2, 3, 4, 2)
    return Image(voxels, -1, (3, 2, 1), ("HU", "SUV"), channel_names=("CT", "PET"), spacing_unit="mm", geometry=GRID)


def write_files(folder):
    for preset in PRESETS:
        painted = sample(preset, 0)
        Localizer(preset).fit([painted.image], [painted.strokes]).save(folder / f"{preset}.spcrf")

    nuclei = small_nuclei()
    tifffile.imwrite(folder / "nuclei.tif", nuclei.image.data[..., 0], compression="zlib")
    entries = (
        Entry("nuclei", folder / "nuclei.tif", "YX", {0: Marks(nuclei.strokes, EDITS)}),
        Entry("scan", None, None, {1: Marks(np.ones((2, 3, 4), np.uint8))}, 1, (scan(), scan()), False, ("HU", "SUV")),
    )
    save_project(Project(entries, CLASSES, "auto", PRESETS["auto"].changed(smooth_weight=1.5)), folder / "a.spcrfproj")

    names = [*GRAINS] * 2
    images = [texture(name, seed) for seed, name in enumerate(names)]
    dictionary = SuperpixelDictionary(8, 0.2, 4, "grains").fit(images)
    dictionary.save(folder / "a.spcmdict")
    DescriptorSet(names, [dictionary.describe(image) for image in images]).save(folder / "descriptors.npz")
    TextureClassifier().fit(images, names).save(folder / "a.spcmclf")

    cases = {name: Case.of(*ball_study(radius)) for name, radius in RADII.items()}
    index = LesionIndex(cases, {name: folder / name for name in cases})
    replace(index, judgements=by_size(cases)).relearned().save(folder / "a.lesions")


if __name__ == "__main__":
    write_files(Path(sys.argv[1]))
