"""The classes' colours in the fill, the outlines and the 3D view."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from napari.components import ViewerModel
from skimage.segmentation import find_boundaries

from napari_superpixel_crf.labels import DEFAULT_CLASSES, OBJECT_COLOUR, numbered_class
from napari_superpixel_crf.objects._outlines import border_pixels
from napari_superpixel_crf.plugin._localize.class_colours import clear_on
from napari_superpixel_crf.plugin._localize.surfaces import bodies
from napari_superpixel_crf.samples import synthetic_nuclei


def edge_colours(layer):
    return dict(zip(layer.features["object"], map(to_hex, layer.edge_color), strict=True))


def test_the_mask_and_the_outlines_follow_the_colour_of_the_class(painted, viewer):
    names = [layer.name for layer in viewer.layers]
    painted.change_class(2, colour="#ff8000")
    painted.settle()
    assert to_hex(viewer.layers["X mask"].get_color(1)) == "#ff8000"
    assert set(edge_colours(viewer.layers["X outlines"]).values()) == {"#ff8000"}
    assert [layer.name for layer in viewer.layers] == names


def test_several_classes_are_told_apart_and_the_mask_still_holds_1(controller, viewer, sample):
    is_odd = sample.instances % 2 == 1
    viewer.layers["X"].data = viewer.layers["X"].data * (1.0 + is_odd)
    viewer.layers["X"].reset_contrast_limits()
    viewer.layers["X strokes"].data = sample.strokes + (is_odd & (sample.strokes == 2))
    controller.change_class(3, is_object=True)
    controller.settle()
    result = controller.outcome.edited
    mask, classes = viewer.layers["X mask"], viewer.layers["X classes"]
    colours = {kind.value: kind.colour for kind in DEFAULT_CLASSES}
    assert np.array_equal(mask.data, result.mask) and mask.get_color(1)[3] == 0
    assert np.array_equal(classes.data, result.classes * result.mask) and set(np.unique(classes.data)) == {0, 2, 3}
    for number, colour in edge_colours(viewer.layers["X outlines"]).items():
        value = classes.data[result.objects == number][0]
        assert colour == colours[value] == to_hex(classes.get_color(value))

    controller.comparer.set_mode("difference")
    controller.settle()
    assert not classes.visible
    controller.comparer.set_mode("off")
    controller.change_class(3, is_object=False)
    controller.settle()
    assert "X classes" not in viewer.layers and mask.visible and to_hex(mask.get_color(1)) == OBJECT_COLOUR


def test_outlines_keep_their_width_on_screen_and_darken_on_a_light_image(painted, viewer):
    layer = viewer.layers["X outlines"]
    viewer.layers["X"].scale = (0.1, 0.1)
    redrawn = []
    layer.events.edge_width.connect(lambda: redrawn.append(True))
    for zoom in (2, 300):
        viewer.scene.camera.zoom = zoom
        painted.settle()
        assert np.array(layer.edge_width) * 0.1 * zoom == pytest.approx(2, rel=0.2)
    assert redrawn and set(edge_colours(layer).values()) == {OBJECT_COLOUR}
    viewer.layers["X"].colormap = "gray_r"
    painted.settle()
    red, green, blue, _ = layer.edge_color.T
    assert (red < blue).all() and (blue < green).all() and (green < 0.7).all()


def test_a_dark_colour_is_lightened_on_a_dark_image():
    assert clear_on("#000080", 0.0) > "#400000" and clear_on("#000080", 1.0) == "#000080"


def test_the_first_nine_classes_have_colours_of_their_own():
    assert len({kind.colour for kind in (*DEFAULT_CLASSES, *map(numbered_class, range(4, 10)))}) == 9


def test_a_volume_has_bodies_in_3d_and_polygons_in_2d(open_controller):
    volume = synthetic_nuclei(shape=(12, 48, 48), n_nuclei=5, radius=6)
    viewer = ViewerModel()
    viewer.add_image(volume.image.data[..., 0], name="V", scale=(2, 1, 1))
    viewer.add_labels(volume.strokes.copy(), name="V strokes")
    controller = open_controller(viewer)
    names = [layer.name for layer in viewer.layers]
    count = viewer.layers["V outlines"].nshapes
    viewer.dims.ndisplay = 3
    controller.settle()
    surfaces = viewer.layers["V surfaces"]
    assert viewer.layers["V outlines"].nshapes == 0 and tuple(surfaces.scale) == (2, 1, 1)
    assert np.array_equal(surfaces.data > 0, controller.outcome.mask)
    controller.change_class(2, colour="#ff0000")
    controller.settle()
    for value in np.unique(surfaces.data)[1:]:
        red, green, blue, _ = surfaces.get_color(value)
        assert red > green == blue
    viewer.dims.ndisplay = 2
    controller.settle()
    assert [layer.name for layer in viewer.layers] == names and viewer.layers["V outlines"].nshapes == count > 0


def test_touching_bodies_differ_in_shade_or_are_parted():
    objects = np.repeat([1, 2, 7], 3).reshape(1, 1, -1)
    assert bodies(objects, np.array([0] + [2] * 7, np.uint8)).ravel().tolist() == [11, 11, 11, 12, 12, 0, 0, 12, 12]


def test_border_pixels_are_those_of_each_slice():
    objects = np.random.default_rng(0).integers(0, 3, (3, 4, 4)).repeat(3, axis=1).repeat(3, axis=2)
    assert np.array_equal(border_pixels(objects), [find_boundaries(plane, mode="inner") for plane in objects])
