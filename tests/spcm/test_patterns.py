import numpy as np

from napari_superpixel_crf.regions._graph import RegionGraph
from napari_superpixel_crf.spcm._patterns import Patterns

GREY = np.random.default_rng(0).random((1, 16, 24), np.float32)


def patterns(grey):
    """In squares of four pixels a side."""
    _, height, width = grey.shape
    squares = np.arange(height * width // 16).reshape(height // 4, -1).repeat(4, 0).repeat(4, 1)
    return Patterns.find(np.ascontiguousarray(grey), RegionGraph(squares[np.newaxis]))


def test_a_bright_dot_has_darker_neighbours_all_round():
    grey = np.zeros((1, 8, 8), np.float32)
    grey[0, 3, 3] = 1
    brighter, darker = (counts.sum(axis=0) for counts in patterns(grey).counts[:2])
    assert {code: n for code, n in enumerate(darker) if n} == {0: 63, 255: 1}
    assert {code: n for code, n in enumerate(brighter) if n} == {0: 56, **{2**bit: 1 for bit in range(8)}}


def test_shapes_and_contrasts_ignore_turns_and_mirrors():
    expected = patterns(GREY).blocks(np.ones((24, 1)))[1:3]
    for moved in (np.rot90(GREY, axes=(1, 2)), GREY[..., ::-1]):
        for found, block in zip(patterns(moved).blocks(np.ones((24, 1)))[1:3], expected, strict=True):
            np.testing.assert_allclose(found, block, atol=1e-6)


def test_a_window_is_described_as_if_it_were_cut_out():
    grey = np.pad(GREY, ((0, 0), (8, 8), (8, 8)), "symmetric")
    whole = patterns(grey)
    inside = ((whole.places > 8) & (whole.places < [24, 32])).all(axis=1)
    features = np.random.default_rng(1).normal(size=(24, 2))
    window, alone = whole.subset(inside), patterns(GREY)
    assert [counts.sum() for counts in window.counts] == [GREY.size] * 4
    for found, block in zip(window.blocks(features)[3:5], alone.blocks(features)[3:5], strict=True):
        np.testing.assert_allclose(found, block, atol=1e-5)
    assert np.isfinite(np.concatenate(whole.subset(inside & False).blocks(features[:0]))).all()
