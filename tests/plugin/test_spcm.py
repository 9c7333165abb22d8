"""The SPCM controller, with no window."""

import csv
import gc
import re
import threading
import weakref
from operator import attrgetter

import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from scipy import ndimage

from napari_superpixel_crf.image import Image
from napari_superpixel_crf.plugin._layer_data import as_layer_data
from napari_superpixel_crf.plugin._source import geometry
from napari_superpixel_crf.plugin._spcm.controller import SpcmController
from napari_superpixel_crf.plugin._view import add_images
from napari_superpixel_crf.spcm.classifier_validation import cross_validate
from napari_superpixel_crf.spcm.dictionary import SuperpixelDictionary
from napari_superpixel_crf.spcm.search import DescriptorSet

BLURS = {"coarse": 4, "fine": 0.6}


def texture(kind, seed, shape=(64, 64)):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), BLURS[kind])
    return np.clip(128 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)


def class_folders(folder):
    for offset, kind in enumerate(BLURS):
        (folder / kind).mkdir(parents=True)
        for seed in range(8):
            tifffile.imwrite(folder / kind / f"{seed}.tif", texture(kind, 100 * offset + seed))
    return folder


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture
def spcm(wait):
    """A controller on the image X. `do` gives a command as a button does, and waits for it."""
    viewer = ViewerModel()
    viewer.add_image(texture("coarse", 3), name="X", scale=(2, 2), translate=(10, -5), rotate=20)
    controller = SpcmController(viewer)
    controller.describing.change_settings(size=8, n_classes=4)

    def do(command=lambda: None, *arguments, fails=False):
        command(*arguments)
        wait(lambda: not controller.jobs.busy, controller.jobs.tick)
        assert controller.jobs.failed == fails, controller.jobs.message

    controller.do = do
    yield controller
    controller.workspace.close()


def test_one_click_gives_what_the_api_gives_in_the_images_place(spcm, monkeypatch):
    threads, measure = set(), SuperpixelDictionary.extract_features
    monkeypatch.setattr(
        SuperpixelDictionary, "extract_features", lambda *a: threads.add(threading.get_ident()) or measure(*a)
    )
    spcm.do(spcm.describing.describe)
    assert threads
    assert threading.get_ident() not in threads
    image = Image(texture("coarse", 3))
    expected = SuperpixelDictionary(8, 0.1, 4).fit([image]).classify(image)
    layer = spcm.viewer.layers["X superpixel classes"]
    assert np.array_equal(layer.data, expected.labels)
    assert np.array_equal(spcm.describing.state.description.descriptor.matrix, expected.descriptor.matrix)
    np.testing.assert_equal(geometry(layer), geometry(spcm.subject.image))
    assert spcm.subject.regions == []
    spcm.do(spcm.describing.show_pairs, 0, 2)
    assert set(np.unique(layer.data[spcm.viewer.layers["X pairs"].data > 0])) == {1, 3}


def test_shapes_limit_the_region_and_each_gets_a_descriptor(spcm, tmp_path):
    boxes = [[(-0.5, -0.5), (-0.5, 31.5), (31.5, 31.5), (31.5, -0.5)], [(39.5, 0), (39.5, 64), (64, 64), (64, 0)]]
    drawn = [[spcm.subject.image.data_to_world(corner) for corner in box] for box in boxes]
    spcm.do(spcm.subject.set_region, spcm.viewer.add_shapes(drawn, shape_type="polygon"))
    spcm.do(spcm.describing.describe)
    labels = spcm.viewer.layers["X superpixel classes"].data
    assert labels[:20, :20].all()
    assert not labels[:20, 44:].any()
    spcm.do(spcm.describing.describe_objects)
    spcm.do(spcm.describing.export_objects, tmp_path / "objects.npz")
    saved, mask = DescriptorSet.load(tmp_path / "objects.npz"), np.zeros((64, 64), bool)
    mask[:32, :32] = True
    assert saved.names == ["1", "2"]
    assert (
        saved.descriptors[0].distance(spcm.describing.state.dictionary.describe(Image(spcm.subject.image.data), mask))
        == 0
    )


