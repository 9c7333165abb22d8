"""Folder runs whose images go into tiles."""

import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr
from batch.runs import PIXELS, SAMPLES, TABLES, command, resumed, rows_of

from napari_superpixel_crf import Image, Localizer
from napari_superpixel_crf.batch import predict_files
from napari_superpixel_crf.io import _memory
from napari_superpixel_crf.io.lazy import needs_tiles, try_open
from napari_superpixel_crf.project import Entry, Project


@pytest.mark.parametrize("options", ["", "--tiles", "--tiles --format ome-zarr", "--format ome-zarr"])
def test_tiles_and_pyramids(model, images, monkeypatch, options):
    if not options:
        monkeypatch.setattr(_memory, "MAX_WHOLE_PLANE", 1000)
    assert command(f"predict model images/0.tif -o out --class-name 2=nucleus {options}") == 0
    ending = ".ome.zarr" if "zarr" in options else ".ome.tif"
    assert set(os.listdir("out")) == {".resume", *TABLES, f"0_mask{ending}", f"0_objects{ending}"}  # noqa: PTH208
    mask = (
        zarr.open_group(f"out/0_mask{ending}")["0"][:] if "zarr" in options else tifffile.imread(f"out/0_mask{ending}")
    )
    expected = model.predict(PIXELS[0])
    np.testing.assert_array_equal(mask, expected.mask)
    assert Path("out/objects.csv").read_text().count("nucleus") == expected.objects.max()
    assert command(f"predict model images/0.tif -o out --class-name 2=nucleus {options}") == 0


def test_many_channels_go_into_tiles_that_fit_the_memory_and_keep_their_names(images, monkeypatch):
    names = [f"CD{number}" for number in range(12)]
    stack = np.stack([PIXELS[0] + number for number in range(len(names))])
    model = Localizer().fit([Image(stack, 0, channel_names=names)], [SAMPLES[0].strokes])
    large = np.tile(stack, (1, 5, 5))
    tifffile.imwrite("large.ome.tif", large, metadata={"axes": "CYX", "Channel": {"Name": names}})
    tifffile.imwrite("grey.tif", large[0])
    room = _memory.working_bytes(large[0].size, len(names)) * 3 // 4
    monkeypatch.setattr(_memory, "_ALWAYS_THERE", 0)
    monkeypatch.setattr(_memory, "_limit", lambda: 2 * room)
    assert not needs_tiles(try_open(Path("grey.tif"), None))
    seen = []

    def predict(self, prepared, *rest, run=Localizer.predict, **options):
        seen.append(prepared.image)
        return run(self, prepared, *rest, **options)

    monkeypatch.setattr(Localizer, "predict", predict)
    assert resumed(model, [Path("large.ome.tif")]).counts and Path("out/large_mask.ome.tif").exists()
    assert len(seen) > 2 and {image.channel_names for image in seen} == {tuple(names)}
    assert max(_memory.working_bytes(image.data[..., 0].size, len(names)) for image in seen) <= room


@pytest.mark.parametrize("declared", ["option", "project"])
def test_tiles_keep_declared_units_and_the_lesion_columns(images, declared):
    suv = SAMPLES[0].image.data[..., 0] / np.float32(200)
    model = Localizer().fit([Image(suv, channel_units=["SUV"])], [SAMPLES[0].strokes])
    project = Project((Entry("0", images[0], units=("SUV",)),))
    options = {"units": ["SUV"]} if declared == "option" else {"project": project}
    for tiles in (False, True):
        (reason,) = predict_files(model, images[:1], Path(f"refused {tiles}"), tiles=tiles, **options).failures.values()
        assert "half of the body would be above SUV" in reason
    tifffile.imwrite(images[0], suv)
    for folder, tiles in (("whole", False), ("tiled", True)):
        assert not predict_files(model, images[:1], Path(folder), tiles=tiles, **options).failures
    whole, tiled = rows_of("whole/objects.csv"), rows_of("tiled/objects.csv")
    assert list(whole[0]) == list(tiled[0])
    assert sorted(row["suv_max"] for row in whole) == sorted(row["suv_max"] for row in tiled)
