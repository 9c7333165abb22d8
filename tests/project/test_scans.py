import numpy as np

from napari_superpixel_crf import Image
from napari_superpixel_crf.geometry import Geometry
from napari_superpixel_crf.project import Entry, Project, load_project, save_project


def test_a_scan_stored_in_the_project_keeps_its_grid_and_units(tmp_path):
    grid = Geometry((5, 4, 3), (1.0, 2.0, 3.0), (-7.0, 8.0, 9.0), fused=Geometry((2, 2, 2), (4.0, 4.0, 4.0)))
    scan = Image(np.zeros((3, 4, 5, 2)), -1, (3, 2, 1), ("HU", "SUV"), spacing_unit="mm", geometry=grid)
    save_project(Project(entries=(Entry("scan", pixels=(scan,)),)), tmp_path / "study.spcrfproj")
    (stored,) = load_project(tmp_path / "study.spcrfproj").entries[0].pixels
    assert (stored.geometry, stored.channel_units) == (grid, ("HU", "SUV"))