def test_a_volume_keeps_its_spacing_and_takes_a_flat_region(spcm):
    pixels, mask = texture("fine", 0, (12, 32, 32)), np.zeros((32, 32), np.uint8)
    mask[:16] = 7
    spcm.do(spcm.subject.select, spcm.viewer.add_image(pixels, name="V", scale=(2, 1, 1)))
    spcm.do(spcm.subject.set_region, spcm.viewer.add_labels(mask))
    spcm.do(spcm.describing.describe)
    expected = spcm.describing.state.dictionary.classify(
        Image(pixels, spacing=(2, 1, 1)), np.broadcast_to(mask > 0, pixels.shape)
    )
    assert np.array_equal(spcm.viewer.layers["V superpixel classes"].data, expected.labels)
    spcm.do(spcm.describing.describe_objects)
    assert spcm.describing.state.objects.names == ["7"]


def test_a_series_is_described_at_the_time_on_show(spcm):
    frames = np.stack([texture("fine", 0), texture("coarse", 1)])
    spcm.do(spcm.subject.select, spcm.viewer.add_image(frames, name="S", axis_labels=("T", "Y", "X")))
    spcm.viewer.dims.set_point(0, 1)
    spcm.do(spcm.describing.describe)
    assert np.array_equal(
        spcm.describing.state.description.labels, spcm.describing.state.dictionary.classify(frames[1]).labels
    )


def test_search_finds_the_image_itself_and_skips_a_damaged_file(spcm, tmp_path):
    spcm.do(spcm.collection.use_files, class_folders(tmp_path / "set"))
    spcm.do(spcm.describing.build_dictionary)
    built = spcm.describing.state.dictionary.id
    spcm.do(spcm.describing.save_dictionary, tmp_path / "a.spcmdict")
    spcm.do(spcm.describing.clear_dictionary)
    spcm.do(spcm.describing.load_dictionary, tmp_path / "a.spcmdict")
    assert spcm.describing.state.description.descriptor.dictionary_id == built
    (tmp_path / "set/fine/0.tif").write_bytes(b"damaged")
    spcm.do(spcm.describing.search)
    assert (spcm.describing.state.matches["image"][0], spcm.describing.state.matches["distance"][0]) == (
        "coarse/3.tif",
        0,
    )
    assert "fine/0.tif" in spcm.jobs.message
    spcm.do(spcm.describing.export_collection, tmp_path / "all.csv")
    assert len(rows(tmp_path / "all.csv")) == 15
    (tmp_path / "set/coarse/3.tif").write_bytes((tmp_path / "set/fine/2.tif").read_bytes())
    spcm.do(spcm.describing.search)
    assert spcm.describing.state.matches["distance"][0] > 0
    spcm.do(spcm.describing.open_match, "fine/1.tif")
    assert np.array_equal(spcm.viewer.layers["fine/1.tif"].data, texture("fine", 101))
    assert (spcm.subject.image.name, spcm.describing.state.query, len(spcm.describing.state.matches["image"])) == (
        "fine/1.tif",
        "X",
        15,
    )
    spcm.do(spcm.subject.select, spcm.viewer.layers["X"])
    spcm.do(spcm.collection.use_layers)
    spcm.do(spcm.describing.search)
    assert spcm.describing.state.matches["image"] == ("X", "fine/1.tif")


def test_a_dictionary_fitted_in_passing_serves_no_other_image(spcm, tmp_path):
    spcm.do(spcm.describing.describe)
    first = spcm.describing.state.dictionary.id
    spcm.do(spcm.subject.select, spcm.viewer.add_image(texture("fine", 1)))
    spcm.do(spcm.subject.set_region, spcm.viewer.add_labels(np.ones((64, 64), int)))
    spcm.do(spcm.describing.describe_objects)
    assert spcm.describing.state.objects.dictionary_id != first
    spcm.do(spcm.collection.use_files, class_folders(tmp_path / "set"))
    spcm.do(spcm.describing.search)
    assert "16 2D images" in spcm.describing.state.dictionary.fitted_on


