import numpy as np
import pydicom
import pytest
from drawn import square, write_rtstruct, write_seg
from scans import write_file, write_series

from napari_superpixel_crf import InputError, read_image
from napari_superpixel_crf.io._folders import list_folder, pair_with_labels
from napari_superpixel_crf.io.masks import read_annotation, read_labels

SHAPE = (6, 10, 12)
Z, Y, X = np.indices(SHAPE) * np.reshape((3, 2, 1), (3, 1, 1, 1))  # the CT's centres, in mm
GTV = square((1.5, 5.5), (3, 9), (3, 6))
IN_GTV = (X > 1.5) & (X < 5.5) & (Y > 3) & (Y < 9) & np.isin(Z, (3, 6))


def write_study(folder, study="1.2.3"):
    """Each PET voxel covers 2 by 2 by 2 of the CT's."""
    uids = {"StudyInstanceUID": study, "FrameOfReferenceUID": "1.2.4"}
    write_series(folder / "CT", np.zeros(SHAPE), **uids)
    write_series(folder / "PET", np.full((3, 5, 6), 1000), "PT", (6, 4, 2), (0.5, 1, 1.5), **uids)
    return folder


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return read_image(write_study(tmp_path_factory.mktemp("study"))).geometry


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_of_a_turned_sub_volume(tmp_path, grid, kind):
    """Its rows run to the patient's right, and frames of 15 bits do not start on a byte."""
    masks = np.random.default_rng(0).random((3, 3, 5)) < 0.5
    pixels = {"BINARY": masks, "FRACTIONAL": 99 + masks, "LABELMAP": 4 * masks}[kind]
    frames = [(4, (8, 2, z), own) for z, own in zip((15, 3, 6), pixels, strict=True)]
    names = {0: "Background", 4: "GTV"} if kind == "LABELMAP" else {4: "GTV"}
    path = write_seg(tmp_path / "a", names, frames, kind, (1, 2), (0, 1, 0, -1, 0, 0))
    expected = np.zeros(SHAPE, int)
    expected[[5, 1, 2], 1:6, 6:9] = 4 * masks.transpose(0, 2, 1)[..., ::-1]
    np.testing.assert_array_equal(read_labels(path, grid), expected)


def test_a_seg_on_the_pets_grid_with_a_segment_inside_another(tmp_path, grid):
    frames = [(1, (2.5, 5, 7.5), [[0, 1], [0, 0]]), (2, (2.5, 5, 7.5), np.ones((2, 2)))]
    path = write_seg(tmp_path / "a", {1: "core", 2: "mass"}, frames, spacing=(4, 2))
    expected = np.zeros(SHAPE, int)
    expected[2:4, 2:6, 2:6] = 2
    np.testing.assert_array_equal(read_labels(path, grid, ["mass"]), expected)
    expected[2:4, 2:4, 4:6] = 1
    np.testing.assert_array_equal(read_labels(path, grid, ["*"]), expected)


@pytest.mark.parametrize(
    ("position", "changes", "words"),
    [
        ((0.3, 0, 0), {}, "does not lie on"),
        ((0, 0, 0), {"spacing": (2, 1.2)}, "does not lie on"),
        ((0, 0, 0), {"spacing": (2, 2)}, "does not lie on"),
        ((0, 0, 0), {"apart": 6}, "does not lie on"),
        ((0, 0, 300), {}, "outside its image"),
        ((0, 0, 0), {"StudyInstanceUID": "9.9"}, "another study"),
        ((0, 0, 0), {"FrameOfReferenceUID": "9.9"}, "another frame of reference"),
        ((0, 0), {}, "damaged"),
    ],
)
def test_a_seg_of_something_else_is_refused(tmp_path, grid, position, changes, words):
    path = write_seg(tmp_path / "a", {1: "GTV"}, [(1, position, np.ones((4, 4)))], **changes)
    with pytest.raises(InputError, match=words):
        read_labels(path, grid)


def test_contours_with_a_hole_an_island_and_a_part_beyond_the_scan(tmp_path, grid):
    turn = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    rings = [np.column_stack([8 + r * np.cos(turn), 8.3 + r * np.sin(turn), 9 + 0 * turn]) for r in (4.1, 7.1, 1.6)]
    path = write_rtstruct(tmp_path / "a.dcm", {"GTV": rings, "isocentre": [[(1, 1, 3)]]}, signature=False)
    radius = np.hypot(X - 8, Y - 8.3)
    expected = (Z == 9) & ((radius < 1.6) | ((radius > 4.1) & (radius < 7.1)))
    np.testing.assert_array_equal(read_labels(path, grid), expected)


