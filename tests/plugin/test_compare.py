import numpy as np
import pytest
from matplotlib.colors import to_hex
from napari.components import ViewerModel

from napari_superpixel_crf.comparison import ERROR_COLOURS, FALSE_IN_BOTH, compare
from napari_superpixel_crf.labels import MAX_CLASS
from napari_superpixel_crf.objects._outlines import border_pixels
from napari_superpixel_crf.plugin._localize.explain import (
    INTEREST_REGIONS,
    PAINT_NEXT,
    POTENTIALS,
    PROBABILITY,
)
from napari_superpixel_crf.samples import synthetic_nuclei

MODES = ["difference", "two panes", "four panes"]
ROLES = (*POTENTIALS, PROBABILITY, INTEREST_REGIONS, PAINT_NEXT)


def view_of(viewer):
    return (
        [(layer.name, layer.visible, layer.mode) for layer in viewer.layers],
        viewer.layers.selection.active,
        viewer.canvas.grid.model_dump(),
        (viewer.scene.camera.center, viewer.scene.camera.zoom),
    )


def panes_of(viewer):
    boxes = viewer.canvas.grid.iter_viewboxes(viewer.layers)
    return [[viewer.layers[index] for index in indices] for _, indices in boxes]


def expected(controller, truth=None):
    outcome = controller.outcome
    return compare(outcome.model, outcome.prepared, outcome.strokes, truth)


def enter(controller, mode):
    comparer = controller.comparer
    comparer.set_mode(mode)
    controller.settle()
    return comparer


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("way_out", ["off", "delete", "close"])
def test_leaving_restores_the_view(painted, viewer, sample, mode, way_out):
    viewer.add_labels(sample.instances, name="truth")
    viewer.add_points([[3, 3]], visible=False)
    viewer.canvas.grid.stride = 2
    painted.painting.paint(0)
    painted.settle()
    before, layers = view_of(viewer), set(viewer.layers)
    comparer = enter(painted, mode)
    assert (
        view_of(viewer) != before and painted.painting.brush == 0 and painted.workspace.images == [viewer.layers["X"]]
    )
    viewer.scene.camera.zoom *= 3
    viewer.layers.selection.active = added = next(layer for layer in viewer.layers if layer not in layers)
    {"off": lambda: comparer.set_mode("off"), "delete": lambda: viewer.layers.remove(added), "close": painted.close}[
        way_out
    ]()
    painted.settle()
    assert view_of(viewer) == before and comparer.mode == "off"


def test_panes_follow_painting_and_new_layers(painted, viewer):
    comparer = enter(painted, "four panes")
    viewer.layers["X strokes"].data_setitem(np.nonzero(np.ones((6, 6))), 2)
    late = viewer.add_points([[3, 3]])
    viewer.layers["X"].gamma = 0.5
    painted.settle()
    for (name, result), (image, mask, strokes) in zip(expected(painted).results.items(), panes_of(viewer), strict=True):
        assert image.data is viewer.layers["X"].data and image.gamma == 0.5
        assert mask.name.startswith(f"{name}: ") and mask.name_overlay.visible
        assert np.array_equal(mask.data > 0, result.mask) and mask.data[:6, :6].all()
        assert np.array_equal(mask.get_color(2 + MAX_CLASS)[3] * (mask.data > MAX_CLASS), border_pixels(result.objects))
        assert mask.get_color(2)[3] < 0.5 and (strokes.data[:6, :6] == 2).all()
    comparer.set_mode("off")
    assert late.visible


@pytest.mark.parametrize("mode", MODES)
def test_the_comparison_moves_to_another_image(painted, viewer, mode):
    comparer, first = enter(painted, mode), painted.entry
    painted.select(viewer.add_image(viewer.layers["X"].data[::-1, :80], name="Y"))
    painted.settle()
    assert comparer.comparison.difference.shape == (96, 80) and not {"difference", "full"} & first.layers.roles
    comparer.set_mode("off")
    painted.select(viewer.layers["X"])
    painted.settle()
    assert viewer.layers["X mask"].visible and not viewer.canvas.grid.enabled


