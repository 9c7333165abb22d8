import re

import numpy as np
import SimpleITK
from typer.testing import CliRunner

from napari_superpixel_crf.cli import app
from napari_superpixel_crf.samples import thorax_phantom


def test_notices_lesion_columns_and_table_1_reach_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(("chest", "limb")):
        sample = thorax_phantom(seed, (16, 64, 64))
        ct, pet = np.moveaxis(sample.image.data, -1, 0)
        (tmp_path / "studies" / name).mkdir(parents=True)
        volumes = {
            "ct": ct if name == "chest" else ct.clip(-100),
            "pet_suv": pet,
            "mask": np.uint8(sample.instances > 0),
        }
        for kind, values in volumes.items():
            volume = SimpleITK.GetImageFromArray(values)
            volume.SetSpacing(sample.image.spacing[::-1])
            SimpleITK.WriteImage(volume, f"studies/{name}/{kind}.nii.gz")

    def run(line):
        done = CliRunner().invoke(app, line, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output

    run("train studies studies --label-kind mask --preset pet-ct -o lesions.spcrf")
    said = run("predict lesions.spcrf studies -o found")
    assert "limb: No lung" in said
    assert "chest: No lung" not in said
    assert "volume_ml,suv_max,suv_mean,suv_peak,tlg" in (tmp_path / "found/objects.csv").read_text("utf-8")
    said = run("evaluate studies studies --model lesions.spcrf")
    assert "In 1 image(s): No lung" in said
    assert re.search(r"Lesion recall \(%\)( +100\.0){4}", said)
