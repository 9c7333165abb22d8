import numpy as np

from napari_superpixel_crf.spcm.baselines import glcm, lbp_histogram


def test_worked_baselines():
    stripes = np.tile(np.float32([0, 1]), (1, 2, 1))
    assert glcm(stripes).reshape(16, 16)[np.ix_([0, 15], [0, 15])].tolist() == [[0.25, 0.25], [0.25, 0.25]]
    assert lbp_histogram(np.zeros((2, 4, 4)))[255] == 1
