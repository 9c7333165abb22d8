"""The SPCM dock's answers follow the region, the files and the layers, and its models outlast napari."""

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from plugin.test_spcm import class_folders, rows, spcm, texture, trained  # noqa: F401

from napari_superpixel_crf import SuperpixelDictionary, TextureClassifier
from napari_superpixel_crf.labels import PaintClass
from napari_superpixel_crf.plugin._spcm import keeping
from napari_superpixel_crf.plugin._spcm.controller import SpcmController
from napari_superpixel_crf.spcm.search import DescriptorSet

# ruff: noqa: F811
HALVES = np.hstack([texture("coarse", 50, (64, 96)), texture("fine", 50, (64, 96))])


@pytest.mark.parametrize("kind", ["labels", "shapes"])
def test_the_class_is_that_of_the_region(trained, kind):
    spcm = trained
    spcm.do(spcm.subject.select, spcm.viewer.add_image(HALVES, name="wide"))
    for name, (left, right) in {"coarse": (0, 64), "fine": (128, 192)}.items():
        mask = np.zeros(HALVES.shape, np.uint8)
        mask[:, left:right] = 1
        box = [[(0, left), (64, right)]]
        region = spcm.viewer.add_labels(mask) if kind == "labels" else spcm.viewer.add_shapes(box)
        spcm.do(spcm.subject.set_region, region)
        spcm.do(spcm.classifying.classify_image)
        assert spcm.jobs.message.startswith(f"wide in {region.name} is {name}")
        spcm.do(spcm.classifying.show_heat_map)
        assert f"for {name}, the predicted" in spcm.jobs.message


def test_a_classifier_from_regions_maps_in_its_own_names_and_leaves_glass_clear(spcm, tmp_path):
    strokes = np.zeros(HALVES.shape, np.uint8)
    strokes[8:56, 8:80], strokes[8:56, 112:184] = 3, 7
    classes = [PaintClass(3, "stroma", "#112233"), PaintClass(7, "tumour", "#aa0000")]
    TextureClassifier().fit_regions([HALVES], [strokes], classes=classes).save(tmp_path / "a.spcmclf")
    spcm.do(spcm.classifying.load_classifier, tmp_path / "a.spcmclf")
    slide = np.hstack([HALVES[:, 32:], np.full((64, 96), 240, np.uint8)])
    spcm.do(spcm.subject.select, spcm.viewer.add_image(slide, name="slide"))
    spcm.do(spcm.classifying.show_class_map, 64)
    assert spcm.viewer.layers["slide class map"].data[32, [20, 110, -20]].tolist() == [3, 7, 0]
    assert spcm.classifying.legend[:2] == [("#112233", "stroma"), ("#aa0000", "tumour")]
    spcm.do(spcm.subject.set_region, spcm.viewer.add_shapes([[(0, 96), (64, 256)]]))
    spcm.do(spcm.classifying.classify_image)
    assert spcm.jobs.message == "slide in Shapes is tumour, in 100% of its mapped tissue."
    assert list(spcm.classifying.state.predictions) == ["image", "predicted", "p(stroma)", "p(tumour)"]
    spcm.do(spcm.classifying.show_heat_map, fails=True)


def test_a_searchs_own_dictionary_follows_the_collection_and_the_settings(spcm, tmp_path):
    describing = spcm.describing
    changes = [
        (lambda: None, "1 2D image ", 4),
        (lambda: spcm.viewer.add_image(texture("fine", 1)), "2 2D images", 4),
        (lambda: spcm.collection.use_files(class_folders(tmp_path)), "16 2D images", 4),
        (lambda: (tmp_path / "fine/0.tif").unlink(), "15 2D images", 4),
        (lambda: describing.change_settings(n_classes=5), "15 2D images", 5),
        (describing.build_dictionary, "15 2D images", 5),
        (spcm.collection.use_layers, "15 2D images", 5),
    ]
    for change, images, n_classes in changes:
        spcm.do(change)
        spcm.do(describing.search)
        assert images in describing.state.dictionary.fitted_on
        assert describing.state.dictionary.n_classes == n_classes


