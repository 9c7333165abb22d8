"""The course of the score, and the way back from a harmful step."""

import numpy as np
import pytest

from napari_superpixel_crf.uncertainty import held_out_score


@pytest.fixture
def keeper(controller):
    return controller.scores


@pytest.fixture
def paint(controller, viewer):
    def paint(where, value):
        viewer.layers["X strokes"].data_setitem(np.nonzero(where), value)
        controller.settle()

    return paint


def blunder(controller):
    """A broad band of the background, to paint as object."""
    where = ~controller.outcome.mask & (controller.outcome.strokes == 0)
    where[:20] = where[70:] = False
    return where


def test_each_training_adds_one_point_and_nothing_else_does(keeper, painted, paint):
    assert keeper.course == [keeper.score] == [held_out_score(painted.outcome.model)]
    painted.loop.choose(contrast=False)
    painted.settle()
    painted.loop.choose(settings=painted.options.settings.changed(smooth_weight=2))
    painted.settle()
    painted.update()
    painted.settle()
    assert len(keeper.course) == 1
    where = ~painted.outcome.mask
    where[3:] = where[:, 20:] = False
    paint(where, 1)
    assert len(painted.project.scores) == 2 and keeper.course[-1] == keeper.score and keeper.earlier is None


def test_a_stroke_of_the_wrong_class_offers_the_earlier_model(keeper, painted, paint):
    good = painted.outcome
    paint(blunder(painted), 2)
    assert keeper.earlier is good.model and keeper.course[-1] < keeper.course[-2]
    keeper.go_back()
    painted.settle()
    assert painted.outcome.model is good.model and keeper.earlier is None
    assert keeper.score == held_out_score(good.model) and len(keeper.course) == 2


def test_undoing_the_stroke_ends_the_warning(keeper, painted, paint, viewer):
    paint(blunder(painted), 2)
    viewer.layers["X strokes"].undo()
    painted.settle()
    assert keeper.earlier is None and keeper.course[-1] > keeper.course[-2]


def test_a_reopened_project_goes_on_from_its_saved_course(keeper, painted):
    saved = [0.5, keeper.score]
    painted.project.scores = list(saved)
    painted.update()
    painted.settle()
    assert keeper.course == saved


def test_the_panel_warns_without_growing(screen, keeper, controller, paint, sample):
    from napari_superpixel_crf.plugin._qt.score_panel import ScorePanel

    panel = ScorePanel(keeper)
    assert panel.text.text() == "Paint more for a score." and panel.back.isHidden()
    paint(sample.strokes, sample.strokes[sample.strokes > 0])
    assert panel.text.text().endswith("% right on unseen strokes") and panel.back.isHidden()
    paint(blunder(controller), 2)
    assert "worse" in panel.text.text() and not panel.back.isHidden()
    assert panel.height() <= 45 and panel.minimumSizeHint().width() <= 320 and not panel.grab().isNull()
    panel.back.click()
    controller.settle()
    assert controller.options.fixed is not None and panel.back.isHidden()