def test_a_saved_classifier_classifies_and_maps(spcm, tmp_path):
    spcm.do(spcm.collection.use_files, class_folders(tmp_path / "set"))
    spcm.do(spcm.classifying.train)
    spcm.do(spcm.classifying.save_classifier, tmp_path / "a.spcmclf")
    spcm.do(spcm.classifying.load_classifier, tmp_path / "a.spcmclf")
    spcm.do(spcm.classifying.classify_image)
    assert spcm.jobs.message.startswith("X is coarse")
    spcm.do(spcm.classifying.classify_collection)
    spcm.do(spcm.classifying.export_predictions, tmp_path / "classes.csv")
    assert [row["predicted"] for row in rows(tmp_path / "classes.csv")] == ["coarse"] * 8 + ["fine"] * 8
    halves = np.hstack([texture(kind, 50, (64, 128)) for kind in BLURS])
    spcm.do(spcm.subject.select, spcm.viewer.add_image(halves, name="wide"))
    spcm.do(spcm.classifying.show_class_map)
    assert spcm.viewer.layers["wide class map"].data[32, [20, -20]].tolist() == [1, 2]
    spcm.do(spcm.classifying.show_heat_map, "fine")
    heat = spcm.viewer.layers["wide heat map"].data
    assert heat[:, :100].mean() < 0 < heat[:, -100:].mean()
    assert [layer.name for layer in spcm.subject.images] == ["X", "wide"]


@pytest.fixture
def trained(spcm, tmp_path):
    spcm.do(spcm.collection.use_files, class_folders(tmp_path / "set"))
    spcm.do(spcm.classifying.train)
    return spcm


def test_the_answer_is_about_the_image_on_the_canvas(trained):
    spcm, stack = trained, trained.viewer.layers
    kinds = {"X": "coarse", "Y": "fine"}
    changes = [
        (lambda: spcm.viewer.add_image(texture("fine", 1), name="Y"), "Y"),
        (lambda: setattr(stack["Y"], "visible", False), "X"),
        (lambda: setattr(stack["Y"], "visible", True), "Y"),
        (lambda: stack.move(0, 2), "X"),
        (lambda: spcm.subject.select(stack["Y"]), "Y"),
        (lambda: spcm.subject.select(stack["X"]), "X"),
        (lambda: stack.remove("X"), "Y"),
    ]
    spcm.do(spcm.classifying.classify_image)
    for change, name in changes:
        spcm.do(change)
        assert [layer.name for layer in stack if layer.visible][-1] == name
        assert (spcm.jobs.message, spcm.classifying.state.predictions) == (f"The image is {name}.", {})
        spcm.do(spcm.classifying.classify_image)
        assert spcm.jobs.message.startswith(f"{name} is {kinds[name]}")


def test_a_new_image_leaves_the_old_ones_region_and_results_behind(spcm):
    spcm.do(
        spcm.subject.set_region, spcm.viewer.add_labels(np.ones((64, 64), np.uint8), **geometry(spcm.subject.image))
    )
    spcm.do(spcm.describing.describe)
    first, second = add_images(spcm.viewer, as_layer_data(Image(np.ones((64, 64, 2)), channel_axis=-1), "Y"))
    spcm.do(setattr, first, "visible", False)
    assert (spcm.subject.image, spcm.subject.region, spcm.describing.state.description) == (first, None, None)
    assert not spcm.viewer.layers["X superpixel classes"].visible
    spcm.do(spcm.subject.select, spcm.viewer.layers["X"])
    assert spcm.viewer.layers["X superpixel classes"].visible
    assert not second.visible