@pytest.mark.parametrize("change", ["file", "mask", "list", "added", "removed"])
@pytest.mark.parametrize("searches_again", [True, False])
def test_descriptors_follow_the_files(spcm, tmp_path, change, searches_again):
    folder, table = tmp_path / "set", tmp_path / "set.csv"
    folder.mkdir()
    for seed in range(3):
        tifffile.imwrite(folder / f"{seed}.tif", texture("fine", seed))
    tifffile.imwrite(tmp_path / "mask.tif", np.tri(64, dtype=np.uint8))
    table.write_text("image,mask\nset/0.tif,mask.tif\nset/1.tif,\n")
    is_listed = change in ("mask", "list")
    spcm.do(spcm.collection.use_files, table if is_listed else folder)
    spcm.do(spcm.describing.build_dictionary)
    spcm.do(spcm.describing.search)
    {
        "file": lambda: tifffile.imwrite(folder / "0.tif", texture("coarse", 0)),
        "mask": lambda: tifffile.imwrite(tmp_path / "mask.tif", 1 - np.tri(64, dtype=np.uint8)),
        "list": lambda: table.write_text("image,mask\nset/0.tif,mask.tif\nset/2.tif,\n"),
        "added": lambda: tifffile.imwrite(folder / "3.tif", texture("coarse", 0)),
        "removed": (folder / "1.tif").unlink,
    }[change]()
    now = {file.name: (file, None) for file in sorted(folder.iterdir())}
    if is_listed:
        now = {row["image"]: (tmp_path / row["image"], row["mask"]) for row in rows(table)}
    if searches_again:
        spcm.do(spcm.describing.search)
        assert sorted(spcm.describing.state.matches["image"]) == list(now)
        assert f"{len(now)} images" in spcm.collection.files.summary
    spcm.do(spcm.describing.export_collection, tmp_path / "all.npz")
    saved, dictionary = DescriptorSet.load(tmp_path / "all.npz"), spcm.describing.state.dictionary
    assert saved.names == list(now)
    for descriptor, (file, mask) in zip(saved.descriptors, now.values(), strict=True):
        expected = dictionary.describe(tifffile.imread(file), tifffile.imread(tmp_path / mask) if mask else None)
        assert descriptor.distance(expected) == 0


def test_training_and_opening_a_match_read_the_files_as_they_are_now(trained, tmp_path):
    spcm = trained
    (tmp_path / "set/fine").rename(tmp_path / "set/thin")
    spcm.do(spcm.classifying.train)
    assert spcm.classifying.state.classifier.classes == ["coarse", "thin"]
    spcm.do(spcm.describing.search)
    for seed in (7, 8):
        tifffile.imwrite(tmp_path / "set/thin/0.tif", texture("fine", seed))
        for _ in range(2):
            spcm.do(spcm.describing.open_match, "thin/0.tif")
        assert np.array_equal(spcm.subject.image.data, texture("fine", seed))
    assert len(spcm.subject.images) == 3


@pytest.mark.parametrize("edit", ["pixels", "labels", "brush", "shapes"])
def test_an_edit_takes_away_what_was_said_before_it(trained, edit):
    spcm, viewer = trained, trained.viewer
    image = viewer.add_image(texture("fine", 0), name="Y")
    region = viewer.add_shapes([[(0, 0), (40, 40)]]) if edit == "shapes" else viewer.add_labels(np.tri(64, dtype=int))
    spcm.do()
    spcm.do(spcm.subject.set_region, region)
    describing, classifying = spcm.describing, spcm.classifying
    for command in (describing.describe, describing.describe_objects, classifying.classify_image):
        spcm.do(command)
    spcm.do(classifying.show_heat_map)
    assert describing.state.description and describing.state.objects and classifying.state.predictions
    {
        "pixels": lambda: setattr(image, "data", texture("coarse", 0)),
        "labels": lambda: setattr(region, "data", np.ones((64, 64), int)),
        "brush": lambda: region.paint((5, 50), 2),
        "shapes": lambda: region.add_rectangles([[(44, 44), (60, 60)]]),
    }[edit]()
    spcm.do()
    assert (describing.state.description, describing.state.objects, classifying.state.predictions) == (None, None, {})
    assert not any(viewer.layers[f"Y {role}"].data.any() for role in ("superpixel classes", "heat map"))


@pytest.fixture
def start(wait):
    """Starts the dock of a new napari."""

    def start():
        controller = SpcmController(ViewerModel(), autosave=True)
        controller.settle = lambda: wait(lambda: not controller.jobs.busy, controller.jobs.tick)
        controller.settle()
        return controller

    return start


def test_the_classifier_and_the_dictionary_come_back_until_cleared(start, tmp_path, autosave_folder, monkeypatch):
    monkeypatch.setattr(keeping, "KEEP_NEWEST", 2)
    first = start()
    first.describing.change_settings(size=8, n_classes=4)
    for command in (
        lambda: first.collection.use_files(class_folders(tmp_path)),
        first.classifying.train,
        *[first.describing.build_dictionary] * 3,
    ):
        command()
        first.settle()
    first.workspace.close()
    second, image = start(), [texture("fine", 9)]
    old, new = (own.classifying.state.classifier.predict_proba(image) for own in (first, second))
    assert np.array_equal(old, new)
    old, new = (own.describing.state.dictionary for own in (first, second))
    assert (new.id, new.name, second.describing.state.is_provisional) == (old.id, "Sz 8, Reg 0.1, N 4", False)
    assert len(list(autosave_folder.rglob("*.spcmdict"))) == 2
    second.describing.clear_dictionary()
    second.settle()
    assert start().describing.state.dictionary is None
    next(autosave_folder.rglob("*.spcmclf")).write_bytes(b"damaged")
    assert "damaged" in start().jobs.message


def test_a_failed_autosave_is_told_and_loses_nothing(start, tmp_path, autosave_folder):
    autosave_folder.write_text("in the way")
    SuperpixelDictionary(8, 0.1, 4).fit([HALVES]).save(tmp_path / "a.spcmdict")
    controller = start()
    controller.describing.load_dictionary(tmp_path / "a.spcmdict")
    controller.settle()
    assert "Autosave failed" in controller.jobs.message
    assert controller.describing.state.dictionary.name == "a"
