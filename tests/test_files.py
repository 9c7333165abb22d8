import pytest

from napari_superpixel_crf._files import atomic_path, reading
from napari_superpixel_crf.errors import InputError


def test_a_file_appears_under_its_name_only_when_complete(tmp_path):
    path = tmp_path / "new folder" / "é.txt"
    with atomic_path(path) as temporary:
        temporary.write_text("whole")
        assert not path.exists()
    assert path.read_text() == "whole"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, RuntimeError])
def test_an_interrupted_write_keeps_the_old_file(tmp_path, failure):
    path = tmp_path / "a.txt"
    path.write_text("old")
    with pytest.raises(failure), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["folder", "file/inside.txt"])
def test_an_unwritable_place_is_an_input_error(tmp_path, name):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write"), atomic_path(tmp_path / name) as temporary:
        temporary.write_text("text")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["file", "folder"]


@pytest.mark.parametrize("name", ["missing", "."])
def test_an_unreadable_place_is_an_input_error(tmp_path, name):
    with pytest.raises(InputError, match="Cannot open"), reading(tmp_path / name, "image"):
        pass


def test_a_lack_of_memory_is_not_called_damage(tmp_path):
    (path := tmp_path / "a").touch()
    with pytest.raises(InputError, match="memory ran out"), reading(path, "image"):
        raise MemoryError
