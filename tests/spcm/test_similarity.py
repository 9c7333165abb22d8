import itertools

import numpy as np
import pytest
from scipy import ndimage

from napari_superpixel_crf import Image, InputError
from napari_superpixel_crf.errors import Cancelled
from napari_superpixel_crf.io.lazy import LazyImage
from napari_superpixel_crf.spcm import _reduced, similarity
from napari_superpixel_crf.spcm._encoding import SoftAssignment
from napari_superpixel_crf.spcm._windows import cell_pairs
from napari_superpixel_crf.spcm.similarity import RegionSearch

SIDE = 80
PLAN = ["abg", "gca", "bag"]
"""a and b differ in texture, and a and c in hue alone. g is glass."""
FIRST = np.s_[8:72, 8:72]


def patch(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "g":
        return rng.normal(240, 1.5, (SIDE, SIDE, 3))
    noise = ndimage.gaussian_filter(rng.normal(size=(SIDE, SIDE)), 2.5 if kind == "b" else 1)
    return (30 * noise / noise.std())[..., None] + ((100, 131, 110) if kind == "c" else (170, 108, 130))


def mosaic(plan=PLAN, seed=0):
    seeds = itertools.count(100 * seed)
    rows = [np.hstack([patch(kind, next(seeds)) for kind in row]) for row in plan]
    return np.vstack(rows).clip(0, 255).astype(np.uint8)


def kind_at(box, zoom=1, plan=PLAN):
    row, column = ((span.start + span.stop) // (2 * SIDE * zoom) for span in box)
    return plan[row][column]


def enlarged(pixels, zoom):
    return pixels.repeat(zoom, 0).repeat(zoom, 1)


class Watched:
    """A level that notes how much of it is read at once."""

    def __init__(self, pixels):
        self.pixels, self.shape, self.dtype, self.reads = pixels, pixels.shape, pixels.dtype, []

    def __getitem__(self, box):
        self.reads.append(max(self.pixels[box].shape))
        return self.pixels[box]


@pytest.fixture(scope="module")
def search():
    return RegionSearch(Image(mosaic(), -1, (1, 1), spacing_unit="µm"), FIRST)


def test_the_pairs_of_cells_are_those_counted_one_by_one():
    rng = np.random.default_rng(0)
    words, cells = rng.integers(3, size=30), rng.integers(4, size=30)
    edges = np.array([pair for pair in itertools.combinations(range(30), 2) if rng.random() < 0.2])
    expected = np.zeros((5, 3, 3))
    for ends in edges:
        for end in ends:
            expected[cells[end], min(words[ends]), max(words[ends])] += 0.5
    found = cell_pairs(SoftAssignment(np.zeros((30, 1)), np.eye(3)[words], edges), cells, 5)
    np.testing.assert_allclose(found, [m[np.triu_indices(3)] for m in expected])


def test_the_best_matches_are_of_its_texture_and_colour_and_overlap_nothing(search):
    found = search.search(20)
    assert [kind_at(match.box) for match in found.matches[:2]] == ["a", "a"]
    scores = [match.similarity for match in found.matches]
    assert scores == sorted(scores, reverse=True)
    covered = np.zeros((240, 240), int)
    for box in (FIRST, *(match.box for match in found.matches)):
        assert covered[box].shape == (64, 64)
        covered[box] += 1
    assert covered.max() == 1
    assert np.array_equal(found.matches[0].picture.data, mosaic()[found.matches[0].box])
    at = (np.array([40, 120, 200]) / found.step[0]).astype(int)
    centres, kinds = found.map[np.ix_(at, at)], np.array(list(map(list, PLAN)))
    assert centres[kinds == "a"].min() > 0.85 > 0.6 > centres[kinds != "a"].max()


@pytest.mark.parametrize("box", [FIRST, np.s_[100:170, 30:110]], ids=["tissue", "mostly glass"])
@pytest.mark.parametrize(("level", "noise"), [(240, 2), (255, 0), (200, 1), (0, 0)])
def test_glass_matches_no_region_with_tissue(box, level, noise):
    glass = np.random.default_rng(0).normal(level, noise, (100, 100, 3)).astype(np.uint8)
    found = RegionSearch(Image(mosaic(), -1), box).search_in(Image(glass, -1))
    assert not found.map.any()
    assert found.matches == []


def test_a_mask_chooses_what_counts_in_the_box_and_where_matches_lie(search):
    image = Image(mosaic(), -1)
    for mask, kind in (([[1, 0]], "a"), ([[0, 1]], "b")):
        other = Image(mosaic(["aa", "bb"], 1), -1)
        (best,) = RegionSearch(image, np.s_[8:72, 30:130], mask).search_in(other, 1).matches
        assert kind_at(best.box, plan=["aa", "bb"]) == kind
    assert all(match.box[0].start >= 128 for match in search.search_in(image, mask=[[0], [0], [1]]).matches)


def test_tiles_agree_with_the_whole_and_can_be_cancelled(search, monkeypatch):
    whole = search.search().map
    monkeypatch.setattr(similarity, "_TILE_SIDE", 100)
    assert np.abs(search.search().map - whole).mean() < 0.02

    def cancel(done, step):
        if done > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        search.search(progress=cancel)


@pytest.mark.parametrize("zooms", [(8, 2, 1), (8,)], ids=["pyramid", "one level"])
def test_a_slide_is_read_in_parts_from_the_level_that_suits(zooms, monkeypatch):
    monkeypatch.setattr(_reduced, "_MOST_READ", 256)
    levels = [Watched(enlarged(mosaic(), zoom)) for zoom in zooms]
    found = RegionSearch(LazyImage(levels), np.s_[64:576, 64:576]).search(2)
    assert [kind_at(match.box, 8) for match in found.matches] == ["a", "a"]
    assert [bool(level.reads) for level in levels] == ([False, True, False] if len(zooms) > 1 else [True])
    assert max(read for level in levels for read in level.reads) <= 256


def test_another_pixel_size_or_bit_depth_gives_the_same_match(search):
    pixels = mosaic(["ba", "cg"], 1)
    (plain,) = search.search_in(Image(pixels, -1), 1).matches
    (fine,) = search.search_in(Image(enlarged(pixels, 2), -1, (0.0005,) * 2, spacing_unit="mm"), 1).matches
    (deep,) = search.search_in(Image(pixels / 255, -1), 1).matches
    assert kind_at(plain.box, plan=["ba", "cg"]) == "a"
    assert [fine.similarity, deep.similarity] == pytest.approx([plain.similarity] * 2, abs=0.01)
    assert [span.stop - span.start for span in fine.box] == [128, 128]


@pytest.mark.parametrize("shape", [(40, 50), (3, 80), (80, 66)])
def test_an_image_hardly_the_regions_size_is_one_match(search, shape):
    (match,) = search.search_in(Image(mosaic(["a"], 1)[: shape[0], : shape[1]], -1)).matches
    assert [span.stop - span.start for span in match.box] == np.minimum(shape, 64).tolist()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda _: RegionSearch(Image(np.zeros((4, 32, 32))), FIRST), "volume"),
        (lambda _: RegionSearch(np.eye(64), np.s_[0:9, 0:64]), "at least 16"),
        (lambda _: RegionSearch(np.eye(64), np.s_[70:99, 0:64]), "at least 16"),
        (lambda _: RegionSearch(np.eye(64), (0, 0, 32, 32)), "pair of slices"),
        (lambda _: RegionSearch(np.eye(64), FIRST, np.zeros((4, 4))), "empty"),
        (lambda _: RegionSearch(np.eye(64), FIRST, np.pad([[1]], 300)), "too thin"),
        (lambda search: search.search(0), "1 or more"),
        (lambda search: search.search_in(np.eye(64)), "channel"),
    ],
)
def test_bad_input_is_explained(search, call, words):
    with pytest.raises(InputError, match=words):
        call(search)