@pytest.mark.parametrize(
    ("depths", "series", "slices"),
    [((3, 9), None, [1, 3]), ((7.5,), None, [2, 3]), ((3, 9), "9.9", [0, 1, 2, 3]), ((2, 4, 6, 8), None, [1, 2])],
    ids=["on the CT", "on the PET", "on thicker slices", "on thinner slices"],
)
def test_a_contour_stands_for_the_slice_that_it_was_drawn_on(tmp_path, grid, depths, series, slices):
    path = write_rtstruct(tmp_path / "a", {"GTV": square((1.5, 5.5), (3, 9), depths)}, series=series)
    np.testing.assert_array_equal(read_labels(path, grid), IN_GTV[1] & np.isin(Z // 3, slices))


def test_contours_label_a_scan_that_was_converted_to_nifti(tmp_path):
    scan = write_file(tmp_path / "ct.nii.gz", np.zeros(SHAPE[::-1], np.int16), (3, 2, 1), direction=np.eye(3)[::-1])
    path = write_rtstruct(tmp_path / "a", {"GTV": GTV}, series="9.9")
    np.testing.assert_array_equal(read_labels(path, read_image(scan).geometry), IN_GTV)


def test_structures_are_chosen_by_name_and_never_guessed(tmp_path, grid):
    body = square((-1, 20), (-1, 20), range(0, 18, 3))
    path = write_rtstruct(tmp_path / "a", {"BODY": body, "GTV [1]": GTV, "GTV 2": square((8.5, 9.5), (1, 3), [0])})
    for rois in ([], ["GTV"], ["GTV 2", "liver"]):
        with pytest.raises(InputError, match=r"'BODY', 'GTV \[1\]', 'GTV 2'"):
            read_labels(path, grid, rois)
    expected = 2 * IN_GTV
    np.testing.assert_array_equal(read_labels(path, grid, ["gtv [1]"]), expected)
    expected[0, 1, 9] = 3
    np.testing.assert_array_equal(read_labels(path, grid, ["gtv*"]), expected)
    for kind in ("strokes", "mask", "instances"):
        annotation = read_annotation(path, kind, SHAPE, grid, rois=["GTV*"])
        np.testing.assert_array_equal(annotation.strokes, 1 + (expected > 0))
    np.testing.assert_array_equal(annotation.instances, expected)


@pytest.mark.parametrize(
    ("rings", "changes", "words"),
    [
        (GTV, {"study": "9.9"}, "another study"),
        (GTV, {"frame": "9.9"}, "another frame of reference"),
        (square((50, 60), (3, 9), [3]), {}, "outside its image"),
        (square((0, 1e9), (0, 1e9), [3]), {}, "outside its image"),
        ([[(0, 0, 0), (5, 0, 3), (5, 8, 6)]], {}, "cut through"),
        ([[(0, 0, 0)]], {}, "no closed contour"),
    ],
)
def test_a_structure_set_of_something_else_is_refused(tmp_path, grid, rings, changes, words):
    with pytest.raises(InputError, match=words):
        read_labels(write_rtstruct(tmp_path / "a", {"GTV": rings}, **changes), grid)


def test_other_dicom_files_and_images_are_refused(tmp_path, grid):
    with pytest.raises(InputError, match="with the scan"):
        read_labels(write_rtstruct(tmp_path / "a", {"GTV": GTV}))
    pydicom.dcmread(grid.files[0]).save_as(tmp_path / "slice.dcm")
    with pytest.raises(InputError, match="no SEG or RTSTRUCT"):
        read_labels(tmp_path / "slice.dcm", grid)


def test_structures_are_found_in_and_beside_studies(tmp_path):
    studies = [write_study(tmp_path / name, f"1.{ord(name)}") for name in "abc"]
    names = ("a/RT/1/IM0", "b_rtstruct.dcm", "c/mask.dcm", "c/other.dcm", "results/a_rtstruct.dcm")
    files = [write_rtstruct(tmp_path / name, {"GTV": GTV}) for name in names]
    listing = list_folder(tmp_path)
    assert listing.images == studies and list(listing.unexpected) == [tmp_path / "results"]
    assert list(pair_with_labels(studies, tmp_path, "mask").values()) == files[:3]
    mask = write_file(tmp_path / "a/mask.nii.gz", IN_GTV.astype(np.uint8))
    assert [pair_with_labels(studies, tmp_path, "mask", own)[studies[0]] for own in (False, True)] == [mask, files[0]]
    files[2].rename(tmp_path / "c/second.dcm")
    with pytest.raises(InputError, match=r"other\.dcm and .*second\.dcm"):
        pair_with_labels(studies, tmp_path, "mask")