def test_the_next_dock_of_a_viewer_takes_up_the_work(trained, wait):
    trained.do(trained.describing.build_dictionary)
    trained.do(trained.classifying.show_heat_map)
    trained.workspace.close()
    again, names = SpcmController(trained.viewer), [layer.name for layer in trained.viewer.layers]
    kept = ("classifying.state.classifier", "classifying.legend", "collection.files")
    for read in map(attrgetter, (*kept, *(f"describing.state.{n}" for n in ("dictionary", "description", "settings")))):
        assert read(again) == read(trained) is not None
    again.describing.describe()
    wait(lambda: not again.jobs.busy, again.jobs.tick)
    assert again.describing.state.dictionary is trained.describing.state.dictionary
    assert [layer.name for layer in again.viewer.layers] == names
    again.describing.clear_dictionary()
    again.workspace.close()
    trained.workspace.close()  # as when the first dock is destroyed late
    assert SpcmController(trained.viewer).describing.state.dictionary is None
    assert SpcmController(ViewerModel()).classifying.state.classifier is None


def test_kept_work_goes_with_its_viewer(wait):
    def work():  # in a frame that ends, since napari makes Python copy its caller's locals
        viewer = ViewerModel()
        viewer.add_image(texture("fine", 0))
        controller = SpcmController(viewer)
        controller.describing.change_settings(size=8, n_classes=4)
        controller.describing.search()
        wait(lambda: not controller.jobs.busy, controller.jobs.tick)
        controller.workspace.close()
        return weakref.ref(controller.describing.state.dictionary)

    dictionary = work()
    wait(lambda: dictionary() is None, gc.collect)


def test_the_legend_names_the_colours_of_the_map_on_show(trained):
    spcm, stack = trained, trained.viewer.layers
    spcm.do(spcm.classifying.show_heat_map)
    assert "for coarse, the predicted class" in spcm.jobs.message
    against, blank, speaks_for = stack["X heat map"].colormap.map(np.array([0, 0.5, 1]))
    assert spcm.classifying.legend == [(hexadecimal(speaks_for), "for coarse"), (hexadecimal(against), "against it")]
    assert blank[3] == 0
    spcm.do(spcm.classifying.show_class_map)
    *named, (_, no_class) = spcm.classifying.legend
    assert named == [(hexadecimal(stack["X class map"].get_color(k)), name) for k, name in enumerate(BLURS, 1)]
    assert "glass" in no_class


def hexadecimal(rgba):
    return "#" + bytes(round(255 * value) for value in rgba[:3]).hex()


def test_outdated_results_are_emptied_in_place_for_every_image(trained):
    spcm, removed = trained, []
    spcm.viewer.layers.events.removed.connect(removed.append)
    for command in (
        spcm.describing.describe,
        lambda: spcm.describing.show_pairs(0, 1),
        spcm.classifying.show_heat_map,
        spcm.classifying.show_class_map,
    ):
        spcm.do(command)
    results = list(spcm.viewer.layers)[1:]
    spcm.do(spcm.subject.select, spcm.viewer.add_image(texture("fine", 1)))
    spcm.do(spcm.describing.search)
    spcm.do(spcm.classifying.train)
    spcm.do(spcm.subject.select, spcm.viewer.layers["X"])
    assert [layer.data.any() for layer in results] == [False] * 4
    assert (removed, spcm.classifying.legend) == ([], [])
    spcm.do(spcm.describing.clear_dictionary)
    spcm.describing.change_settings(n_classes=6)
    spcm.do(spcm.describing.describe)
    assert np.array_equal(results[0].data, spcm.describing.state.description.labels)
    assert results[0].visible
    assert len({hexadecimal(results[0].get_color(k)) for k in range(1, 7)} - {"#ffffff"}) == 6


