"""The limit on memory."""

from distributed.system import memory_limit

from napari_superpixel_crf.io import _memory


def test_the_limit_is_dasks():
    assert _memory._limit.__wrapped__() == memory_limit()


def test_a_container_lowers_it(tmp_path, monkeypatch):
    for name, text in {"unlimited": "max\n", "unset": "0\n", "set": "123456\n"}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(_memory, "_GROUP_LIMITS", [*tmp_path.iterdir(), tmp_path / "absent"])
    assert _memory._limit.__wrapped__() == 123456
