import errno
import json
import os
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import tifffile

from napari_superpixel_crf import Image, InputError, Localizer
from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf.crf.settings import PRESETS
from napari_superpixel_crf.geometry import PixelSize
from napari_superpixel_crf.io.images import read_image
from napari_superpixel_crf.labels import DEFAULT_CLASSES, PaintClass, next_class
from napari_superpixel_crf.objects.edits import Edits
from napari_superpixel_crf.objects.proofreading import Proofreader
from napari_superpixel_crf.project import Entry, Marks, Project, export_finished, load_project, save_project
from napari_superpixel_crf.project import _storage as storage
from napari_superpixel_crf.samples import synthetic_nuclei

SAMPLES = [synthetic_nuclei(seed, (64, 80), 5, radius=7) for seed in range(2)]


@pytest.fixture
def project(tmp_path):
    """Two images of one name, in study/day0 and study/day1."""
    entries = []
    for day, sample in enumerate(SAMPLES):
        (path := tmp_path / f"study/day{day}/a.tif").parent.mkdir(parents=True)
        tifffile.imwrite(path, sample.image.data[..., 0])
        entries.append(Entry("a", path, marks={0: Marks(sample.strokes)}))
    return Project(tuple(entries))


def assert_has_the_strokes(project):
    for entry, sample in zip(project.entries, SAMPLES, strict=True):
        np.testing.assert_array_equal(entry.marks[0].strokes, sample.strokes)


@pytest.mark.parametrize("seed", range(12))
def test_everything_comes_back(tmp_path, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 9, 2 + seed % 2))
    strokes = (rng.integers(0, 33, shape) * (rng.random(shape) < seed / 11)).astype(np.uint8).T
    edits = Edits().delete([(0,) * strokes.ndim])
    image = Image(rng.random((*strokes.shape, 2)), -1, (0.5,) * strokes.ndim, ("HU", ""), channel_names=("a", "b"))
    classes = (*DEFAULT_CLASSES, PaintClass(4, "=é<b>", "#010203", "Q", True))
    entries = (Entry("f", tmp_path / "x/é.tif", "TYX", {3: Marks(strokes, edits)}, 2), Entry("m", pixels=(image,)))
    settings = PRESETS["cells"].changed(split=True)
    save_project(Project(entries, classes, "cells", settings), tmp_path / "p")
    back = load_project(tmp_path / "p")
    assert (back.classes, back.preset, back.settings) == (classes, "cells", settings)
    filed, loose = back.entries
    assert (filed.name, filed.path, filed.axes, filed.frame) == ("f", tmp_path / "x/é.tif", "TYX", 2)
    assert list(filed.marks) == [3] and filed.marks[3].edits == edits
    np.testing.assert_array_equal(filed.marks[3].strokes, strokes, strict=True)
    np.testing.assert_equal(vars(loose.read()[0]), vars(image))


def test_training_is_that_of_the_api(project):
    expected = Localizer().fit([s.image for s in SAMPLES], [s.strokes for s in SAMPLES]).predict(SAMPLES[0].image)
    unpainted = Entry("gone", project.entries[0].path.with_name("gone.tif"))
    model = replace(project, entries=(*project.entries, unpainted)).train()
    np.testing.assert_array_equal(model.predict(SAMPLES[0].image).objects, expected.objects)


def test_a_project_moves_with_its_folder(project, tmp_path):
    save_project(project, tmp_path / "study/p")
    assert [i["path"] for i in read_archive(tmp_path / "study/p", "project", 3)["images"]] == [
        "day0/a.tif",
        "day1/a.tif",
    ]
    (tmp_path / "study").rename(tmp_path / "moved")
    back = load_project(tmp_path / "moved/p")
    assert [entry.path for entry in back.entries] == [tmp_path / f"moved/day{day}/a.tif" for day in (0, 1)]


def test_moved_images_keep_their_strokes_and_are_relinked(project, tmp_path):
    (tmp_path / "study").rename(tmp_path / "moved")
    save_project(project, tmp_path / "p")
    back = load_project(tmp_path / "p")
    with pytest.raises(InputError, match="relink"):
        back.train()
    back = back.relinked(tmp_path)
    assert [entry.path for entry in back.entries] == [tmp_path / f"moved/day{day}/a.tif" for day in (0, 1)]
    assert_has_the_strokes(back)