def test_scores_follow_the_truth_and_a_bad_truth_leaves_the_difference(painted, viewer, sample):
    comparer, truth = enter(painted, "difference"), viewer.add_labels(sample.instances.copy())
    viewer.add_labels(np.zeros((5, 5), int))
    assert comparer.truths == [truth]
    comparer.set_truth(truth)
    painted.settle()
    before = comparer.comparison.scores
    assert before == expected(painted, sample.instances).scores
    truth.data_setitem(np.nonzero(truth.data == 12), 0)
    painted.settle()
    assert before != comparer.comparison.scores == expected(painted, truth.data).scores
    truth.data = -truth.data
    painted.settle()
    assert "no labels" in comparer.problem and comparer.comparison.scores is None
    assert np.array_equal(viewer.layers["X difference"].data, expected(painted).difference)
    viewer.layers.remove(truth)
    painted.settle()
    assert comparer.truth is None and not comparer.problem


def test_errors_take_the_place_of_the_difference_while_there_is_a_truth(painted, viewer, sample, tmp_path):
    comparer = painted.comparer
    assert comparer.legend == []
    comparer.set_truth(viewer.add_labels(sample.instances))
    comparer.set_errors(True)
    painted.settle()
    layer = viewer.layers["X difference"]
    assert np.array_equal(layer.data, expected(painted, sample.instances).errors)
    assert to_hex(layer.get_color(FALSE_IN_BOTH)) == ERROR_COLOURS[FALSE_IN_BOTH]
    assert (ERROR_COLOURS[FALSE_IN_BOTH], "False in both") in comparer.legend
    comparer.export(tmp_path / "figure.svg")
    comparer.set_truth(None)
    painted.settle()
    assert "Missed by both" in (tmp_path / "figure.svg").read_text()
    assert np.array_equal(layer.data, expected(painted).difference) and len(comparer.legend) == 3
    assert to_hex(layer.get_color(2)) == "#ffee00"
    assert enter(painted, "two panes").legend == []


def test_erasing_every_stroke_takes_the_layers_away(painted, viewer):
    comparer, explainer = enter(painted, "two panes"), painted.explainer
    explainer.show(PROBABILITY, True)
    painted.settle()
    painted.painting.clear_strokes()
    painted.settle()
    assert comparer.comparison is None and not viewer.canvas.grid.enabled and "X probability" not in viewer.layers


def test_explanations_follow_painting_and_the_pointer(painted, viewer):
    explainer, names = painted.explainer, [layer.name for layer in viewer.layers]
    viewer.layers["X"].translate = (100, 0)
    for role in ROLES:
        explainer.show(role, True)
    painted.settle()
    viewer.layers["X strokes"].data_setitem(np.nonzero(np.ones((6, 6))), 2)
    painted.settle()
    result = painted.outcome.result
    assert np.array_equal(viewer.layers["X probability"].data, result.probability) and painted.painting.brush == 2
    viewer.cursor.position = (140.2, 49.8)
    for name, costs in result.explanation.costs(2).items():
        background, found = costs[result.explanation.regions[40, 50]]
        assert tuple(explainer.hovered[name]) == (background, found)
        assert viewer.layers[f"X {name}"].data[40, 50] == pytest.approx(background - found)
    viewer.cursor.position = (99, 50)
    assert explainer.hovered == {}
    for role in ROLES:
        explainer.show(role, False)
    assert [layer.name for layer in viewer.layers] == names


def test_a_volume(open_controller, tmp_path):
    sample, viewer = synthetic_nuclei(shape=(20, 40, 40), n_nuclei=5, radius=5), ViewerModel()
    viewer.add_image(sample.image.data[..., 0], name="V")
    controller = open_controller(viewer)
    viewer.layers["V strokes"].data = sample.strokes.copy()
    comparer, explainer = enter(controller, "two panes"), controller.explainer
    comparer.set_truth(viewer.add_labels(sample.instances))
    for role in ROLES:
        explainer.show(role, True)
    viewer.dims.set_point(0, 7)
    viewer.cursor.position = (0, 20, 20)
    comparer.export(tmp_path / "figure.svg")
    controller.settle()
    assert [pane[1].data.shape for pane in panes_of(viewer)] == [(20, 40, 40)] * 2
    assert explainer.hovered["local"] @ [1, -1] == pytest.approx(viewer.layers["V local"].data[7, 20, 20])
    assert "Slice 7" in (tmp_path / "figure.svg").read_text() and comparer.comparison.scores
