"""Files that a release wrote open whole in every later one. Never write these files again: add a folder."""

from pathlib import Path

import numpy as np
import pytest
import released_files as made
from lesion_studies import ball_study, by_size

from napari_superpixel_crf import Localizer, SuperpixelDictionary, TextureClassifier
from napari_superpixel_crf.lesions.index import LesionIndex
from napari_superpixel_crf.objects._scores import count_objects, count_pixels
from napari_superpixel_crf.project import load_project
from napari_superpixel_crf.spcm.search import DescriptorSet

pytestmark = pytest.mark.parametrize(
    "folder", sorted(Path(__file__).resolve().with_name("released").glob("[0-9].*")), ids=lambda path: path.name
)


@pytest.mark.parametrize(
    ("preset", "pixels", "objects"), [("auto", 0.93, 0.9), ("cells", 0.88, 0.7), ("pet-ct", 0.88, 0.9)]
)
def test_a_model_finds_the_objects_of_a_new_image(folder, preset, pixels, objects):
    model = Localizer.load(folder / f"{preset}.spcrf")
    new = made.sample(preset, 1)
    found = model.predict(new.image).objects
    assert model.preset == preset
    assert count_pixels(found, new.instances).accuracy > pixels
    assert count_objects(found, new.instances).accuracy > objects


@pytest.mark.parametrize("version", ["0.1.0", "3bb89be"])
def test_a_project_keeps_all_its_work_and_trains(folder, version):
    folder = folder.with_name(version)
    project = load_project(folder / "a.spcrfproj")
    nuclei = made.small_nuclei()
    assert (project.classes, project.preset, project.settings.smooth_weight) == (made.CLASSES, "auto", 1.5)
    on_disk, held = project.entries
    assert (on_disk.name, on_disk.path, on_disk.axes) == ("nuclei", folder / "nuclei.tif", "YX")
    assert on_disk.marks[0].edits == made.EDITS
    np.testing.assert_array_equal(on_disk.marks[0].strokes, nuclei.strokes)
    assert (held.name, held.path, held.frame, held.in_use, held.units) == ("scan", None, 1, False, ("HU", "SUV"))
    assert list(held.marks) == [1]
    np.testing.assert_equal([vars(frame) for frame in held.read()], [vars(made.scan())] * 2)
    assert count_pixels(project.train().predict(on_disk.read()[0]).mask, nuclei.instances).accuracy > 0.8


def test_a_dictionary_still_searches_its_descriptors(folder):
    dictionary = SuperpixelDictionary.load(folder / "a.spcmdict")
    known = DescriptorSet.load(folder / "descriptors.npz")
    assert (dictionary.name, dictionary.size, dictionary.regularization, dictionary.n_classes) == ("grains", 8, 0.2, 4)
    assert known.names == [*made.GRAINS] * 2
    for seed, (name, stored) in enumerate(zip(known.names, known.descriptors, strict=True)):
        assert dictionary.describe(made.texture(name, seed)).distance(stored) < 0.3
        assert known.nearest(dictionary.describe(made.texture(name, 10 + seed)), 1)[0][0] == name


def test_a_texture_classifier_names_new_images(folder):
    classifier = TextureClassifier.load(folder / "a.spcmclf")
    names = [*made.GRAINS] * 3
    assert classifier.predict([made.texture(name, 10 + seed) for seed, name in enumerate(names)]) == names


def test_a_lesion_index_keeps_its_judgements_and_answers_a_query(folder):
    index = LesionIndex.load(folder / "a.lesions")
    assert index.paths == {name: folder / name for name in made.RADII}
    assert index.judgements == by_size(made.RADII)
    np.testing.assert_allclose(index.learned, index.relearned().learned, atol=0.01)
    for name, radius in made.RADII.items():
        assert index.thumbnail(name).any()
        assert index.query(index.describe(*ball_study(radius)), 1) == [(name, pytest.approx(0, abs=0.01))]
