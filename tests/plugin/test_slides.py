import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel

from napari_superpixel_crf.plugin._painting import slides


@pytest.mark.parametrize("placement", [{}, {"scale": (2, 2), "translate": (30, -9), "rotate": 20}])
def test_a_view_is_placed_on_its_slide_and_trains_for_all_of_it(
    sample, open_controller, tmp_path, monkeypatch, placement
):
    monkeypatch.setitem(slides._MOST, 2, (80, 80))
    pixels, viewer = sample.image.data[..., 0], ViewerModel()
    slide = viewer.add_image([pixels, pixels[::2, ::2]], name="S", **placement)
    controller = open_controller(viewer)
    tools = controller.slides
    viewer.reset_view()
    tools.work_on_view()
    controller.settle()
    view = controller.entry.image
    assert tools.slide is slide
    assert slide.world_to_data(view.data_to_world((0, 0))) == pytest.approx((8, 16))
    assert (view.data == pixels[8:88, 16:96]).all()

    controller.entry.strokes.data = sample.strokes[8:88, 16:96].copy()
    tools.apply(tmp_path / "S_objects.ome.tif")
    controller.settle()
    found = viewer.layers["S slide objects"]
    assert found.data_to_world((5, 7)) == pytest.approx(slide.data_to_world((5, 7)))
    mask, truth = np.asarray(found.data) > 0, sample.instances > 0
    assert (mask & truth).sum() > 0.7 * (mask | truth).sum()
    assert (tifffile.imread(tmp_path / "S_mask.ome.tif") == mask).all()

    (tmp_path / "S_objects.ome.tif").unlink()
    tools.apply(tmp_path / "S_objects.ome.tif")
    assert "S_mask.ome.tif exists already" in controller.message


def test_a_huge_layer_asks_for_a_view(open_controller):
    viewer = ViewerModel()
    viewer.add_image([np.broadcast_to(np.uint8(0), (side, side)) for side in (8000, 500)])
    assert "Work on this view" in open_controller(viewer).message
    assert len(viewer.layers) == 1


def test_the_view_follows_the_camera(open_controller):
    viewer = ViewerModel()
    slide = viewer.add_image([np.zeros((side, side), np.uint8) for side in (400, 100)])
    controller = open_controller(viewer)
    viewer.canvas.size, viewer.scene.camera.center, viewer.scene.camera.zoom = (600, 800), (299.5, 99.5), 10
    controller.slides.work_on_view()
    controller.settle()
    view = controller.entry.image
    assert view.data.shape == (60, 80)
    assert slide.world_to_data(view.data_to_world((0, 0))) == pytest.approx((270, 60))