def test_the_classifier_is_cross_validated_by_patient(spcm, tmp_path):
    class_folders(tmp_path)
    listed = [(f"{kind}/{k}.tif", kind, f"{kind}{k // 2}") for kind in BLURS for k in range(6)]
    (tmp_path / "list.csv").write_text("\n".join(["image,class,patient", *map(",".join, listed)]))
    spcm.do(spcm.collection.use_files, tmp_path / "list.csv")
    spcm.do(spcm.classifying.validate_classifier)
    spcm.do(spcm.classifying.export_evaluation, tmp_path / "held out.csv")
    paths, kinds, patients = zip(*listed, strict=True)
    expected = cross_validate([tifffile.imread(tmp_path / path) for path in paths], kinds, patients)
    table = rows(tmp_path / "held out.csv")
    assert list(table[0]) == ["image", "predicted", "p(coarse)", "p(fine)", "class", "fold", "split"]
    assert [(row["class"], int(row["fold"])) for row in table] == list(zip(kinds, expected.folds + 1, strict=True))
    assert [float(row["p(fine)"]) for row in table] == pytest.approx(expected.probabilities[:, 1], abs=1e-4)
    assert "by patient" in spcm.classifying.state.evaluation.summary
    spcm.do(spcm.classifying.export_evaluation, tmp_path / "plot.png", fails=True)


def test_the_chosen_patient_column_splits_the_scores_and_can_mend_a_refused_list(spcm, tmp_path):
    class_folders(tmp_path)
    listed = [f"{kind}/{k}.tif,{kind},{k or ''},{k // 3},," for kind in BLURS for k in range(6)]
    (tmp_path / "list.csv").write_text("\n".join(["image,class,case_id,ward,notes,notes", *listed]))
    spcm.do(spcm.collection.use_files, tmp_path / "list.csv", fails=True)
    assert spcm.collection.patient_columns == ["case_id", "ward", "notes"]
    spcm.do(spcm.collection.set_patient_column, "ward")
    spcm.do(spcm.classifying.evaluate, spcm.describing.state.settings)
    state = spcm.classifying.state
    assert (state.evaluation.n_patients, list(state.scores)[1:4]) == (2, ["accuracy", "protocol", "split"])
    assert "'ward'" in state.evaluation.summary
    assert spcm.jobs.message.endswith("split by patient.")
    spcm.do(spcm.collection.set_patient_column, None, fails=True)
    spcm.do(spcm.classifying.validate_classifier, fails=True)


def test_evaluation_and_plots_are_exported(spcm, tmp_path):
    spcm.do(spcm.collection.use_files, class_folders(tmp_path / "set"))
    spcm.do(spcm.classifying.evaluate, spcm.describing.state.settings)
    spcm.do(spcm.describing.describe)
    spcm.do(spcm.classifying.export_evaluation, tmp_path / "scores.csv")
    assert "LBP" in (tmp_path / "scores.csv").read_text()
    for export in (spcm.classifying.export_evaluation, spcm.describing.export_descriptor):
        spcm.do(export, path := tmp_path / f"{export.__name__}.png")
        assert path.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("interrupt", ["jobs.cancel", "viewer.layers.clear", "workspace.close"])
def test_an_interrupted_job_leaves_no_layer(spcm, interrupt):
    spcm.describing.describe()
    spcm.do(attrgetter(interrupt)(spcm))
    assert "X superpixel classes" not in spcm.viewer.layers


@pytest.mark.parametrize(
    ("shape", "value", "is_placed", "words"),
    [((64, 64), 0, True, "marks nothing"), ((9, 9), 1, True, "has shape"), ((64, 64), 1, False, "does not lie on")],
)
def test_an_unsuitable_region_is_explained(spcm, shape, value, is_placed, words):
    place = geometry(spcm.subject.image) if is_placed else {}
    spcm.do(spcm.subject.set_region, spcm.viewer.add_labels(np.full(shape, value), **place))
    spcm.do(spcm.describing.describe, fails=True)
    assert words in spcm.jobs.message


@pytest.mark.parametrize(
    "command", ["train", "validate_classifier", "classify_image", "show_heat_map", "describe_objects"]
)
def test_a_command_that_comes_too_early_says_what_is_missing(spcm, command):
    spcm.do(getattr(spcm.describing if command == "describe_objects" else spcm.classifying, command), fails=True)
    assert re.search(r"no (classes|classifier|objects)", spcm.jobs.message)
