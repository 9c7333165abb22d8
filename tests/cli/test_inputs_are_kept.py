from pathlib import Path

import pytest

from napari_superpixel_crf.cli import main


@pytest.mark.parametrize(
    "command",
    [
        "train a.tif kept.tif -o kept.tif",
        "train kept.spcrfproj -o kept.spcrfproj",
        "lesions index studies --model kept.spcrf -o kept.spcrf",
        "lesions query kept.lesions a -o kept.lesions",
        "lesions learn a.lesions kept.csv -o kept.csv",
        "lesions evaluate a.lesions kept.csv -o kept.csv",
        "spcm search a.spcmdict a.npz kept.csv -o kept.csv",
    ],
)
def test_overwrite_never_replaces_an_input(command, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (kept := Path(command.split()[-1])).write_text("work")
    with pytest.raises(SystemExit) as stop:
        main([*command.split(), "--overwrite"])
    assert (stop.value.code, kept.read_text()) == (1, "work")
    assert "is also an input" in capsys.readouterr().err