def test_relinking_takes_no_other_image_of_the_same_name(project, tmp_path):
    (tmp_path / "study").rename(tmp_path / "moved")
    shutil.rmtree(tmp_path / "moved/day0")
    assert [entry.is_missing for entry in project.relinked(tmp_path).entries] == [True, False]
    tifffile.imwrite(tmp_path / "moved/day1/a.tif", np.zeros((5, 5), np.uint8))
    assert all(entry.is_missing for entry in project.relinked(tmp_path).entries)


def test_pixels_never_crowd_out_strokes(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "MAX_PIXEL_BYTES", SAMPLES[0].image.data.nbytes)
    entries = tuple(Entry("a", marks={0: Marks(s.strokes)}, pixels=(s.image,)) for s in SAMPLES)
    assert save_project(Project(entries), tmp_path / "p") == [entries[1]]
    back = load_project(tmp_path / "p")
    assert [entry.is_missing for entry in back.entries] == [False, True]
    assert_has_the_strokes(back)


@pytest.mark.parametrize("step", ["zipfile.ZipFile.writestr", "os.fsync", "pathlib.Path.replace"])
def test_a_process_killed_in_the_middle_of_a_save_leaves_the_old_file(project, tmp_path, step):
    save_project(project, path := tmp_path / "p")
    code = f"""
import os, pathlib, sys, time, zipfile
from napari_superpixel_crf.project import Project, save_project
def hang(*arguments, **options):
    print("saving", flush=True)
    time.sleep(60)
{step} = hang
save_project(Project(), sys.argv[1])
"""
    with subprocess.Popen([sys.executable, "-c", code, path], stdout=subprocess.PIPE, text=True) as child:
        said = child.stdout.readline()
        child.kill()
    assert said == "saving\n" and list(tmp_path.glob(".partial-*"))
    assert_has_the_strokes(load_project(path))


@pytest.mark.parametrize(("owner", "name"), [(zipfile.ZipFile, "writestr"), (os, "fsync")])
def test_a_full_disk_is_reported_and_leaves_the_old_file(project, tmp_path, monkeypatch, owner, name):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    save_project(project, tmp_path / "p")
    monkeypatch.setattr(owner, name, full)
    with pytest.raises(InputError, match="No space left"):
        save_project(Project(), tmp_path / "p")
    assert_has_the_strokes(load_project(tmp_path / "p"))
    assert not list(tmp_path.glob(".partial-*"))


@pytest.mark.parametrize("wrong", [None, -1, "x", [10**6, 10**6], {}])
def test_any_wrong_field_is_an_input_error_or_harmless(project, tmp_path, wrong):
    def places(node):
        for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield node, key
            yield from places(node[key])

    reader = Proofreader(SAMPLES[0].instances)
    reader.accept([1])
    reader.delete([2])
    marks = Marks(SAMPLES[0].strokes, locks=reader.locks, numbering=reader.locks.objects)
    entry = replace(project.entries[0], marks={0: marks}, pixel_size=PixelSize((1, 2), "mm"))
    save_project(replace(project, entries=(entry,), shown=0, scores=(0.5,)), path := tmp_path / "p")
    content, refused = read_archive(path, "project", 3), 0
    for node, key in list(places(content)):
        right, node[key] = node[key], wrong
        write_archive(path, "project", 3, content)
        node[key] = right
        try:
            load_project(path)
        except InputError:
            refused += 1
    assert refused > 20


def test_a_newer_project_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "p", "w") as archive:
        archive.writestr("content.json", json.dumps({"kind": "project", "version": 6, "content": {}}))
    with pytest.raises(InputError, match="upgrade"):
        load_project(tmp_path / "p")


@pytest.mark.parametrize(
    "change", [{"value": 0}, {"value": 33}, {"name": " "}, {"colour": "red"}, {"value": 1, "is_object": True}]
)
def test_a_class_that_cannot_be_used_is_refused(change):
    with pytest.raises(InputError):
        replace(next_class(DEFAULT_CLASSES), **change)


