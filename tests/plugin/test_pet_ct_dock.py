"""PET-CT in the "Localize" dock, with no window."""

import numpy as np
import pytest
from napari.components import ViewerModel
from plugin.test_lesions import phantom, write_studies

from napari_superpixel_crf import Image, read_image
from napari_superpixel_crf.plugin._contributions import with_strokes
from napari_superpixel_crf.plugin._layer_data import as_layer_data
from napari_superpixel_crf.plugin._view import add_images
from napari_superpixel_crf.project import SUFFIX, load_project


def test_the_sample_finds_its_strokes(open_controller):
    viewer, sample = ViewerModel(), phantom(0)
    *images, (strokes, style, _) = with_strokes(sample)
    add_images(viewer, images)
    viewer.add_labels(strokes, **style)
    assert open_controller(viewer).outcome.mask[sample.instances > 0].mean() > 0.5


def test_a_notice_is_shown(open_controller):
    viewer, sample = ViewerModel(), phantom(0)
    lungless = np.maximum(sample.image.data, 0)
    add_images(viewer, as_layer_data(Image(lungless, -1, sample.image.spacing, ("HU", "SUV"), spacing_unit="mm"), "X"))
    controller = open_controller(viewer)
    controller.choose_preset("pet-ct")
    controller.entry.write_strokes(sample.strokes)
    controller.settle()
    (notice,) = controller.outcome.result.notices
    assert notice in controller.message


@pytest.mark.parametrize("names", [("ct", "pet_suv"), ("pet_suv", "ct")])
def test_two_layers_are_read_like_their_study(open_controller, tmp_path, names):
    viewer, folder = ViewerModel(), write_studies(tmp_path, 1) / "case0"
    for name in names:
        add_images(viewer, as_layer_data(read_image(folder / f"{name}.nii.gz"), name))
    controller = open_controller(viewer)
    controller.set_channels(controller.channel_choices)
    controller.settle()
    joined, study = controller.outcome.image, read_image(folder)
    assert joined.channel_units == ("HU", "SUV")
    assert joined.geometry.matches(study.geometry)
    np.testing.assert_array_equal(joined.data, study.data)


@pytest.mark.parametrize("is_on_disk", [True, False])
def test_a_project_of_studies_opens_again(open_controller, tmp_path, is_on_disk):
    first, second = (open_controller(ViewerModel(), autosave=True) for _ in range(2))
    if is_on_disk:
        first.images.add_folder(write_studies(tmp_path / "studies", 2))
    else:
        add_images(first.viewer, as_layer_data(phantom(0).image, "X"))
    first.settle()
    first.entry.write_strokes(phantom(0).strokes)
    first.files.save(path := tmp_path / f"a{SUFFIX}")
    first.settle()
    second.files.open(path)
    second.settle()
    assert second.outcome.image.channel_units == ("HU", "SUV")
    np.testing.assert_array_equal(second.outcome.mask, first.outcome.mask)
    assert second.entry.name.count("CT") == 1


def test_declared_units_lift_the_refusal_and_are_kept(open_controller, tmp_path):
    first, second = (open_controller(ViewerModel(), autosave=True) for _ in range(2))
    controller, studies = first, write_studies(tmp_path / "studies", 1)
    (studies / "case0/pet_suv.nii.gz").rename(studies / "case0/pet.nii.gz")
    first.images.add_folder(studies)
    controller.settle()
    controller.choose_preset("pet-ct")
    controller.entry.write_strokes(phantom(0).strokes)
    controller.settle()
    assert controller.failed and "Units in the dock" in controller.message
    controller.set_units(("HU", "SUV"))
    first.files.save(path := tmp_path / f"a{SUFFIX}")
    first.images.apply(studies, tmp_path / "out")
    controller.settle()
    assert not controller.failed
    np.testing.assert_array_equal(read_image(tmp_path / "out/case0_mask.tif").data[..., 0], controller.outcome.mask)
    (entry,) = load_project(path).entries
    assert not entry.pixels and entry.read()[0].channel_units == ("HU", "SUV")
    second.files.open(path)
    second.settle()
    np.testing.assert_array_equal(second.outcome.mask, controller.outcome.mask)
    controller.set_units(None)
    controller.settle()
    assert controller.failed and "SUV" in controller.message


def test_switching_shows_both_layers_of_the_chosen_study(open_controller):
    viewer = ViewerModel()
    first, second = (add_images(viewer, as_layer_data(phantom(seed).image, f"S{seed}")) for seed in (0, 1))
    for layer in first:
        layer.translate = (-900, 0, 0)
    controller = open_controller(viewer)
    for own in (first, second):
        controller.select(own[1])
        controller.settle()
        assert controller.workspace.images[-2:] == own
        assert 0 <= own[0].world_to_data(viewer.dims.point)[0] < len(own[0].data)
