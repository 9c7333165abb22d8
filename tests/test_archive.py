import io
import json
import zipfile

import numpy as np
import pytest

from napari_superpixel_crf import _archive as archive
from napari_superpixel_crf._archive import read_archive, write_archive
from napari_superpixel_crf.errors import InputError

CONTENT = {
    "name": "noyaux é",
    "nothing": None,
    "layers": [{"weights": np.arange(12, dtype=np.float32).reshape(3, 4).T, "bias": 0.1}, np.array([True, False])],
    "empty": np.zeros((0, 3), np.int16),
    "scalar array": np.array(2.5),
}


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "saved.spcrf"
    write_archive(path, "model", 2, CONTENT)
    return path


def replace_member(path, name, data):
    with zipfile.ZipFile(path) as file:
        members = {member: file.read(member) for member in file.namelist()} | {name: data}
    with zipfile.ZipFile(path, "w") as file:
        for member, value in members.items():
            file.writestr(member, value)


def test_content_comes_back_with_its_types(path):
    content = read_archive(path, "model", 2)
    np.testing.assert_equal(content, CONTENT)
    weights = content["layers"][0]["weights"]
    assert weights.dtype == np.float32 and weights.flags.c_contiguous and weights.flags.writeable
    assert content["empty"].shape == (0, 3) and content["scalar array"].shape == ()


def test_numpy_scalars_become_numbers(path):
    write_archive(path, "model", 1, {"values": (np.float32(0.5), np.int64(3), np.True_)})
    assert read_archive(path, "model", 1) == {"values": [0.5, 3, True]}


def test_numpy_reads_the_arrays(path):
    with np.load(path) as members:
        np.testing.assert_array_equal(members["arrays/0"], CONTENT["layers"][0]["weights"])


def test_equal_content_gives_equal_bytes(path, tmp_path):
    write_archive(tmp_path / "again", "model", 2, CONTENT)
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_kind_and_version_are_checked(path):
    assert read_archive(path, "model", 3)["name"] == CONTENT["name"]
    with pytest.raises(InputError, match="newer release"):
        read_archive(path, "model", 1)
    with pytest.raises(InputError, match="is a model file; choose a dictionary file"):
        read_archive(path, "dictionary", 2)


@pytest.mark.parametrize("value", [object(), np.array([None]), np.array(["text"])])
def test_objects_are_not_written_and_the_old_file_stays(path, value):
    before = path.read_bytes()
    with pytest.raises(TypeError):
        write_archive(path, "model", 2, {"value": value})
    assert path.read_bytes() == before


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 3):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="damaged"):
            read_archive(path, "model", 2)


def test_an_altered_byte_is_refused_or_harmless(path):
    whole = path.read_bytes()
    rng = np.random.default_rng(0)
    refused = 0
    for position in range(len(whole)):
        altered = bytearray(whole)
        altered[position] ^= int(rng.integers(1, 256))
        path.write_bytes(altered)
        try:
            np.testing.assert_equal(read_archive(path, "model", 2), CONTENT)
        except InputError:
            refused += 1
    assert refused > len(whole) / 2


@pytest.mark.parametrize(("descr", "shape"), [("|O", (1,)), ("<f8", (10**12,))])
def test_pickled_and_overstated_arrays_are_refused(path, descr, shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(buffer, {"descr": descr, "fortran_order": False, "shape": shape})
    replace_member(path, "arrays/0.npy", buffer.getvalue() + bytes(8))
    with pytest.raises(InputError, match="damaged"):
        read_archive(path, "model", 2)


@pytest.mark.parametrize(
    "document",
    [
        [],
        {"kind": "model"},
        {"kind": "model", "version": "2", "content": {}},
        {"kind": "model", "version": 2, "content": []},
        {"kind": "model", "version": 2, "content": {"a": {"$array": "missing"}}},
        {"kind": "model", "version": 2, "content": {"a": [{"$array": "arrays/0.npy"}] * 2}},
    ],
)
def test_a_malformed_document_is_refused(path, document):
    replace_member(path, "content.json", json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        read_archive(path, "model", 2)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "_MAX_DOCUMENT_BYTES"])
def test_the_size_limits_hold_both_ways(path, monkeypatch, limit):
    monkeypatch.setattr(archive, limit, 100)
    with pytest.raises(InputError, match="past the limit"):
        read_archive(path, "model", 2)
    with pytest.raises(InputError, match="past the limit"):
        write_archive(path, "model", 2, CONTENT)