def as_version_1(path, *entries):
    save_project(Project(entries), path)
    write_archive(path, "project", 1, read_archive(path, "project", 3))
    return load_project(path).entries


@pytest.mark.parametrize("orientation", range(1, 9))
def test_version_1_strokes_and_edits_turn_with_their_picture(tmp_path, orientation):
    stored = np.arange(24, dtype=np.uint8).reshape(4, 6)
    tifffile.imwrite(tmp_path / "a.tif", stored, extratags=[(274, "H", 1, orientation)])
    marks = Marks(stored, Edits().delete([(1, 4)]))
    for entry in as_version_1(tmp_path / "p", Entry("a", tmp_path / "a.tif", marks={0: marks})):
        save_project(Project((entry,)), tmp_path / "p")
    (entry,) = load_project(tmp_path / "p").entries
    shown = entry.read()[0].data[..., 0]
    np.testing.assert_array_equal(entry.marks[0].strokes, shown)
    assert shown[entry.marks[0].edits.steps[0].points[0]] == stored[1, 4]


def test_version_1_gives_the_first_scene_and_one_slice_as_a_plane(tmp_path):
    for sample in SAMPLES:
        tifffile.imwrite(tmp_path / "a.tif", sample.image.data[..., 0], append=True)
    marks = Marks(SAMPLES[0].strokes[np.newaxis], Edits().delete([(0, 3, 4)]))
    volume = Entry("b", marks={0: marks}, pixels=(Image(SAMPLES[0].image.data[np.newaxis], -1),))
    scene, plane = as_version_1(tmp_path / "p", Entry("a", tmp_path / "a.tif"), volume)
    assert scene.path.name == "a.tif [1]" and plane.marks[0].edits == Edits().delete([(3, 4)])
    for entry in (scene, plane):
        np.testing.assert_array_equal(entry.read()[0].data, SAMPLES[0].image.data)
    (tmp_path / "moved").mkdir()
    (tmp_path / "a.tif").rename(tmp_path / "moved/a.tif")
    assert Project((scene,)).relinked(tmp_path).entries[0].path == tmp_path / "moved/a.tif [1]"


@pytest.mark.parametrize("own", [None, PixelSize((0.25, 0.25), "µm")])
def test_the_projects_pixel_size_serves_images_with_none(project, tmp_path, own):
    reader = Proofreader(SAMPLES[0].instances)
    reader.finish()
    entry = replace(project.entries[0], marks={0: Marks(SAMPLES[0].strokes, locks=reader.locks)}, pixel_size=own)
    project = Project((entry,), pixel_size=PixelSize((0.5, 0.5), "µm"))
    size = own or project.pixel_size
    assert project.train()._model.pixel == pytest.approx(size.steps[0] / 1000)
    [(_, labels)] = export_finished(project, tmp_path / "pairs")
    assert read_image(labels).spacing == pytest.approx(size.steps)


@pytest.mark.parametrize("unit", ["µm", None])
@pytest.mark.parametrize("shape", [(12, 14), (5, 12, 14)])
@pytest.mark.parametrize(("n_channels", "dtype"), [(1, "u2"), (2, "f2"), (3, "u1"), (3, "f4"), (5, "i8"), (1, "?")])
def test_both_files_of_a_pair_have_the_pixel_size(tmp_path, shape, n_channels, dtype, unit):
    pixels = np.random.default_rng(0).integers(0, 9, (*shape, n_channels)).astype(dtype)
    image = Image(pixels, -1, (2.0, 0.5, 0.25)[-len(shape) :], spacing_unit=unit)
    reader = Proofreader((pixels[..., 0] > 0).astype(int))
    reader.finish()
    entry = Entry("a", marks={0: Marks(np.zeros(shape, np.uint8), locks=reader.locks)}, pixels=(image,))
    [pair] = export_finished(Project((entry,)), tmp_path)
    assert np.array_equal(tifffile.imread(pair[0]), pixels.squeeze())
    for read in map(read_image, pair):
        assert read.spacing == pytest.approx(image.spacing) and read.spacing_unit == unit
    with tifffile.TiffFile(pair[0]) as tiff:
        assert tiff.pages[0].resolution == ((40_000, 20_000) if unit else (1, 1))
