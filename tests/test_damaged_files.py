"""A damaged file gives an `InputError`, on loading or on use, or else still works."""

import copy
import faulthandler
from functools import cache, partial, reduce
from operator import getitem

import numpy as np
import pytest
from lesion_studies import ball_index, by_size

from napari_superpixel_crf import Image, InputError, Localizer, SuperpixelDictionary, TextureClassifier
from napari_superpixel_crf._archive import read_archive, read_with_version, write_archive
from napari_superpixel_crf.lesions.index import LesionIndex
from napari_superpixel_crf.objects.edits import Edits
from napari_superpixel_crf.project import Entry, Marks, Project, load_project, save_project
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLE = synthetic_nuclei(0, (64, 80), 5, radius=7)
IMAGE = Image(SAMPLE.image.data, -1, (0.5, 0.5), spacing_unit="µm")
TEXTURES = [np.random.default_rng(seed).random((48, 48)).cumsum(seed % 2) % 1 for seed in range(4)]
DROPPED = object()
VALUES = [DROPPED, None, True, "x", "a\0b", [], {}, [1, 2], 0, -1, 3, 0.5, 1e-30, 10**6, 10**30, np.nan, np.inf]
VALUES += ["colour", "multiscale", "quickshift", "pet-ct", "thorax"]  # each is valid for some setting
ARRAYS = [
    lambda array: array[:0],
    lambda array: array[1:],
    lambda array: array[..., 1:],
    lambda array: array[np.newaxis],
    lambda array: np.concatenate([array, array]),
    lambda array: np.array(array.sum()),
    lambda array: array.tolist(),
    lambda array: array > 0,
    lambda array: array.astype(np.float16),
    lambda array: array.astype(np.int64),
    lambda array: array * 0,
    lambda array: array * -1.0,
    lambda array: array * 1e30,
    lambda array: array * np.nan,
    lambda array: None,
    lambda array: "x",
]


def use_model(path):
    result = Localizer.load(path).predict(IMAGE)
    assert result.objects.shape == result.classes.shape == IMAGE.shape
    assert np.isfinite(result.probability).all()


def use_project(path):
    project = load_project(path)
    for entry in project.entries:
        for frame, marks in entry.marks.items():
            image = entry.read()[frame]
            marks.edits.apply(np.ones(image.shape, np.int32), image.spacing)
            assert image.spacing_mm is None or min(image.spacing_mm) > 0
    save_project(project, path.with_name("again"))
    project.train()


def use_dictionary(path):
    assert SuperpixelDictionary.load(path).describe(TEXTURES[0]).histogram.sum() == pytest.approx(1)


def use_classifier(path):
    classifier = TextureClassifier.load(path)
    assert classifier.predict_proba(TEXTURES[:1]).sum() == pytest.approx(1)
    assert np.isfinite(classifier.evidence_map(TEXTURES[0])).all()
    assert classifier.class_map(TEXTURES[0]).shape == TEXTURES[0].shape


def use_tissue_classifier(path):
    found = TextureClassifier.load(path).tissue_map(IMAGE)
    assert np.isfinite(found.confidence).all()


def use_index(path):
    index = LesionIndex.load(path)
    assert np.isfinite([distance for _, distance in index.query(index.names[0])]).all()
    assert np.isfinite(list(index.importance.values())).all()
    index.query(ball_index().case("small0"))
    index.save(path.with_name("again"))


def model(preset):
    return Localizer(preset).fit([IMAGE], [SAMPLE.strokes]).save


def project():
    marks = Marks(SAMPLE.strokes, Edits().delete([(3, 4)]))
    return partial(save_project, Project((Entry("a", marks={0: marks}, pixels=(IMAGE,)),)))


FILES = {
    "model": (partial(model, "auto"), use_model),
    "model:cells": (partial(model, "cells"), use_model),
    "project": (project, use_project),
    "superpixel dictionary": (lambda: SuperpixelDictionary(8, 0.1, 4).fit(TEXTURES).save, use_dictionary),
    "texture classifier": (lambda: TextureClassifier().fit(TEXTURES, list("abab")).save, use_classifier),
    "texture classifier:regions": (
        lambda: TextureClassifier().fit_regions([IMAGE], [SAMPLE.strokes]).save,
        use_tissue_classifier,
    ),
    "lesion index": (lambda: ball_index().with_judgements(by_size(ball_index().names)).relearned().save, use_index),
}


@cache
def saver(name):
    return FILES[name][0]()


def alterations(node, place=()):
    """Every place in the content with every change that suits it. Of a long list, only the ends."""
    if place:
        changes = ARRAYS if isinstance(node, np.ndarray) else VALUES
        yield from ((place, change) for change in changes)
    if isinstance(node, dict):
        for key, child in node.items():
            yield from alterations(child, (*place, key))
    elif isinstance(node, list) and node:
        for index in {0, len(node) - 1}:
            yield from alterations(node[index], (*place, index))


def altered(content, place, change):
    content = copy.deepcopy(content)
    parent = reduce(getitem, place[:-1], content)
    if change is DROPPED:
        del parent[place[-1]]
    else:
        with np.errstate(all="ignore"):
            parent[place[-1]] = change(parent[place[-1]]) if callable(change) else change
    return content


def is_refused(name, path):
    try:
        FILES[name][1](path)
    except InputError as error:
        assert ";" in str(error), "a cause and a cure"
        return True
    return False


@pytest.fixture
def path(tmp_path, name, monkeypatch):
    (studies := tmp_path / "studies").mkdir()
    monkeypatch.chdir(studies)  # an index's studies are here, or each load would search for them from the root
    saver(name)(tmp_path / "file")
    assert not is_refused(name, tmp_path / "file")
    faulthandler.dump_traceback_later(600, exit=True)  # a hang in a kernel ends the run, and shows where
    yield tmp_path / "file"
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("name", FILES)
def test_truncated_files_are_refused(name, path):
    whole = path.read_bytes()
    for length in [0, len(whole) - 1, *np.random.default_rng(0).integers(len(whole), size=30)]:
        path.write_bytes(whole[:length])
        assert is_refused(name, path)


@pytest.mark.parametrize("name", FILES)
def test_altered_bytes_are_refused_or_change_nothing(name, path):
    whole, kind, random = path.read_bytes(), name.partition(":")[0], np.random.default_rng(0)
    content = read_archive(path, kind, 5)
    for _ in range(40):
        data = bytearray(whole)
        data[random.integers(len(data))] ^= random.integers(1, 256)
        path.write_bytes(data)
        if not is_refused(name, path):
            np.testing.assert_equal(read_archive(path, kind, 5), content)


@pytest.mark.parametrize("name", FILES)
def test_altered_values_in_a_sound_zip_are_refused_or_usable(name, path):
    kind = name.partition(":")[0]
    content, version = read_with_version(path, kind, 5)
    cases = list(alterations(content))
    for index in np.random.default_rng(0).permutation(len(cases))[:100]:
        write_archive(path, kind, version, altered(content, *cases[index]))
        try:
            is_refused(name, path)
        except Exception as error:
            error.add_note(f"after {cases[index]}")
            raise


@pytest.mark.parametrize("name", ["model"])
def test_a_single_number_in_place_of_any_array_is_refused(name, path):
    content = read_archive(path, name, 5)
    for place in dict.fromkeys(place for place, change in alterations(content) if callable(change)):
        write_archive(path, name, 5, altered(content, place, np.array(1.0)))
        assert is_refused(name, path), place
