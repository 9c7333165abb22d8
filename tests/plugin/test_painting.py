"""Strokes from clicks and from Shapes."""

import numpy as np


def test_a_click_labels_or_erases_a_superpixel_as_one_step(painted, viewer, sample):
    strokes, outcome = viewer.layers["X strokes"], painted.outcome
    regions = outcome.model.superpixels(outcome.prepared)
    spot = tuple(np.argwhere(sample.strokes == 2)[0])
    painted.painting.set_fills(True)
    for value in (1, 0):
        painted.painting.paint(value)
        painted.painting.fill_superpixel(spot)
        painted.settle()
        assert np.array_equal(strokes.data, np.where(regions == regions[spot], value, sample.strokes))
        strokes.undo()
        painted.settle()
        assert np.array_equal(strokes.data, sample.strokes)


def test_selected_shapes_become_strokes_wherever_their_layer_lies(controller, viewer):
    viewer.layers["X"].scale = (2, 2)
    boxes = [[(9, 9), (19, 29)], [(51, 51), (61, 61)]]
    shapes = viewer.add_shapes(boxes, shape_type="rectangle", translate=(10, 0))
    shapes.selected_data = {0}
    controller.settle()
    controller.painting.paint_shapes()
    controller.settle()
    expected = np.zeros((96, 112), np.uint8)
    expected[10:15, 5:15] = 2
    assert np.array_equal(viewer.layers["X strokes"].data, expected)


def test_the_docks_outlines_are_not_taken_for_the_users_shapes(painted, viewer):
    assert viewer.layers["X outlines"].nshapes and painted.painting.shapes is None
