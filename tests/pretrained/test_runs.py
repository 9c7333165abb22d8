"""The real network in folder runs."""

import tifffile
import torch

from napari_superpixel_crf import Localizer, read_image
from napari_superpixel_crf._parallel import N_THREADS
from napari_superpixel_crf.batch import predict_files
from napari_superpixel_crf.cluster import Pool
from napari_superpixel_crf.samples import synthetic_nuclei


def test_a_folder_runs_whole_and_in_tiles_within_the_thread_budget(tmp_path):
    painted, *new = (synthetic_nuclei(seed, (96, 96), 8, radius=8) for seed in range(3))
    model = Localizer(pretrained=True).fit([painted.image], [painted.strokes])
    paths = [tmp_path / "a.tif", tmp_path / "b.tif"]
    for path, sample in zip(paths, new, strict=True):
        tifffile.imwrite(path, sample.image.data[..., 0])
    assert not predict_files(model, paths, tmp_path / "whole", pool=Pool(2)).failures
    assert not predict_files(model, paths[:1], tmp_path / "tiles", pool=Pool(2), tiles=True).failures
    for name in ("whole/a_mask.tif", "tiles/a_mask.ome.tif"):
        mask, truth = read_image(tmp_path / name).data[..., 0] > 0, new[0].instances > 0
        assert (mask & truth).sum() > 0.7 * (mask | truth).sum()
    assert torch.get_num_threads() <= N_THREADS
