"""The container of every saved model: a zip of one JSON document and its arrays. Reading it runs no code."""

import io
import json
import math
import zipfile
from typing import Any

import numpy as np

from ._files import PathLike, atomic_path, reading
from .errors import InputError
from .image import Array

MAX_BYTES = 2**30
"""The limit on an archive's unpacked size."""

_MAX_DOCUMENT_BYTES = 2**24  # the JSON document takes many times its size once parsed
_DOCUMENT = "content.json"
_ARRAY_KEY = "$array"
_NUMERIC_KINDS = "buif"


def write_archive(path: PathLike, kind: str, version: int, content: dict[str, Any]) -> None:
    """Save `content` atomically. Equal content gives equal bytes.

    Parameters
    ----------
    path
        The file.
    kind
        What the file holds, as a noun that suits an error message, such as ``"model"``.
    version
        The version of the content's layout.
    content
        Nested dicts and lists of JSON values, with numeric arrays anywhere. Tuples come back as lists, numpy scalars
        as Python numbers, and keys as strings.
    """
    members: dict[str, bytes] = {}

    def store(value: Any) -> Any:
        if not isinstance(value, np.ndarray | np.generic) or value.dtype.kind not in _NUMERIC_KINDS:
            raise TypeError(f"An archive holds only JSON values and numeric arrays, not {value!r}.")
        if isinstance(value, np.generic):
            return value.item()
        name = f"arrays/{len(members)}.npy"
        members[name] = _encode_array(value)
        return {_ARRAY_KEY: name}

    members[_DOCUMENT] = json.dumps({"kind": kind, "version": version, "content": content}, default=store).encode()
    _check_size(path, sum(map(len, members.values())), len(members[_DOCUMENT]))
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        for name, data in members.items():
            # A bare ZipInfo has a fixed date.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_archive(path: PathLike, kind: str, version: int) -> dict[str, Any]:
    """Load the content of a file of this `kind`, whose version is at most `version`.

    Raises
    ------
    InputError
        If the file is missing, damaged, too large, of another kind or of a newer version.
    """
    return read_with_version(path, kind, version)[0]


def read_with_version(path: PathLike, kind: str, version: int) -> tuple[dict[str, Any], int]:
    """Like `read_archive`, with the file's own version."""
    with reading(path, f"{kind} file"), zipfile.ZipFile(path) as archive:
        _check_size(path, sum(info.file_size for info in archive.infolist()), archive.getinfo(_DOCUMENT).file_size)
        unread = {info.filename: info for info in archive.infolist()}

        def take(name: str) -> bytes:
            """Each member is read once and to its stated size, so that the size check bounds the memory."""
            info = unread.pop(name)
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("zipfile does not bound the output of other methods")
            with archive.open(info) as member:
                return member.read(info.file_size)

        def restore(node: dict[str, Any]) -> Any:
            return _decode_array(take(node[_ARRAY_KEY])) if node.keys() == {_ARRAY_KEY} else node

        document = json.loads(take(_DOCUMENT), object_hook=restore)
        if document["kind"] != kind:
            raise InputError(f"{path} is a {document['kind']!s:.40} file; choose a {kind} file.")
        if document["version"] > version:
            raise InputError(f"{path} was saved by a newer release; upgrade napari-superpixel-crf to open it.")
        return {**document["content"]}, document["version"]


def _check_size(path: PathLike, total: int, document: int) -> None:
    if total > MAX_BYTES or document > _MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{path} is past the limit of {MAX_BYTES >> 20} MB unpacked, or {_MAX_DOCUMENT_BYTES >> 20} MB of JSON; "
            "make it from less data."
        )


def _encode_array(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def _decode_array(data: bytes) -> Array:
    """Like `np.load`, which would allocate whatever the header asks for before it looked at the data."""
    buffer = io.BytesIO(data)
    np.lib.format.read_magic(buffer)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(buffer)
    if dtype.kind not in _NUMERIC_KINDS or math.prod(shape) * dtype.itemsize != len(data) - buffer.tell():
        raise ValueError("the array is not numeric, or its header does not match its data")
    values = np.frombuffer(data, dtype, offset=buffer.tell()).reshape(shape, order="F" if fortran_order else "C")
    return values.astype(dtype.newbyteorder("="), order="C")
